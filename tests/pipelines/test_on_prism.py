"""Prism is what Beam's default runner starts. Unlike the embedded runner, it can also stream live."""

import json
import sys
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from beam_w2v import Vectors
from pipelines.make_clicks import make_clicks
from tests.engines.support import Engine, finish, installed
from tests.support import train

pytestmark = pytest.mark.prism
PIPELINES = Path(__file__).parents[2] / "pipelines"
LIVE = """
import json, sys, time
import apache_beam as beam
from apache_beam.ml.inference.base import RunInference
from apache_beam.transforms.periodicsequence import PeriodicImpulse
from beam_w2v import EmbeddingHandler, EmbedText, StreamingWord2Vec

def report(*entry):
    with open(sys.argv[2], "a") as file:
        file.write(json.dumps(entry) + "\\n")

with beam.Pipeline(argv=[*sys.argv[3:], "--streaming"]) as p:
    ticks = p | PeriodicImpulse(time.time(), time.time() + 40, 0.5)
    sentences = ticks | beam.FlatMap(lambda _: ["a b c d e f"] * 20)
    sentences | StreamingWord2Vec(store=sys.argv[1], window_seconds=2, size=4, sample=0, threads=1)
    rows = ticks | beam.Map(lambda _: {"x": "a"})
    embedded = rows | EmbedText(sys.argv[1], column="x", version_column="v", refresh_seconds=0.2)
    embedded | "Rows" >> beam.Map(lambda row: report("rows", row["v"], row["vector"]))
    handler = EmbeddingHandler(sys.argv[1], column="x", refresh_seconds=0.2)
    results = rows | RunInference(handler)
    results | "Results" >> beam.Map(lambda result: report("results", int(result.model_id), result.inference))
"""


def on_prism(*arguments):
    prism = "--runner=PrismRunner", f"--prism_location={installed('prism')}"
    return finish(Engine([]).popen(sys.executable, *arguments, *prism))


def test_the_item_example(tmp_path):
    clicks = make_clicks(visits=1000, items=100)
    pq.write_table(clicks, tmp_path / "clicks.parquet")
    on_prism(PIPELINES / "recommend_items.py", f"--input={tmp_path}/clicks.parquet", f"--output={tmp_path}")
    vectors = Vectors.load(tmp_path / "items.parquet")
    rows = pq.read_table(list(tmp_path.glob("recommendations*"))).to_pylist()
    assert {row["word"]: row["neighbors"][0] for row in rows} == {
        item: vectors.neighbours(item, 1)[0][0] for item in clicks["item"].unique().to_pylist()
    }


def test_the_phrases_command(tmp_path):
    (tmp_path / "in.txt").write_text("new york\n" * 9 + "to be\n")
    on_prism(
        "-m",
        "beam_w2v",
        "phrases",
        "-train",
        tmp_path / "in.txt",
        "-output",
        tmp_path / "out",
        "-threshold=0",
    )
    assert (tmp_path / "out").read_text() == "new_york\n" * 9 + "to be\n"


def test_embedding_follows_a_live_stream(tmp_path):
    train(["a b c d e f"] * 20, tmp_path / "store", size=4, sample=0)
    on_prism("-c", LIVE, tmp_path / "store", tmp_path / "seen")
    seen = [json.loads(line) for line in (tmp_path / "seen").read_text().splitlines()]
    for kind in "rows", "results":
        vectors = {version: tuple(vector) for name, version, vector in seen if name == kind}
        assert len(set(vectors.values())) >= 3
