"""From files or sentences to token batches."""

import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import apache_beam as beam
from apache_beam.transforms.window import GlobalWindows

from beam_w2v.core.batch import TokenBatch
from beam_w2v.errors import Word2VecError
from beam_w2v.formats import corpus_files, files

_BATCH_LENGTH = 1 << 20  # characters or tokens
_BATCH_SENTENCES = 1 << 17
Path = str | os.PathLike[str]


class ReadCorpus(beam.PTransform):
    """Reads UTF-8 text files, plain or compressed, as `TokenBatch` elements. A line is a sentence."""

    def __init__(self, paths: Path | Iterable[Path]) -> None:
        super().__init__()
        self._patterns = [
            files.absolute(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)
        ]

    def expand(self, begin: Any) -> beam.PCollection:
        return (
            begin
            | beam.Impulse()
            | "Match" >> beam.FlatMap(_plan_reads, self._patterns).with_output_types(tuple[int, Any])
            | "Spread" >> beam.GroupByKey()
            | "Read" >> beam.FlatMap(_read).with_output_types(TokenBatch)
        )


def _plan_reads(_: bytes, patterns: list[str]) -> Iterable[tuple[int, Any]]:
    return enumerate(corpus_files.plan_reads(corpus_files.find_files(patterns)))


def _read(keyed: tuple[int, Iterable[Any]]) -> Iterator[TokenBatch]:
    for ranges in keyed[1]:
        yield from corpus_files.read_batches(ranges)


def column_of(row: Any, column: str) -> Any:
    """A field of a dict, a named tuple or a Beam row."""
    try:
        return row[column] if isinstance(row, Mapping) else getattr(row, column)
    except (KeyError, AttributeError):
        raise Word2VecError(f"a row has no column {column!r}: {row!r:.200}") from None


class ToBatches(beam.PTransform):
    """Turns a bounded PCollection of any kind of sentence into `TokenBatch` elements in the global window."""

    def __init__(self, column: str | None = None, tokenizer: str = "whitespace") -> None:
        super().__init__()
        self._batcher = Batcher(column, tokenizer)

    def expand(self, sentences: beam.PCollection) -> beam.PCollection:
        if not sentences.is_bounded:
            raise Word2VecError(
                "this transform needs a bounded PCollection; for a stream, use StreamingWord2Vec"
            )
        if not sentences.windowing.is_default():
            sentences |= beam.WindowInto(GlobalWindows())
        return sentences | beam.ParDo(self._batcher).with_output_types(TokenBatch)


class Batcher(beam.DoFn):
    def __init__(self, column: str | None, tokenizer: str) -> None:
        self._column, self._tokenizer = column, tokenizer

    def start_bundle(self) -> None:
        self._sentences: list[Any] = []
        self._length = 0

    def process(self, element: Any) -> Iterable[TokenBatch]:
        if type(element) is TokenBatch:
            return [element.tokenized(self._tokenizer)]
        sentence = element if self._column is None else column_of(element, self._column)
        if sentence is not None:
            self._sentences.append(sentence)
            self._length += len(sentence) if hasattr(sentence, "__len__") else 1
        return (
            [self._flush()]
            if self._length >= _BATCH_LENGTH or len(self._sentences) >= _BATCH_SENTENCES
            else ()
        )

    def finish_bundle(self) -> Iterator[Any]:
        if self._sentences:
            yield GlobalWindows.windowed_value(self._flush())

    def _flush(self) -> TokenBatch:
        batch = TokenBatch.from_sentences(self._sentences).tokenized(self._tokenizer)
        self.start_bundle()
        return batch
