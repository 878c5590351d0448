"""The one gradient step behind every mode: some input rows against a tile of output rows."""

from typing import NamedTuple

import numpy as np

from beam_w2v.core import simd
from beam_w2v.core.jit import inline
from beam_w2v.core.simd import LANES, TILE, Vector

# More inputs at once would move an output row too far on one stale gradient.
MOST_INPUTS = 16
_PAIRED = LANES == 2 * TILE  # a vector holds the scores of two inputs
_SLOPES = MOST_INPUTS * TILE  # where the slopes start in the scratch array; gradients come before


class Rows(NamedTuple):
    """A matrix as the kernel sees it."""

    values: np.ndarray  # padded float32 rows
    steps: np.ndarray  # where the updates are added: `values` itself, but for CBOW's means
    curvature: np.ndarray  # for each row, the sum of rate * the sigmoid's slope over its terms


class Block(NamedTuple):
    """Rows `inputs[first:stop]` against rows `outputs[:TILE]`."""

    inputs: np.ndarray
    first: int
    stop: int
    outputs: np.ndarray
    weights: np.ndarray  # the pair (first + i, j) counts `weights[i * TILE + j]` times
    labels: int  # bit j is set where output j is a positive


def block_scratch() -> np.ndarray:
    return simd.zero_rows(1, 2 * _SLOPES)[0]


@inline
def score_rows(
    x: np.ndarray, row: int, other: int, y: np.ndarray, starts: tuple[int, ...], stride: int
) -> Vector:
    """The dot products of a row of x with a tile of y; then those of `other`, unless it is negative."""
    dots = other_dots = simd.zero_tile()
    if _PAIRED and other >= 0:
        for column in range(0, stride, LANES):
            tile = simd.load_tile(y, starts, column)
            dots = simd.add_products(dots, tile, simd.load(x, row * stride + column))
            other_dots = simd.add_products(other_dots, tile, simd.load(x, other * stride + column))
        return simd.lane_sums(dots, other_dots)
    for column in range(0, stride, LANES):
        dots = simd.add_products(dots, simd.load_tile(y, starts, column), simd.load(x, row * stride + column))
    return simd.lane_sums(dots, other_dots)


@inline
def _logistic(scores: Vector, labels: Vector) -> tuple[Vector, Vector, Vector]:
    """The error, the slope and the loss of each score."""
    positive_part = simd.where_less(scores, 0, 0, scores)
    odds = simd.decay(2 * positive_part - scores)
    likelier = 1 / (1 + odds)
    rarer = odds * likelier
    error = labels - simd.where_less(scores, 0, rarer, likelier)
    return error, rarer * likelier, positive_part - labels * scores + simd.log1p(odds)


@inline
def update_block(x: Rows, y: Rows, block: Block, rate: float, stride: int, scratch: np.ndarray) -> Vector:
    """Descend the block's logistic loss. The lanes of the result add up to that loss."""
    inputs, labels = block.inputs, simd.from_bits(block.labels)
    starts = simd.tile_starts(block.outputs, 0, stride)
    loss = output_slopes = simd.splat(0)
    for begin in range(block.first, block.stop, MOST_INPUTS):
        count = min(MOST_INPUTS, block.stop - begin)
        for i in range(0, count, LANES // TILE):
            other = inputs[np.uint64(begin + i + 1)] if i + 1 < count else -1
            scores = score_rows(x.values, inputs[np.uint64(begin + i)], other, y.values, starts, stride)
            simd.store(scratch, i * TILE, scores)

        # A loop of its own, so that the long chains of its turns overlap.
        for at in range(0, count * TILE, LANES):
            weight = simd.load(block.weights, (begin - block.first) * TILE + at)
            weight = simd.where_less(simd.lane_numbers(), count * TILE - at, weight, 0)
            error, slope, pair_loss = _logistic(simd.load(scratch, at), labels)
            loss += weight * pair_loss
            weight = weight * rate
            output_slopes += weight * slope
            simd.store(scratch, at, weight * error)
            simd.store(scratch, _SLOPES + at, weight * slope)

        for column in range(0, stride, LANES):
            tile, tile_steps = simd.load_tile(y.values, starts, column), simd.zero_tile()
            for i in range(count):
                at = inputs[np.uint64(begin + i)] * stride + column
                value, step = simd.load(x.values, at), simd.load(x.steps, at)
                tile_steps = simd.add_scaled(tile_steps, scratch, i * TILE, value)
                simd.store(x.steps, at, simd.add_combination(step, scratch, i * TILE, tile))
            simd.add_tile(y.steps, starts, column, tile_steps)

        for i in range(count):
            x.curvature[np.uint64(inputs[np.uint64(begin + i)])] += simd.tile_sum(scratch, _SLOPES + i * TILE)

    simd.store(scratch, 0, simd.add_halves(output_slopes))
    for j in range(TILE):
        y.curvature[np.uint64(block.outputs[j])] += scratch[j]
    return loss
