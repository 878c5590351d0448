import json
import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml

from beam_w2v import Model, Vectors
from pipelines.make_clicks import make_clicks
from tests.support import train, weights

pytestmark = pytest.mark.yaml
PIPELINES = Path(__file__).parents[2] / "pipelines"
PROVIDERS = "providers: [{include: providers.yaml}]"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, corpus):
    monkeypatch.chdir(tmp_path)
    shutil.copy(corpus, "corpus.txt")
    shutil.copy(PIPELINES / "providers.yaml", ".")


def run(path):
    from apache_beam.yaml import main

    main.run([f"--yaml_pipeline_file={path}", "--runner=FnApiRunner"])


def run_steps(steps):
    Path("p.yaml").write_text(f"pipeline: {json.dumps({'transforms': yaml.safe_load(steps)})}\n{PROVIDERS}")
    run("p.yaml")


def test_the_example_equals_python_on_an_untidy_corpus(corpus):
    Path("corpus.txt").write_bytes(b"\xef\xbb\xbf" + corpus.read_bytes().replace(b"\n", b" \r\n\r\n"))
    pq.write_table(
        pa.table({"sku": [1, 2**63 - 1, 3], "title": ["T1W1, t1w2!", None, "=1+1"]}), "products.parquet"
    )
    run(PIPELINES / "train_and_embed.yaml")
    assert weights(Model.open("model")) == weights(
        train(corpus, "py", size=100, threads=None, tokenizer="unicode")
    )
    vectors, rows = Vectors.load("vectors.bin"), pq.read_table("embedded").sort_by("sku").to_pylist()
    np.testing.assert_allclose(rows[0]["vector"], (vectors["t1w1"] + vectors["t1w2"]) / 2, atol=1e-6)
    assert rows[1:] == [
        {"sku": 3, "title": "=1+1", "vector": None, "version": 1},
        {"sku": 2**63 - 1, "title": None, "vector": None, "version": 1},
    ]


def test_events_to_neighbours_and_vector_rows():
    clicks = make_clicks(500, 50)
    ids = pa.array((clicks["item"].to_numpy() // 2).astype(np.int64))
    pq.write_table(
        clicks.set_column(2, "item", ids).set_column(1, "time", clicks["time"].cast(pa.int64())), "c.parquet"
    )
    stocked = ids.unique().to_pylist()[:4]
    run_steps(f"""
    - {{type: ReadFromParquet, config: {{path: c.parquet}}}}
    - {{type: Sessionize, input: ReadFromParquet,
       config: {{user: user, time: time, item: item, time_unit: ms}}}}
    - {{type: Word2Vec, input: Sessionize, config: {{column: items, size: 8, store: model}}}}
    - {{type: Create, config: {{elements: {stocked}}}}}
    - {{type: NearestNeighbors, input: {{model: Word2Vec, candidates: Create}}, config: {{word_type: int64}}}}
    - {{type: WriteToParquet, name: Near, input: NearestNeighbors, config: {{path: near/n}}}}
    - {{type: EmbedTokens, input: {{rows: Sessionize, model: Word2Vec}}, config: {{column: items}}}}
    - {{type: WriteToParquet, name: Visits, input: EmbedTokens, config: {{path: visits/v}}}}
    - {{type: ToVectorRows, input: Word2Vec, config: {{word_type: int64}}}}
    - {{type: WriteVectorRows, input: ToVectorRows, config: {{path: items.parquet}}}}
    """)
    offered = {row["word"]: set(row["neighbors"]) for row in pq.read_table("near").to_pylist()}
    assert offered == {item: set(stocked) - {item} for item in ids.to_pylist()}
    vectors, visit = Vectors.load("items.parquet"), pq.read_table("visits").to_pylist()[0]
    np.testing.assert_allclose(visit["vector"], np.mean([vectors[i] for i in visit["items"]], 0), atol=1e-6)


def test_phrases_and_models_by_path():
    Path("lines.txt").write_text("new york\n" * 9 + "to be\n")
    Vectors.from_arrays(["new_york", "be"], [[1, 0], [0, 1]]).save("v.txt")
    run_steps("""
    - {type: ReadFromText, config: {path: lines.txt}}
    - {type: LearnPhrases, input: ReadFromText, config: {column: line, threshold: 1e-1}}
    - {type: WritePhrases, input: LearnPhrases, config: {path: phrases.parquet}}
    - {type: ApplyPhrases, input: {rows: ReadFromText, phrases: LearnPhrases}, config: {column: line}}
    - {type: EmbedText, input: ApplyPhrases, config: {column: line, model: v.txt}}
    - {type: WriteToJson, input: EmbedText, config: {path: lines.json}}
    - {type: ReadVectors, config: {path: v.txt}}
    - {type: WriteToParquet, input: ReadVectors, config: {path: rows/r}}
    - {type: NearestNeighbors, config: {model: v.txt}}
    - {type: WriteToParquet, name: Near, input: NearestNeighbors, config: {path: near/n}}
    """)
    rows = [json.loads(line) for path in Path().glob("lines.json*") for line in path.read_text().splitlines()]
    assert {row["line"]: row["vector"] for row in rows} == {"new_york": [1, 0], "to be": [0, 1]}
    assert pq.read_table("phrases.parquet")["count"].to_pylist() == [9]
    assert sorted(pq.read_table("rows")["word"].to_pylist()) == ["be", "new_york"]
    assert sorted(pq.read_table("near")["neighbors"].to_pylist()) == [["be"], ["new_york"]]


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("check: {min_words: 301}", "not published: the number of words is 300"),
        ("min_count: 100000", "min_count=100000"),
        ("size: large", "size must be a whole number"),
        ("vector_size: 8", "vector_size"),
    ],
)
def test_a_failure_names_its_cause_and_writes_nothing(config, message):
    with pytest.raises(Exception, match=message):
        run_steps(f"""
        - {{type: ReadCorpus, config: {{paths: corpus.txt}}}}
        - {{type: Word2Vec, input: ReadCorpus, config: {{store: model, epochs: 1, {config}}}}}
        - {{type: WriteVectors, input: Word2Vec, config: {{path: vectors.bin}}}}
        """)
    assert not Path("vectors.bin").exists()
    assert not Path("model/versions").exists()
