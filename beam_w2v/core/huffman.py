"""The Huffman tree of hierarchical softmax."""

from typing import NamedTuple

import numpy as np

from beam_w2v.core.jit import kernel


class HuffmanTree(NamedTuple):
    """Each link is `2 * parent + bit`, or -1 at the root. Links put no limit on a code's length."""

    word_links: np.ndarray
    node_links: np.ndarray

    def path(self, word: int) -> tuple[list[int], str]:
        """The inner nodes from the root down to `word`, and its code."""
        links = []
        link = int(self.word_links[word])
        while link >= 0:
            links.append(link)
            link = int(self.node_links[link >> 1])
        return [link >> 1 for link in links[::-1]], "".join(str(link & 1) for link in links[::-1])


def build_tree(counts: np.ndarray) -> HuffmanTree:
    """The optimal tree for `counts` in any order. Inner nodes are numbered as made, so the root is last."""
    tree = HuffmanTree(np.full(len(counts), -1, np.int32), np.full(len(counts) - 1, -1, np.int32))
    rarest_first = np.argsort(-counts, kind="stable")[::-1].copy()
    _join_rarest(counts.astype(np.int64), rarest_first, np.zeros(len(counts) - 1, np.int64), *tree)
    return tree


@kernel
def _join_rarest(
    counts: np.ndarray, order: np.ndarray, weights: np.ndarray, word_links: np.ndarray, node_links: np.ndarray
) -> None:
    leaf = inner = 0
    for node in range(len(weights)):
        for bit in range(2):
            if leaf < len(order) and (inner == node or counts[order[leaf]] < weights[inner]):
                weights[node] += counts[order[leaf]]
                word_links[order[leaf]] = 2 * node + bit
                leaf += 1
            else:
                weights[node] += weights[inner]
                node_links[inner] = 2 * node + bit
                inner += 1
