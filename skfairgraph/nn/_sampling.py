"""Which nodes go into an update: random parts of some rows, and samples from each group."""

import math

import numpy as np

MAX_KEPT_BATCHES = 32  # each holds its neighbourhood, so more are made anew at every turn
# The nodes on which one update measures the selection rates, and the true positive rates. They
# measure a rate to about two points, and successive updates average.
PARITY_ROWS, OPPORTUNITY_ROWS = 1024, 512
_MIN_ROWS_A_GROUP = 32  # however many groups share them


def split_rows(n_rows: int, size: int | None, rng: np.random.Generator) -> list[np.ndarray]:
    """The positions ``0 … n_rows - 1`` in random parts of at most ``size``."""
    if size is None or n_rows <= size:
        return [np.arange(n_rows)]
    return np.array_split(rng.permutation(n_rows), math.ceil(n_rows / size))


def stratified_samples(
    budgets: list[tuple[list[np.ndarray], int]], rng: np.random.Generator
) -> tuple[list[np.ndarray], np.ndarray]:
    """Samples that between them cover the strata, and the stratum of each place in a sample.

    Each of the ``budgets`` has the rows of some strata, and the number of places that they share.
    """
    strata, quotas = [], []
    for sharing, budget in budgets:
        for rows in sharing:
            strata.append(rng.permutation(rows))
            quotas.append(min(len(rows), max(budget // len(sharing), _MIN_ROWS_A_GROUP)))
    pairs = [(rows, quota) for rows, quota in zip(strata, quotas, strict=True) if quota]
    n_samples = min(MAX_KEPT_BATCHES, max(math.ceil(len(rows) / quota) for rows, quota in pairs))
    samples = np.hstack([np.resize(rows, (n_samples, quota)) for rows, quota in pairs])
    return list(samples), np.repeat(np.arange(len(strata)), quotas)
