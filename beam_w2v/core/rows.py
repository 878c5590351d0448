"""Kernels that mark, fill, copy and compare whole rows."""

import math

import numpy as np

from beam_w2v.core.hashing import random_bits
from beam_w2v.core.huffman import HuffmanTree
from beam_w2v.core.jit import kernel


@kernel
def mark(flags: np.ndarray, rows: np.ndarray) -> None:
    for at in range(len(rows)):
        flags[np.uint64(rows[at])] = True


@kernel
def mark_paths(flags: np.ndarray, words: np.ndarray, tree: HuffmanTree) -> None:
    """Flag each inner node above a flagged word."""
    for word in range(len(words)):
        link = tree.word_links[word] if words[word] else -1
        while link >= 0 and not flags[link >> 1]:
            flags[link >> 1] = True
            link = tree.node_links[link >> 1]


@kernel
def fill_random(target: np.ndarray, rows: np.ndarray, size: int, seed: np.uint64) -> None:
    """Uniform start values that follow from the row's number, so that any worker can make them.

    Growing out of a tiny start takes many steps in sequence, which replicas cannot share. So the commonest
    words, which soon forget their start, get a larger one. Rare words keep theirs, so it falls to ±1/size.
    """
    for i in range(len(rows)):
        reach = max(1 / size, 0.8 / math.sqrt(size * max(1, rows[i] / 2000)))
        scale = np.float32(reach / 2**31)
        for column in range(size):
            target[i, column] = np.float32(np.int32(random_bits(seed, rows[i] * size + column))) * scale
        for column in range(size, target.shape[1]):
            target[i, column] = 0


@kernel
def copy_rows(target: np.ndarray, source: np.ndarray, rows: np.ndarray) -> None:
    """`target[:] = source[rows]`, padded with zeros."""
    for i in range(len(rows)):
        row = np.uint64(rows[i])
        for column in range(source.shape[1]):
            target[i, column] = source[row, column]
        for column in range(source.shape[1], target.shape[1]):
            target[i, np.uint64(column)] = 0


@kernel
def subtract_rows(halves: np.ndarray, trained: np.ndarray, source: np.ndarray, rows: np.ndarray) -> None:
    """`halves[:] = trained - source[rows]`, rounded to the upper 16 bits of each float32 (bfloat16)."""
    for i in range(len(rows)):
        row = np.uint64(rows[i])
        for column in range(halves.shape[1]):
            bits = np.float32(trained[i, column] - source[row, column]).view(np.uint32)
            halves[i, column] = np.uint32(bits + np.uint32(0x8000)) >> np.uint32(16)
