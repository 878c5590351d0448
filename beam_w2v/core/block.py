"""The one gradient step behind every mode: some input rows against a tile of output rows."""

from typing import NamedTuple

import numpy as np

from beam_w2v.core import simd
from beam_w2v.core.jit import inline
from beam_w2v.core.simd import LANES, TILE, Vector

# More inputs at once would move an output row too far on one stale gradient.
MOST_INPUTS = 16
_PAIRED = LANES == 2 * TILE  # a vector holds two tiles of scores
EACH_TILE = 1 + (_PAIRED << TILE)  # repeats a tile's bits over a vector
Starts = tuple[int, ...]  # of the rows of a tile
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
def score_row(x: np.ndarray, row: int, y: np.ndarray, starts: Starts, stride: int) -> Vector:
    """The dot products of a row of x with a tile of y."""
    dots = simd.zero_tile()
    for column in range(0, stride, LANES):
        dots = simd.add_products(dots, simd.load_tile(y, starts, column), simd.load(x, row * stride + column))
    return simd.lane_sums(dots, simd.zero_tile())


@inline
def _score_two(
    x: np.ndarray, rows: tuple[int, int], y: np.ndarray, a: Starts, b: Starts, stride: int
) -> Vector:
    """Two of `score_row` in one vector. The row or the tile that they have in common is loaded once."""
    first = second = simd.zero_tile()
    for column in range(0, stride, LANES):
        first = simd.add_products(
            first, simd.load_tile(y, a, column), simd.load(x, rows[0] * stride + column)
        )
        second = simd.add_products(
            second, simd.load_tile(y, b, column), simd.load(x, rows[1] * stride + column)
        )
    return simd.lane_sums(first, second)


@inline
def _differentiate(
    scores: Vector, labels: Vector, weights: Vector, rate: float, scratch: np.ndarray, at: int
) -> Vector:
    """Store the step and the slope of each score, and return its logistic loss."""
    positive_part = simd.where_less(scores, 0, 0, scores)
    odds = simd.decay(2 * positive_part - scores)
    likelier = 1 / (1 + odds)
    rarer = odds * likelier
    simd.store(scratch, at, weights * rate * (labels - simd.where_less(scores, 0, rarer, likelier)))
    simd.store(scratch, _SLOPES + at, weights * rate * rarer * likelier)
    return weights * (positive_part - labels * scores + simd.log1p(odds))


@inline
def _descend(
    x: Rows,
    inputs: np.ndarray,
    begin: int,
    count: int,
    y: Rows,
    starts: Starts,
    stride: int,
    scratch: np.ndarray,
    at: int,
) -> None:
    """Move `count` inputs and a tile of outputs by the steps from `scratch[at]` on."""
    for column in range(0, stride, LANES):
        tile, tile_steps = simd.load_tile(y.values, starts, column), simd.zero_tile()
        for i in range(count):
            place = inputs[np.uint64(begin + i)] * stride + column
            value, step = simd.load(x.values, place), simd.load(x.steps, place)
            tile_steps = simd.add_scaled(tile_steps, scratch, at + i * TILE, value)
            simd.store(x.steps, place, simd.add_combination(step, scratch, at + i * TILE, tile))
        simd.add_tile(y.steps, starts, column, tile_steps)
    for i in range(count):
        x.curvature[np.uint64(inputs[np.uint64(begin + i)])] += simd.tile_sum(
            scratch, _SLOPES + at + i * TILE
        )


@inline
def update_block(x: Rows, y: Rows, block: Block, rate: float, stride: int, scratch: np.ndarray) -> Vector:
    """Descend the block's logistic loss. The lanes of the result add up to that loss."""
    inputs, labels = block.inputs, simd.from_bits(block.labels * EACH_TILE)
    starts = simd.tile_starts(block.outputs, 0, stride)
    loss = output_slopes = simd.splat(0)
    for begin in range(block.first, block.stop, MOST_INPUTS):
        count = min(MOST_INPUTS, block.stop - begin)
        for i in range(0, count, LANES // TILE):
            row = inputs[np.uint64(begin + i)]
            if _PAIRED and i + 1 < count:
                scores = _score_two(
                    x.values, (row, inputs[np.uint64(begin + i + 1)]), y.values, starts, starts, stride
                )
            else:
                scores = score_row(x.values, row, y.values, starts, stride)
            simd.store(scratch, i * TILE, scores)
        # A loop of its own, so that the long chains of its turns overlap.
        for at in range(0, count * TILE, LANES):
            weights = simd.load(block.weights, (begin - block.first) * TILE + at)
            weights = simd.where_less(simd.lane_numbers(), count * TILE - at, weights, 0)
            loss += _differentiate(simd.load(scratch, at), labels, weights, rate, scratch, at)
            output_slopes += simd.load(scratch, _SLOPES + at)
        _descend(x, inputs, begin, count, y, starts, stride, scratch, 0)
    simd.store(scratch, 0, simd.add_halves(output_slopes))
    for j in range(TILE):
        y.curvature[np.uint64(block.outputs[j])] += scratch[j]
    return loss


@inline
def update_row(
    x: Rows,
    inputs: np.ndarray,
    i: int,
    y: Rows,
    outputs: np.ndarray,
    used: int,
    labels: int,
    rate: float,
    stride: int,
    scratch: np.ndarray,
) -> Vector:
    """`update_block` for the one input `inputs[i]`, which fills a vector by meeting up to LANES outputs."""
    row, a, b = (
        inputs[i],
        simd.tile_starts(outputs, 0, stride),
        simd.tile_starts(outputs, LANES - TILE, stride),
    )
    two_tiles = _PAIRED and used > TILE
    scores = (
        _score_two(x.values, (row, row), y.values, a, b, stride)
        if two_tiles
        else score_row(x.values, row, y.values, a, stride)
    )
    loss = _differentiate(scores, simd.from_bits(labels), simd.from_bits((1 << used) - 1), rate, scratch, 0)
    _descend(x, inputs, i, 1, y, a, stride, scratch, 0)
    if two_tiles:
        _descend(x, inputs, i, 1, y, b, stride, scratch, TILE)
    for j in range(LANES):
        y.curvature[np.uint64(outputs[j])] += scratch[_SLOPES + j]
    return loss
