# shellcheck shell=bash
# Where install-engines puts the engines, and where the other scripts find them.
engines=${BEAM_W2V_ENGINES:-${XDG_CACHE_HOME:-$HOME/.cache}/beam-w2v}
