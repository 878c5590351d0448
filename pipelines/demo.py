"""Trains on text that is on this machine already, the documentation of Python, NumPy and Beam."""

import argparse
import re
import sysconfig
import tempfile
from collections.abc import Iterator
from pathlib import Path

import apache_beam as beam
import numpy

from beam_w2v import Vectors, Word2Vec, WriteVectors

DOCSTRING = re.compile(r'"""(.*?)"""', re.DOTALL)
WORDS = ["integer", "file", "error", "tuple", "socket", "window"]


def source_files() -> list[Path]:
    library = Path(sysconfig.get_path("stdlib"))
    folders = [library, Path(numpy.__file__).parent, Path(beam.__file__).parent]
    return [
        path
        for folder in folders
        for path in sorted(folder.rglob("*.py"))
        if not re.search("test|site-packages|_messages|_pb2", str(path.relative_to(folder)))
    ]


def paragraphs(path: Path) -> Iterator[str]:
    for docstring in DOCSTRING.findall(path.read_text("utf-8", errors="replace")):
        yield from (" ".join(text.split()) for text in docstring.split("\n\n") if ">>>" not in text)


def main(argv: list[str] | None = None) -> None:
    argparse.ArgumentParser(description=__doc__).parse_args(argv)
    print("Training; the first run also compiles the kernels.")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "vectors.txt")
        with beam.Pipeline("FnApiRunner") as pipeline:
            text = pipeline | beam.Create(source_files()) | beam.FlatMap(paragraphs)
            text | Word2Vec(tokenizer="unicode", size=50, epochs=20) | WriteVectors(path)
        vectors = Vectors.load(path)
        for word in WORDS:
            print(f"{word:>8}:", ", ".join(str(other) for other, _ in vectors.neighbours(word, 6)))


if __name__ == "__main__":
    main()
