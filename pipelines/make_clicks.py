"""Generates click events for recommend_items.py: `user`, `time` and `item`, in no order.

    python pipelines/make_clicks.py clicks.parquet

Items lie on a ring. A visit mostly wanders among nearby items, and now and then looks at a bestseller.
"""

import argparse

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq


def make_clicks(visits: int = 20_000, items: int = 2000, seed: int = 0) -> pa.Table:
    random = np.random.default_rng(seed)
    ids = random.integers(2**62, 2**64, items, dtype=np.uint64)  # a float would round these
    popularity = random.permutation(1 / np.arange(10, items + 10))
    popularity /= popularity.sum()
    shape = visits, 20
    steps = np.rint(random.normal(0, 4, shape)).astype(int).cumsum(axis=1)
    seen = (random.choice(items, (visits, 1), p=popularity) + steps) % items
    seen = np.where(random.random(shape) < 0.2, random.choice(items, shape, p=popularity), seen)
    seconds = random.integers(30 * 86400, size=(visits, 1)) + random.integers(5, 300, shape).cumsum(axis=1)
    users = np.broadcast_to(random.integers(1 + visits // 4, size=(visits, 1)), shape)
    clicked = np.arange(shape[1]) <= random.geometric(0.15, (visits, 1))
    times = np.datetime64("2025-01-01", "ms") + seconds[clicked].astype("timedelta64[s]")
    clicks = pa.table({"user": users[clicked], "time": times, "item": ids[seen[clicked]]})
    return clicks.take(random.permutation(len(clicks)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output")
    parser.add_argument("--visits", type=int, default=20_000)
    parser.add_argument("--items", type=int, default=2000)
    arguments = parser.parse_args()
    pq.write_table(make_clicks(arguments.visits, arguments.items), arguments.output)
