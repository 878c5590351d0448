"""`beam-w2v similar`"""

from argparse import ArgumentParser, Namespace

from beam_w2v.cli import desk


def add_arguments(parser: ArgumentParser) -> None:
    desk.add_query(parser, "words to look up")
    parser.add_argument("--sum", action="store_true", help="one list, for the sum of the words")


def run(arguments: Namespace) -> None:
    vectors = desk.load(arguments)

    def answer(words: list[str]) -> None:
        keys = [desk.stored_key(vectors, word) for word in words]
        for group in [keys] if arguments.sum else [[key] for key in keys]:
            query = {"words": group} if arguments.sum else {"word": group[0]}
            found = vectors.combine(group, k=arguments.top)
            desk.print_neighbours(query, " + ".join(map(str, group)), found, arguments.json)

    if arguments.words:
        answer(arguments.words)
    else:
        desk.answer_lines("Enter words", answer)
