"""One sweep of FairEST (Eq. 12-15 of the paper), compiled."""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from ..._utils.compiled import compiled

_AHEAD = 4  # visits, which take about as long as a read from main memory


@compiled()
def sweep(
    indptr: np.ndarray,
    neighbours: np.ndarray,
    groups: np.ndarray,
    order: np.ndarray,
    shares: np.ndarray,
    slack: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """Visit the nodes in ``order``, and change ``groups`` to balance each one's neighbours.

    A random neighbour moves from the group that is most over its share to the one most under it,
    for as long as that helps. For two equal shares this is ⌊|Same − Diff| / 2⌋ flips out of the
    majority. ``slack[0, g]`` and ``slack[1, g]`` count the nodes that g may still lose and gain.
    """
    counts = np.zeros(len(shares), dtype=np.int64)
    pool = np.empty(np.diff(indptr).max(), dtype=neighbours.dtype)
    for visit, node in enumerate(order):
        if visit + 3 * _AHEAD < len(order):
            # Each read gives the address of the next, so they are asked for in three stages.
            _prefetch(indptr, order[visit + 3 * _AHEAD])
            later, soon = order[visit + 2 * _AHEAD], order[visit + _AHEAD]
            _prefetch(neighbours, indptr[later])
            _prefetch(neighbours, indptr[later + 1])
            for entry in range(indptr[soon], indptr[soon + 1]):
                _prefetch(groups, neighbours[entry])
        own = neighbours[indptr[node] : indptr[node + 1]]
        counts[:] = 0
        n_known = 0
        for other in own:
            if groups[other] >= 0:
                counts[groups[other]] += 1
                n_known += 1
        pooled, n_pooled = -1, 0
        while True:
            over, under = _extremes(counts, n_known, shares)
            excess = counts[over] - counts[under] - n_known * (shares[over] - shares[under])
            if excess <= 1 + 1e-9 or slack[0, over] < 1 or slack[1, under] < 1:
                break
            if pooled != over:  # collect the neighbours in that group, to draw from
                pooled, n_pooled = over, 0
                for other in own:
                    pool[n_pooled] = other
                    n_pooled += groups[other] == over
            pick = int(rng.random() * n_pooled)
            groups[pool[pick]] = under
            n_pooled -= 1
            pool[pick] = pool[n_pooled]
            counts[over] -= 1
            counts[under] += 1
            slack[0, over] -= 1
            slack[1, over] += 1
            slack[0, under] += 1
            slack[1, under] -= 1


def _write_prefetch(_: Any, array: Any, position: Any) -> Any:
    """Have the CPU load ``array[position]`` into its cache, without waiting for it.

    It changes no result, and a position out of range is harmless. On a large graph, a sweep would
    otherwise spend most of its time waiting for memory.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        start = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(start, [arguments[1]]), cgutils.voidptr_t)
        options = [cgutils.int32_t(each) for each in (0, 3, 1)]  # to read, keep close, as data
        kind = ir.FunctionType(ir.VoidType(), [each.type for each in (address, *options)])
        function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
        builder.call(function, [address, *options])

    return numba.void(array, numba.intp), generate


_prefetch: Any = intrinsic(_write_prefetch)


@numba.njit(inline="always")
def _extremes(counts: np.ndarray, total: int, shares: np.ndarray) -> tuple[int, int]:
    """The groups that are furthest over and under their shares."""
    over = under = 0
    for group in range(1, len(counts)):
        excess = counts[group] - total * shares[group]
        if excess > counts[over] - total * shares[over]:
            over = group
        if excess < counts[under] - total * shares[under]:
            under = group
    return over, under
