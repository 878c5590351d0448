"""`beam-w2v convert`"""

from argparse import ArgumentParser, Namespace

from beam_w2v.cli import desk
from beam_w2v.formats.vector_files import FORMATS


def add_arguments(parser: ArgumentParser) -> None:
    desk.add_vectors(parser)
    parser.add_argument("output", metavar="OUTPUT", help="the file to write; .gz, .bz2 or .zst compresses it")
    parser.add_argument(
        "--format", choices=FORMATS, help="(default: .bin is binary, .parquet Parquet, else text)"
    )
    parser.add_argument("--max-words", type=desk.positive, metavar="N", help="write only the first N rows")


def run(arguments: Namespace) -> None:
    vectors = desk.load(arguments, arguments.output)
    if arguments.max_words:
        vectors = vectors.first(arguments.max_words)
    vectors.save(arguments.output, arguments.format)
