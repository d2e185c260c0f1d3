"""How far the top of a ranking is from given shares of the groups."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import xlogy

from .._graph.categories import read_categories
from .._utils.params import NONE, check_values, integer, real

_ROUNDING = 0.02  # shares that were written down may miss a sum of 1 by this much


def ndkl(ranked_groups: Any, shares: Any = None, *, k: int | None = None) -> float:
    """The normalised discounted KL divergence of a ranking's prefixes from given shares.

    It is the mean over the prefixes of KL(the prefix's shares ‖ ``shares``), in which that of
    length i has the weight 1 / log2(i + 1). Lower is better. Zero is out of reach, because short
    prefixes cannot match the shares.

    Parameters
    ----------
    ranked_groups : array-like of shape (n_items,)
        The group of each item, from the first to the last, such as ``P.s[model.rank(P)]``. Items
        of unknown group are passed over.
    shares : dict or pandas.Series, default=None
        The share that each group should have. By default, that which it has among all the items.
    k : int, default=None
        The longest prefix. By default, the whole ranking.

    Returns
    -------
    float
        Infinite if a prefix has a group whose share is zero.

    Examples
    --------
    >>> from skfairgraph.metrics import ndkl
    >>> round(ndkl(list("aabb")), 2), round(ndkl(list("abab")), 2)
    (0.45, 0.28)
    """
    check_values("ndkl", {"k": integer(1) | NONE}, {"k": k})
    groups = read_categories(ranked_groups, "ranked_groups")
    codes = groups.codes[groups.known]
    if not len(codes):
        raise ValueError("ranked_groups has no item of known group.")
    if shares is None:
        targets = groups.sizes / len(codes)
    else:
        by_name = read_shares(shares)
        if others := [each for each in groups.names.tolist() if each not in by_name]:
            raise ValueError(
                f"ranked_groups has {others[0]!r}, and shares has only {list(by_name)}."
            )
        targets = np.array([by_name[each] for each in groups.names.tolist()])
    codes = codes[:k]
    lengths = np.arange(1, len(codes) + 1)
    steps = divergence_steps(count_earlier(codes), targets[codes])
    divergences = np.maximum(steps.cumsum() / lengths - np.log(lengths), 0)
    return float(np.average(divergences, weights=1 / np.log2(lengths + 1)))


def read_shares(shares: Any) -> dict[Any, float]:
    """The share of each group by its name, with a sum of exactly 1."""
    if not isinstance(shares, Mapping | pd.Series):
        raise ValueError(
            "shares must give each group's share by its name, such as "
            f"{{'within': 0.7, 'between': 0.3}}. Got {shares!r:.80}."
        )
    shares = dict(shares.items())
    if not all(map(real(0, 1).accepts, shares.values())) or (
        abs(sum(shares.values()) - 1) > _ROUNDING
    ):
        raise ValueError(f"shares must be between 0 and 1, and add up to 1. Got {shares!r:.200}.")
    total = sum(shares.values())
    return {name: float(share / total) for name, share in shares.items()}


def divergence_steps(n_earlier: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """What an item adds to Σ n log(n / share) over the groups, after so many of its own group.

    For a prefix of i items that sum is i × (KL + log i). The steps of a group only grow.
    """
    with np.errstate(divide="ignore"):
        return xlogy(n_earlier + 1, n_earlier + 1) - xlogy(n_earlier, n_earlier) - np.log(shares)


def count_earlier(codes: np.ndarray) -> np.ndarray:
    """For each item, how many before it have its code."""
    return pd.Series(codes).groupby(codes).cumcount().to_numpy()
