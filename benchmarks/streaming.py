"""Replays a corpus once as a stream of windows, beside our batch job and gensim's updates.

python benchmarks/streaming.py corpus.txt
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

import numpy as np

_NO_WAIT = "--grace-seconds", "0"  # there is no reader to wait for before the last old versions are deleted


def gensim(folder: str, output: str, threads: str, cbow: str, reader: str) -> None:
    """`reader` is "sentences", as a stream would give them, or "corpus_file", which is gensim's fastest."""
    from gensim.models import Word2Vec
    from gensim.models.word2vec import LineSentence

    model = Word2Vec(workers=int(threads), sg=1 - int(cbow), alpha=0.05 if int(cbow) else 0.025)
    for number, path in enumerate(sorted(Path(folder).iterdir())):
        text = (
            {"corpus_file": str(path)} if reader == "corpus_file" else {"corpus_iterable": LineSentence(path)}
        )
        model.build_vocab(**text, update=number > 0)
        model.train(**text, total_words=model.corpus_total_words, epochs=1)
    model.wv.save_word2vec_format(output, binary=True)


def paced(folder: str, *flags: str) -> None:
    """Each window is published before the next one comes, as in a stream that keeps up."""
    from beam_w2v.cli.main import main

    for path in sorted(Path(folder).iterdir()):
        if main(["stream", "--once", "--input", str(path), *_NO_WAIT, *flags]):
            sys.exit(1)


def split(corpus: Path, folder: Path, windows: int) -> None:
    """A file for each window, written a minute apart."""
    folder.mkdir()
    size = corpus.stat().st_size
    with corpus.open("rb") as text:
        for number in range(windows):
            path = folder / f"{number:05d}.txt"
            path.write_bytes(
                text.read(max(0, size * (number + 1) // windows - text.tell())) + text.readline()
            )
            os.utime(path, (0, 60 * (number + 1)))


def shared_scores(paths: list[Path]) -> list[float]:
    """Analogy accuracy among the words that all models have, so that all get the same questions."""
    from gensim.test.utils import datapath

    from beam_w2v import Vectors
    from beam_w2v.vectors.evaluation import evaluate_analogies

    models = [Vectors.load(path) for path in paths]
    rows = [{word: row for row, word in enumerate(model.words.to_pylist())} for model in models]
    words = [word for word in rows[0] if all(word in known for known in rows)][:30_000]
    cut = (
        Vectors.from_arrays(words, model.take(np.array([known[word] for word in words])))
        for model, known in zip(models, rows, strict=True)
    )
    return [100 * (evaluate_analogies(v, datapath("questions-words.txt"), 30_000).accuracy or 0) for v in cut]


def compare(arguments: argparse.Namespace, scratch: Path) -> None:
    from harness import BEAM_W2V, measure, print_header, print_row, scores

    from beam_w2v import Vectors

    text, script = scratch / "windows", [sys.executable, __file__]
    split(arguments.corpus, text, arguments.windows)
    mode, threads = ["--cbow", arguments.cbow], ["--threads", arguments.threads]
    stream = [*BEAM_W2V, "stream", "--once", "--input", text, *mode, *_NO_WAIT]
    measure(
        [*BEAM_W2V, "stream", "--once", "--input", text / "00000.txt", *mode, "--model", scratch / "warm"]
    )
    outputs = [scratch / name for name in ("batch", "one", "backlog", "paced", "sentences.bin", "files.bin")]
    commands = {
        "batch, one epoch": [*BEAM_W2V, "train", "--input", text, "--epochs", 1, *mode, *threads, "--store"],
        "stream": [*stream, *threads, "--model"],
        "stream, 4 shards, as a backlog": [*stream, "--shards", 4, "--model"],
        "stream, 4 shards, window by window": [*script, "paced", text, *mode, "--shards", 4, "--model"],
    }
    costs = [measure([*command, output]) for command, output in zip(commands.values(), outputs, strict=False)]
    readers = "sentences", "corpus_file"
    for reader, output in zip(readers, outputs[-2:], strict=True):
        costs.append(measure([*script, "gensim", text, output, arguments.threads, arguments.cbow, reader]))

    print_header(
        "run",
        "seconds",
        "speed over the two gensim runs",
        "MB",
        "words",
        "analogies",
        "on shared words",
        "WordSim",
    )
    names = [*commands, *(f"gensim updates, from {reader}" for reader in readers)]
    for name, cost, output, shared in zip(names, costs, outputs, shared_scores(outputs), strict=True):
        analogies, similarity = scores(output)
        ratios = ", ".join(f"{peer.seconds / cost.seconds:.1f}" for peer in costs[-2:])
        speed = f"{cost.seconds:.1f}", ratios, f"{cost.megabytes:.0f}"
        quality = f"{analogies:.1f}", f"{shared:.1f}", f"{similarity:.3f}"
        print_row([name, *speed, f"{len(Vectors.load(output)):,}", *quality])


if __name__ == "__main__":
    if sys.argv[1:2] in (["gensim"], ["paced"]):  # the processes that are timed
        sys.exit({"gensim": gensim, "paced": paced}[sys.argv[1]](*sys.argv[2:]))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="plain text")
    parser.add_argument("--windows", type=int, default=34)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--cbow", type=int, choices=(0, 1), default=1)
    with tempfile.TemporaryDirectory() as folder:
        compare(parser.parse_args(), Path(folder))
