"""Features from the links alone, for a table that has no column to learn from.

Each node starts with random signs that follow from its id, and averages them with its neighbours'
again and again. Nodes of one community end up alike, as in FastRP (Chen et al. 2019). Nothing is
stored, and the values hardly change when the network grows.
"""

from hashlib import blake2b
from typing import Any

import numpy as np

from ..._graph.data import Links
from ..._graph.operators import operator_rows

_WIDTH = 32  # enough to tell some dozens of communities apart
_DEPTHS = (4, 16)  # the steps after which small communities show, and large ones
_OWN_SHARE = 0.25  # without it, the values of two linked nodes would swap for ever

POSITION_NAMES = (
    "log of the number of links",
    *(f"position {number + 1}" for number in range(_WIDTH * len(_DEPTHS))),
)


def positions_in_network(A: Any, ids: np.ndarray) -> np.ndarray:
    """A row for each node, with the columns ``POSITION_NAMES``. A needs at least one link."""
    A = A.maximum(A.T).astype(np.float64)
    n_links = np.diff(A.indptr)
    mean = operator_rows(Links(A, directed=False), "mean", np.arange(len(ids)))
    digests = b"".join(
        blake2b(str(each).encode(), digest_size=_WIDTH // 8).digest() for each in ids
    )
    signs = 2.0 * np.unpackbits(np.frombuffer(digests, np.uint8)).reshape(-1, _WIDTH) - 1
    values, blocks = signs * (n_links > 0)[:, None], [np.log1p(n_links)[:, None]]
    for step in range(1, max(_DEPTHS) + 1):
        values = _OWN_SHARE * values + (1 - _OWN_SHARE) * (mean @ values)
        if step in _DEPTHS:
            # The median, because small components keep their extreme values.
            linked = values[n_links > 0]
            centred = (values - np.median(linked, axis=0)) * (n_links > 0)[:, None]
            lengths = np.linalg.norm(centred, axis=1, keepdims=True)
            blocks.append(centred / np.maximum(lengths, 1e-9))
    return np.hstack(blocks)
