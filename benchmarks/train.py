"""Trains beside gensim and other peers, as whole processes, and prints time, memory, scores and ratios.

python benchmarks/train.py corpus.txt --seeds 3
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
from harness import AVX2, BEAM_W2V, MODES, c_flags, measure, print_header, print_row, scores

PEERS = [sys.executable, Path(__file__).with_name("peers.py")]
OURS = "beam-w2v"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="plain text")
    parser.add_argument("--modes", nargs="+", choices=MODES, default=list(MODES))
    parser.add_argument("--size", type=int, default=100)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--epochs", type=int, default=5)
    parser.add_argument("--seeds", type=int, default=1, help="report the mean of this many runs")
    parser.add_argument("--avx2", action="store_true", help="also run beam-w2v held to AVX2")
    parser.add_argument("--fasttext", action="store_true", help="needs the fasttext package")
    parser.add_argument("--spark", action="store_true", help="needs pyspark; skip-gram-hs only")
    parser.add_argument("--c-tool", metavar="BINARY", help="the original word2vec")
    parser.add_argument("--pword2vec", metavar="BINARY", help="Intel's pWord2Vec; skip-gram only")
    parser.add_argument("--chart", metavar="SVG", help="also draw the times")
    return parser.parse_args()


def commands(a: argparse.Namespace, mode: str, corpus: Path, output: Path, seed: int) -> dict[str, list]:
    alpha = 0.05 if MODES[mode]["cbow"] else 0.025
    common = {"train": corpus, "output": output, "binary": 1, "size": a.size, "alpha": alpha}
    common |= {"threads": a.threads, "iter": a.epochs}
    flags = c_flags(common | MODES[mode])
    seeded = [*flags, "--seed", seed]
    candidates = {
        OURS: [*BEAM_W2V, "train", *seeded],
        f"{OURS}, AVX2": a.avx2 and [*BEAM_W2V, "train", *seeded],
        "gensim": [*PEERS, "gensim", *seeded],
        "fastText": a.fasttext and [*PEERS, "fasttext", *seeded],
        "Spark": a.spark and mode == "skip-gram-hs" and [*PEERS, "spark", *seeded],
        "C tool": a.c_tool and [a.c_tool, *flags],
        "pWord2Vec": a.pword2vec
        and mode == "skip-gram"
        and [a.pword2vec, *c_flags(common | {"negative": 5, "sample": 1e-3})],
    }
    return {name: command for name, command in candidates.items() if command}


def compare(a: argparse.Namespace, mode: str, folder: Path) -> dict[str, np.ndarray]:
    """Each trainer's mean seconds, megabytes and two scores."""
    output, sample = folder / "vectors.bin", folder / "sample.txt"
    with a.corpus.open("rb") as corpus:
        sample.write_bytes(corpus.read(4_000_000))
    runs: dict[str, list] = {}
    for seed in range(a.seeds + 1):  # seed 0 only compiles our kernels
        for name, command in commands(a, mode, a.corpus if seed else sample, output, seed).items():
            if seed or name.startswith(OURS):
                cost = measure(command, AVX2 if "AVX2" in name else None)
            if seed:
                runs.setdefault(name, []).append([*cost, *scores(output)])
    return {name: np.mean(figures, axis=0) for name, figures in runs.items()}


def draw(seconds: dict[str, dict[str, float]], path: str) -> None:
    from matplotlib.figure import Figure

    bars = [(f"{mode}: {name}", time) for mode, times in seconds.items() for name, time in times.items()][
        ::-1
    ]
    figure = Figure(figsize=(7, 0.8 + 0.28 * len(bars)), layout="constrained")
    axes = figure.subplots()
    colours = ["#1f77b4" if OURS in label else "#bbbbbb" for label, _ in bars]
    axes.bar_label(axes.barh(*zip(*bars, strict=True), color=colours), fmt="%.1f", padding=3)
    axes.set_xlabel("seconds, whole process")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, metadata={"Date": None})


def main() -> None:
    arguments, seconds = parse_arguments(), {}
    print_header("Mode", "Trainer", "Seconds", "Times ours", "Peak MB", "Analogy", "WordSim-353")
    with tempfile.TemporaryDirectory() as folder:
        for mode in arguments.modes:
            results = compare(arguments, mode, Path(folder))
            seconds[mode] = {name: figures[0] for name, figures in results.items()}
            for name, (time, memory, analogy, wordsim) in results.items():
                ratio = time / results[OURS][0]
                print_row(
                    [
                        mode,
                        name,
                        f"{time:.1f}",
                        f"{ratio:.1f}",
                        f"{memory:.0f}",
                        f"{analogy:.1f}",
                        f"{wordsim:.3f}",
                    ]
                )
    if arguments.chart:
        draw(seconds, arguments.chart)


if __name__ == "__main__":
    main()
