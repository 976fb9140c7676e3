"""Decision trees as plain arrays."""

import numpy as np

from xbearing.kernels.jit import jit

# Rows go down a tree together, a level at a time, so that none waits for another's memory.
_WALKS = 256


@jit
def mean_leaf(
    rows: np.ndarray,
    roots: np.ndarray,
    children: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
    value: np.ndarray,
) -> np.ndarray:
    """Return the mean, over the trees, of the value of the leaf that each row reaches."""
    total = np.zeros((len(rows), value.shape[1]))
    nodes, walking = np.empty((2, _WALKS), np.uint32)
    for first in range(0, len(rows), _WALKS):
        block, sums = rows[first : first + _WALKS], total[first:]
        for root in roots:
            for row in range(len(block)):
                nodes[row], walking[row] = root, row
            count = len(block) if children[root, 0] >= 0 else 0
            while count:
                left = 0
                for row in walking[:count]:
                    node = nodes[row]
                    side = block[row, np.uint32(feature[node])] > threshold[node]
                    node = np.uint32(children[node, np.uint32(side)])
                    nodes[row], walking[np.uint32(left)] = node, row
                    left += children[node, 0] >= 0
                count = left
            for row in range(len(block)):
                for column in range(value.shape[1]):
                    sums[row, column] += value[nodes[row], column]
    return total / len(roots)
