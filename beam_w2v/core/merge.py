"""The rule that merges replicas, be they threads or shards. docs/merging.md derives it.

A replica's change to a row has saturated along directions of high curvature, where the replicas should be
averaged, and has barely begun along the rest, where they should be summed.
"""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController

from beam_w2v.core import simd
from beam_w2v.core.block import score_row
from beam_w2v.core.delta import TableDelta
from beam_w2v.core.jit import inline, summing_kernel
from beam_w2v.core.simd import LANES, TILE, Vector

_CHUNK_FLOATS = 1 << 17  # the sums of this many weights stay in the cache
_NEGLIGIBLE = 0.2  # where other replicas add less curvature than this, summing is off by a tenth at most
_REPLICAS, _CURVATURE, _CURVATURE_SQUARED, _ENERGY = range(4)  # sums over the replicas that changed a row
_BLAS_LOCK = threading.Lock()
_blas = cache(ThreadpoolController)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """BLAS may round differently on another number of threads."""
    with _BLAS_LOCK, _blas().limit(limits=1):
        yield


class Axes(NamedTuple):
    """The eigenvectors and eigenvalues of a second moment, largest first."""

    directions: np.ndarray  # (size, size)
    values: np.ndarray

    @staticmethod
    def of(samples: np.ndarray) -> "Axes":
        with one_blas_thread():
            wide = np.nan_to_num(samples, posinf=0, neginf=0).astype(np.float64)
            values, directions = np.linalg.eigh(wide.T @ wide / max(len(wide), 1))
        return Axes(directions.T[::-1].astype(np.float32), values[::-1].clip(0, 1e18).astype(np.float32))


class Rule(NamedTuple):
    """How to merge one table."""

    axes: Axes
    stiffness: float  # multiplies the measured curvature: 0 sums the replicas, and a huge one averages them
    gain: float  # the merge aims at what one trainer would reach at this multiple of the rate


def merge_rows(values: np.ndarray, rows: np.ndarray, deltas: Sequence[TableDelta], rule: Rule) -> None:
    """Add the merged `deltas` to `values`, which holds the ascending `rows`; other rows are left out.

    A row's result depends on the order of `deltas`, but not on which other rows are merged with it.
    """
    size = len(rule.axes.values)
    tiles = -(-size // TILE) * TILE
    directions, strengths = simd.zero_rows(tiles, size), np.zeros(tiles + LANES, np.float32)
    directions[:size, :size], strengths[:size] = rule.axes.directions, rule.axes.values * rule.stiffness
    order, scratch = np.arange(tiles, dtype=np.int32), np.zeros(LANES, np.float32)
    chunk = min(len(rows), max(_CHUNK_FLOATS // size, 256))
    sums, moments = simd.zero_rows(chunk, size), np.zeros((chunk, 4), np.float32)
    deltas = [delta.frozen() for delta in deltas]
    cursors = [int(delta.rows.searchsorted(rows[0])) for delta in deltas]
    for first in range(0, len(rows), chunk):
        part = slice(first, first + chunk)
        for i, delta in enumerate(deltas):
            cursors[i] = _accumulate(sums, moments, rows[part], *delta, cursors[i])
        _apply(values[part], sums, moments, directions, strengths, order, rule.gain, scratch)


@summing_kernel
def _accumulate(
    sums: np.ndarray,
    moments: np.ndarray,
    rows: np.ndarray,
    delta_rows: np.ndarray,
    curvature: np.ndarray,
    halves: np.ndarray,
    cursor: int,
) -> int:
    """Add one delta to `sums`, and to the four `moments` of each row."""
    place = 0
    while cursor < len(delta_rows) and delta_rows[cursor] <= rows[-1]:
        while rows[place] < delta_rows[cursor]:
            place += 1
        if rows[place] == delta_rows[cursor]:
            energy = np.float32(0)
            for column in range(halves.shape[1]):
                bits = np.uint32(np.uint32(halves[np.uint64(cursor), column]) << np.uint32(16))
                change = bits.view(np.float32)
                sums[np.uint64(place), column] += change
                energy += change * change
            moments[place, _ENERGY] += energy
            moments[place, _REPLICAS] += 1
            moments[place, _CURVATURE] += curvature[cursor]
            moments[place, _CURVATURE_SQUARED] += curvature[cursor] * curvature[cursor]
        cursor += 1
    return cursor


@inline
def _progress(h: Vector) -> Vector:
    """(1 - exp(-h)) / h: the share of a straight-line step that is left when curvature h slows it."""
    return simd.where_less(h, 0.05, 1 - h * (0.5 - h * 0.1666667), (1 - simd.decay(h)) / h)


@inline
def _share(whole: float, single: float, strength: Vector) -> Vector:
    """How much of the replicas' sum to keep along a direction."""
    return _progress(whole * strength) / _progress(single * strength)


@summing_kernel
def _apply(
    values: np.ndarray,
    sums: np.ndarray,
    moments: np.ndarray,
    directions: np.ndarray,
    strengths: np.ndarray,
    order: np.ndarray,
    gain: float,
    scratch: np.ndarray,
) -> None:
    """Shrink the sums along the stiff directions and add them to `values`. Clears `sums` and `moments`."""
    stride, trace = sums.shape[1], np.float32(0)
    for direction in range(len(strengths)):
        trace += strengths[direction]
    for row in range(len(values)):
        replicas, curvature = moments[row, _REPLICAS], moments[row, _CURVATURE]
        if not replicas:
            continue
        # One trainer would have met the curvature `whole`; a typical replica met `single`.
        whole, single = gain * curvature, moments[row, _CURVATURE_SQUARED] / max(curvature, 1e-30)
        for first in range(0, len(directions), TILE):
            if not (whole - single) * strengths[first] > _NEGLIGIBLE:
                break
            starts = simd.tile_starts(order, first, stride)
            excess = _share(whole, single, simd.load(strengths, first)) - 1
            simd.store(scratch, 0, score_row(sums, row, directions, starts, stride) * excess)
            for column in range(0, stride, LANES):
                tile, at = simd.load_tile(directions, starts, column), row * stride + column
                simd.store(sums, at, simd.add_combination(simd.load(sums, at), scratch, 0, tile))

        # A row's terms may crowd into a direction of its own, which the shared axes miss. Its replicas then
        # agree, and the share of energy that they agree on stands for that direction's share of the trace.
        energy = np.float32(0)
        for column in range(stride):
            energy += sums[row, column] * sums[row, column]
        agreement = (energy / moments[row, _ENERGY] - 1) / (replicas - 1) if replicas > 1 else 0
        simd.store(
            scratch, 0, gain * _share(whole, single, simd.splat(trace * agreement if agreement > 0 else 0))
        )
        scale = scratch[0]
        for column in range(values.shape[1]):
            values[row, column] += scale * sums[row, column]
            sums[row, column] = 0
        for moment in range(4):
            moments[row, moment] = 0
