import sys

from beam_w2v.cli.main import main

sys.exit(main())
