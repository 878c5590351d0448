"""What is refused rather than attempted. docs/limits.md gives the reasons."""

MAX_WORD_BYTES = 1 << 16
MAX_SIZE = 4096
MAX_WINDOW = 1000
MAX_NEGATIVE = 1000
MAX_VOCABULARY = 500_000_000
MAX_THREADS = 1024
MAX_SHARDS = 4096
MAX_ROUNDS = 64
MAX_EPOCHS = 10_000
