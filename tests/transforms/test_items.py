"""Sessions, neighbours, vectors as rows, and the quality floor."""

from datetime import UTC, datetime, timedelta, timezone
from typing import Any, NamedTuple, Optional

import apache_beam as beam
import numpy as np
import pyarrow.parquet as pq
import pytest
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.testing.test_stream import TestStream as Stream
from apache_beam.transforms.window import Sessions, TimestampedValue
from apache_beam.utils.timestamp import Timestamp

from beam_w2v import Model, Vectors, Word2VecError
from beam_w2v.transforms import neighbours
from beam_w2v.transforms.neighbours import NearestNeighbors
from beam_w2v.transforms.sessions import Sessionize
from beam_w2v.transforms.vector_rows import ReadVectors, ToVectorRows, WriteVectorRows
from beam_w2v.vectors.quality import QualityFloor
from tests.support import train
from tests.transforms.collecting import collect, through

COLUMNS = {"user": "u", "time": "t", "item": "i"}
IDS = [2**64 - 1 - n for n in range(40)]
MATRIX = np.random.default_rng(0).standard_normal((40, 6), np.float32)


class Click(NamedTuple):
    u: Optional[str]  # noqa: UP045 (Beam takes `str | None` for Any)
    t: float
    i: int | None


def events(*triples):
    return [dict(zip("uti", triple, strict=True)) for triple in triples]


@pytest.fixture
def items(tmp_path):
    Vectors.from_arrays(IDS, MATRIX, range(40, 0, -1)).save(tmp_path / "items.parquet")
    return tmp_path / "items.parquet"


def test_sessions_equal_beams_session_windows():
    random = np.random.default_rng(0)
    clicks = events(*random.integers([5, 900, 50], size=(300, 3)).tolist())

    def build(p):
        rows = p | beam.Create(clicks)
        windowed = (
            rows
            | beam.Map(lambda e: TimestampedValue((e["u"], (e["t"], e["i"])), e["t"]))
            | beam.WindowInto(Sessions(10))
            | beam.GroupByKey()
            | beam.MapTuple(lambda u, seen: (u, min(seen)[0], max(seen)[0], [i for _, i in sorted(seen)]))
        )
        return {"ours": rows | Sessionize(**COLUMNS, gap=10), "beam": windowed}

    found, _ = collect(build)
    assert 50 < len(found["beam"]) < 300
    assert sorted(map(tuple, found["ours"])) == sorted(found["beam"])


def test_every_kind_of_time_and_64_bit_ids():
    start = 1_700_000_000
    moment = datetime.fromtimestamp(start, UTC)
    times = [
        moment.replace(tzinfo=None),
        (moment + timedelta(seconds=1)).astimezone(timezone(timedelta(hours=9))),
        "2023-11-14T22:13:22Z",
        "2023-11-14 22:13:23.5 UTC",
        Timestamp(start + 4),
        np.int64(start + 5),
        start + 6.25,
        str(start + 7),
    ]
    clicks = events(*[(IDS[0], time, item) for time, item in zip(times, IDS, strict=False)])
    (session,) = through(clicks[::-1], Sessionize(**COLUMNS, gap=timedelta(seconds=2)))
    assert tuple(session) == (IDS[0], start, start + 7, IDS[:8])


def test_incomplete_events_are_counted_and_the_schema_is_kept():
    def build(p):
        clicks = [
            Click("a", 1000, 5),
            Click(None, 1, 6),
            Click("", 1, 6),
            Click("a", 2, None),
            Click("a", 500, 7),
        ]
        sessions = (
            p | beam.Create(clicks).with_output_types(Click) | Sessionize(**COLUMNS, gap=1, time_unit="ms")
        )
        assert sessions.element_type.get_type_for("user") is str
        return sessions | beam.Reshuffle()

    sessions, counters = collect(build)
    assert list(map(tuple, sessions)) == [("a", 0.5, 1.0, [7, 5])]
    assert counters["events_incomplete"] == 3


def test_sessions_of_a_stream():
    stream = Stream()
    for time, item in (1, "a"), (5, "b"), (30, "c"):
        stream = stream.advance_watermark_to(time).add_elements([{"u": 1, "i": item}])
    sessions, _ = collect(
        lambda p: p | stream.advance_watermark_to_infinity() | Sessionize(user="u", item="i", gap=10),
        beam.Pipeline("BundleBasedDirectRunner", options=PipelineOptions(["--streaming"])),
    )
    assert sorted(map(tuple, sessions)) == [(1, 1, 5, ["a", "b"]), (1, 30, 30, ["c"])]


@pytest.mark.parametrize(
    ("click", "options", "message"),
    [
        ((1, 1_700_000_000_000, 1), {}, "smaller unit"),
        ((1, "03/04/2025", 1), {}, "not a datetime"),
        ((1, 1, 2.0**60), {}, "a float cannot hold every id"),
        ((1, 1, 1), {"time": None}, "no timestamps"),
        ((1, 1, 1), {"gap": 0}, "gap must be"),
    ],
)
def test_bad_events_are_refused(click, options, message):
    with pytest.raises(Exception, match=message):
        through(events(click), Sessionize(**COLUMNS | options))


def test_neighbours_equal_gensims(items, monkeypatch):
    monkeypatch.setattr(neighbours, "_QUERIES", 7)
    rows, _ = collect(lambda p: p | NearestNeighbors(items, k=5))
    keyed = Vectors.load(items).to_gensim()
    assert sorted(row.word for row in rows) == sorted(IDS)
    for row in rows:
        words, cosines = zip(*keyed.most_similar(str(row.word), topn=5), strict=True)
        assert row.neighbors == list(map(int, words))
        np.testing.assert_allclose(row.cosines, cosines, atol=1e-6)


@pytest.mark.parametrize("as_pcollection", [False, True])
def test_only_candidates_are_offered(items, as_pcollection):
    given = [*IDS[:3], 0]

    def build(p):
        elements = p | beam.Impulse() | beam.FlatMap(lambda _: given).with_output_types(Any)
        return p | NearestNeighbors(items, candidates=elements if as_pcollection else given)

    rows, counters = collect(build)
    assert {row.word: set(row.neighbors) for row in rows} == {item: set(IDS[:3]) - {item} for item in IDS}
    assert counters["candidates_unknown"] == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"candidates": [0]}, "none of the 1 candidates"),
        ({"word_type": "int64"}, "would change"),
        ({"k": 0}, "k must"),
    ],
)
def test_bad_neighbour_settings_are_refused(items, options, message):
    with pytest.raises(Exception, match=message):
        collect(lambda p: p | NearestNeighbors(items, **options))


def test_rows_go_back_to_the_same_file(items, tmp_path):
    collect(lambda p: p | ReadVectors(items) | beam.Reshuffle() | WriteVectorRows(tmp_path / "copy.parquet"))
    assert pq.read_table(tmp_path / "copy.parquet") == pq.read_table(items)


def test_both_tables_of_a_model_as_rows(tmp_path, sentences):
    model = train(sentences[:300], tmp_path, epochs=1)
    for table in "input", "output":
        rows = through([model], ToVectorRows(table=table, word_type="string") | beam.Reshuffle())
        expected = zip(model.vocabulary.items(), model.read_block(table, 0).tolist(), strict=True)
        assert sorted(map(tuple, rows)) == sorted([(*entry, vector) for entry, vector in expected][1:])


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([], "no rows"),
        ([("a", [1]), ("a", [2])], "several rows have the word 'a'"),
        ([("a", [1]), ("b", [1, 2])], "'b' has 2 values"),
        ([("a", None)], "not a list"),
        ([("a", [float("nan")])], "not finite"),
        ([(None, [1])], "None is not a word"),
        ([("a b", [1])], "white space"),
    ],
)
def test_bad_rows_leave_the_file_as_it_was(tmp_path, rows, message):
    (tmp_path / "vectors.txt").write_text("earlier")
    with pytest.raises(Exception, match=message):
        through([{"word": w, "vector": v} for w, v in rows], WriteVectorRows(tmp_path / "vectors.txt"))
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]


def test_a_model_below_the_floor_is_not_published(tmp_path, sentences):
    (tmp_path / "held.txt").write_text("\n".join(map(" ".join, sentences[-200:])))
    floor = QualityFloor(sessions=tmp_path / "held.txt", min_recall=0.5, min_words=300)
    good = train(sentences[:4000], tmp_path / "store", check=floor)
    noise = np.random.default_rng(0).permutation(np.ravel(sentences[:1000])).reshape(-1, 10).tolist()
    with pytest.raises(Exception, match=r"not published: recall@10 is 0\.\d+, below 0\.5"):
        train(noise, tmp_path / "store", check=floor)
    assert Model.open(tmp_path / "store") == good

    (tmp_path / "pairs.txt").write_text("t1w1 t1w2 9\nt2w1 t2w2 9\nt1w1 t2w2 1\n")
    (tmp_path / "questions.txt").write_text("t1w1 t1w2 t2w1 t3w1\n")
    QualityFloor(pairs=tmp_path / "pairs.txt", min_spearman=0.8)(good)
    with pytest.raises(Word2VecError, match=r"words is 300, below 301; analogy accuracy is 0, below 0\.1"):
        QualityFloor(analogies=tmp_path / "questions.txt", min_accuracy=0.1, min_words=301)(good)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "needs analogies"),
        ({"min_recall": 0.1}, "together"),
        ({"pairs": "pairs.txt", "min_spearman": 60}, "from 0 to 1"),
        ({"pairs": "missing.txt", "min_spearman": 0.6}, "missing.txt"),
    ],
)
def test_a_bad_floor_fails_before_training(options, message):
    with pytest.raises((Word2VecError, OSError), match=message):
        QualityFloor(**options)
