"""Trains one Python peer, with the C tool's flags: `python benchmarks/peers.py gensim -train ...`."""

import argparse


def gensim(a: argparse.Namespace) -> None:
    from gensim.models import Word2Vec

    shape = {"vector_size": a.size, "sg": 1 - a.cbow, "hs": a.hs, "negative": a.negative}
    model = Word2Vec(
        corpus_file=a.train, workers=a.threads, epochs=a.iter, alpha=a.alpha, seed=a.seed, **shape
    )
    model.wv.save_word2vec_format(a.output, binary=True)


def fasttext(a: argparse.Namespace) -> None:
    """Without subwords, which makes it word2vec."""
    import fasttext

    shape = {"model": "cbow" if a.cbow else "skipgram", "dim": a.size, "loss": "hs" if a.hs else "ns"}
    model = fasttext.train_unsupervised(
        a.train, thread=a.threads, epoch=a.iter, lr=a.alpha, t=1e-3, minn=0, maxn=0, verbose=0, **shape
    )
    _write(a.output, model.words, model.get_input_matrix())


def spark(a: argparse.Namespace) -> None:
    """A partition for each thread. Spark has only skip-gram with hierarchical softmax, and no subsampling."""
    from pyspark.ml.feature import Word2Vec
    from pyspark.sql import SparkSession, functions

    builder = SparkSession.builder.master(f"local[{a.threads}]").config("spark.driver.memory", "8g")
    builder = builder.config("spark.driver.host", "127.0.0.1").config("spark.driver.bindAddress", "127.0.0.1")
    session = builder.config("spark.ui.enabled", False).getOrCreate()
    text = session.read.text(a.train).select(functions.split("value", " ").alias("words"))
    settings = {"vectorSize": a.size, "maxIter": a.iter, "stepSize": a.alpha, "numPartitions": a.threads}
    model = Word2Vec(inputCol="words", seed=a.seed, **settings).fit(text)
    counts = text.select(functions.explode("words").alias("word")).groupBy("word").count()
    rows = (
        model.getVectors().join(counts, "word").where("word != ''").orderBy(functions.desc("count")).collect()
    )
    _write(a.output, [row.word for row in rows], [row.vector.toArray() for row in rows])


def _write(path: str, words: list[str], rows: list) -> None:
    with open(path, "wb") as file:
        file.write(f"{len(words)} {len(rows[0])}\n".encode())
        file.writelines(
            f"{w} ".encode() + row.astype("<f4").tobytes() + b"\n" for w, row in zip(words, rows, strict=True)
        )


if __name__ == "__main__":
    peers = {peer.__name__: peer for peer in (gensim, fasttext, spark)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=peers)
    for flag in "-train", "-output":
        parser.add_argument(flag, required=True)
    for flag in "-size", "-cbow", "-hs", "-negative", "-threads", "-iter", "-binary", "--seed":
        parser.add_argument(flag, type=int, required=True)
    parser.add_argument("-alpha", type=float, required=True)
    arguments = parser.parse_args()
    peers[arguments.peer](arguments)
