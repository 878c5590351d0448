"""What the training benchmarks share: timing a whole process, scoring vectors, and Markdown tables."""

import os
import subprocess
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from gensim.test.utils import datapath

from beam_w2v import Vectors, Word2VecError
from beam_w2v.vectors.evaluation import evaluate_analogies, evaluate_pairs

MODES = {
    "skip-gram": {"cbow": 0, "hs": 0, "negative": 5},
    "cbow": {"cbow": 1, "hs": 0, "negative": 5},
    "skip-gram-hs": {"cbow": 0, "hs": 1, "negative": 0},
    "cbow-hs": {"cbow": 1, "hs": 1, "negative": 0},
}
BEAM_W2V = [sys.executable, "-m", "beam_w2v"]
AVX2 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma,+bmi,+bmi2"}
# A child starts with its parent's peak memory, so a small process in between does the measuring.
_MEASURE = """import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=sys.stderr)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float  # peak resident memory


def measure(command: Sequence[object], environment: dict[str, str] | None = None) -> Cost:
    words = [sys.executable, "-c", _MEASURE, *map(str, command)]
    done = subprocess.run(words, env=os.environ | (environment or {}), capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    seconds, peak = map(float, done.stdout.split())
    return Cost(seconds, peak / (1e6 if sys.platform == "darwin" else 1e3))


def c_flags(settings: dict[str, object]) -> list[object]:
    return [word for name, value in settings.items() for word in (f"-{name}", value)]


def scores(path: Path) -> tuple[float, float]:
    """Analogy accuracy in percent over the 30,000 commonest words, and Spearman's rho on WordSim-353."""
    vectors = Vectors.load(path)
    analogies = evaluate_analogies(vectors, datapath("questions-words.txt"), 30_000).accuracy
    try:
        return 100 * (analogies or 0), evaluate_pairs(vectors, datapath("wordsim353.tsv")).spearman
    except Word2VecError:  # not English
        return float("nan"), float("nan")


def print_header(*columns: str) -> None:
    print_row(columns)
    print_row(["---"] * len(columns))


def print_row(cells: Iterable[object]) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)
