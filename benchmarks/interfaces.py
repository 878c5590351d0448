"""Times training through each interface, and on other sizes, as whole processes beside gensim.

python benchmarks/interfaces.py inputs corpus.txt
python benchmarks/interfaces.py sizes corpus.txt
python benchmarks/interfaces.py memory corpus.txt
"""

import argparse
import gzip
import sys
import tempfile
import time
from pathlib import Path

import apache_beam as beam
import pyarrow as pa
from generated import first_tokens, zipf_text
from harness import BEAM_W2V, MODES, c_flags, measure, print_header, print_row

from beam_w2v import ReadCorpus, Word2Vec
from beam_w2v.training import rounds

EMPTY_PIPELINE = """import apache_beam as beam, numba
with beam.Pipeline("FnApiRunner") as p: p | beam.Create([1]) | beam.Map(str)"""


def train_command(corpus: Path, folder: Path, **settings: object) -> list[object]:
    fixed = {"train": corpus, "output": folder / "out.bin", "binary": 1, "threads": 2, "iter": 5, "size": 100}
    return [*c_flags(fixed | MODES["cbow"] | {"alpha": 0.05} | settings), "--seed", 1]


def compare_inputs(corpus: Path, folder: Path) -> None:
    """Inside one process. Lines and token lists are made as they are read, and that time is counted."""
    packed = folder / "corpus.txt.gz"
    packed.write_bytes(gzip.compress(corpus.read_bytes(), 1))
    index: dict[str, int] = {}
    ids = [[index.setdefault(word, len(index)) for word in line.split()] for line in corpus.open()]
    id_lists = pa.array(ids, pa.list_(pa.int64()))
    del ids

    def from_function(make: object) -> beam.PTransform:
        return beam.Impulse() | beam.FlatMap(lambda _: make())

    runs = {
        "warm-up": (ReadCorpus(first_tokens(corpus, 500_000, folder / "short.txt")), {}),
        "plain file": (ReadCorpus(corpus), {}),
        "gzip file": (ReadCorpus(packed), {}),
        "lines": (from_function(corpus.open), {}),
        "token lists": (from_function(lambda: map(str.split, corpus.open())), {}),
        "id arrays": (from_function(lambda: id_lists.to_numpy(zero_copy_only=False)), {}),
        "plain file, 1 thread": (ReadCorpus(corpus), {"threads": 1}),
        "plain file, 8 shards": (ReadCorpus(corpus), {"shards": 8, "threads": 1}),
    }
    phases, train_shard = [], rounds.train_shard

    def timed(batches: list) -> object:
        start = time.perf_counter()
        result = train_shard(batches)
        phases.append(time.perf_counter() - start)
        return result

    rounds.train_shard = timed
    print_header("Input", "Mode", "Seconds", "Of that, training")
    for mode in "skip-gram", "cbow":
        for name, (source, settings) in runs.items():
            start = time.perf_counter()
            with tempfile.TemporaryDirectory() as store, beam.Pipeline("FnApiRunner") as pipeline:
                pipeline | source | Word2Vec(store=store, **{"threads": 2} | MODES[mode] | settings)
            if name != "warm-up":
                training = "" if "shards" in settings else f"{phases[-1]:.1f}"
                print_row([name, mode, f"{time.perf_counter() - start:.1f}", training])


def compare_sizes(corpus: Path, folder: Path) -> None:
    """CBOW, where the lead is smallest."""
    short = first_tokens(corpus, 100_000, folder / "short.txt")
    cases = {
        "first 100,000 tokens": (short, {}),
        "first 1M tokens": (first_tokens(corpus, 1_000_000, folder / "million.txt"), {}),
        "all, size 32, 1 epoch": (corpus, {"size": 32, "iter": 1}),
        "Zipf, 17M tokens, 1,000 words, 1 epoch": (
            zipf_text(folder / "few.txt", 17_000_000, 1000),
            {"iter": 1},
        ),
        "Zipf, 17M tokens, 2M words, 1 epoch": (
            zipf_text(folder / "many.txt", 17_000_000, 2_000_000),
            {"iter": 1},
        ),
    }
    print_header("Input", "beam-w2v, s", "gensim, s", "Ratio", "beam-w2v, MB", "gensim, MB")
    for name, (path, settings) in cases.items():
        measure([*BEAM_W2V, "train", *train_command(short, folder, **settings | {"iter": 20})])
        flags = train_command(path, folder, **settings)
        ours = measure([*BEAM_W2V, "train", *flags])
        theirs = measure([sys.executable, Path(__file__).with_name("peers.py"), "gensim", *flags])
        times = [f"{number:.1f}" for number in (ours.seconds, theirs.seconds, theirs.seconds / ours.seconds)]
        print_row([name, *times, round(ours.megabytes), round(theirs.megabytes)])
    empty = measure([sys.executable, "-c", EMPTY_PIPELINE])
    print_row(
        ["an empty pipeline that imports numba", f"{empty.seconds:.1f}", "", "", round(empty.megabytes), ""]
    )


def compare_memory(corpus: Path, folder: Path) -> None:
    tenfold = folder / "tenfold.txt"
    tenfold.write_bytes(corpus.read_bytes() * 10)
    large = zipf_text(folder / "many.txt", 20_000_000, 2_000_000)
    cases = {
        "the corpus": train_command(corpus, folder),
        "ten times over, same vocabulary": train_command(tenfold, folder, **{"min-count": 50}),
        "2M words x 300 (4,800 MB), 1 epoch": train_command(large, folder, size=300, iter=1),
    }
    print_header("Input", "Seconds", "Peak MB")
    for name, flags in cases.items():
        cost = measure([*BEAM_W2V, "train", *flags])
        print_row([name, f"{cost.seconds:.1f}", round(cost.megabytes)])


if __name__ == "__main__":
    checks = {"inputs": compare_inputs, "sizes": compare_sizes, "memory": compare_memory}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=checks)
    parser.add_argument("corpus", type=Path)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        checks[arguments.check](arguments.corpus, Path(scratch))
