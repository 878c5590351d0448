"""Runs a pipeline in this process and hands its output to the test."""

from collections import defaultdict

import apache_beam as beam

from tests.support import pipeline

_seen = defaultdict(list)


def _keep(element, name):
    _seen[name].append(element)


def collect(build, p=None):
    """`build` gets the pipeline, and gives a PCollection or a dict of them. Counters come second."""
    _seen.clear()
    p = p or pipeline()
    built = build(p)
    outputs = built if isinstance(built, dict) else {"": built}
    for name, output in outputs.items():
        output | f"Keep {name}" >> beam.Map(_keep, name)
    result = p.run()
    result.wait_until_finish()
    counters = defaultdict(int)
    for counter in result.metrics().query()["counters"]:
        counters[counter.key.metric.name] += counter.committed
    return {name: _seen[name] for name in outputs} if isinstance(built, dict) else _seen[""], counters


def through(elements, transform):
    return collect(lambda p: p | beam.Create(elements, reshuffle=False) | transform)[0]
