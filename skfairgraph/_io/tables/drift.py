"""How a first table's columns were distributed, and which of a later one's are far from that."""

from typing import Any

import numpy as np
from scipy.special import chdtrc, rel_entr

from ..._utils.seeds import private_generator
from ..._utils.text import listed, quoted
from .encoder import ColumnEncoder

Profile = dict[str, Any]

_MOST_ROWS = 2000  # a sample of this size measures a share to a point or two
_MOST_COLUMNS = 1000  # each adds to the time that a model file takes to open
_QUANTILES = np.array([0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98])
_MOST_LEVELS = 20  # the others are counted together
_FEWEST_BEYOND = 5  # rows on either side of a cut, so that it says nothing of one person
# A column is far off at this population stability index, as after a shift of two thirds of a
# standard deviation, if chance would do that to any column in under one batch of a thousand.
_FAR, _UNLIKELY = 0.45, 0.001
_LEAST_SHARE = 0.002  # an empty range counts as this, or its logarithm would be infinite
_OUTER = 3  # two more cuts lie this many times the others' span beyond them, for wild values
_CLEAR_SHIFT = 0.25  # where over this share of the rows has crossed a cut, the median is named


def profile_columns(recipe: ColumnEncoder, values: list[np.ndarray]) -> dict[str, Profile]:
    """For each column, the ``cuts`` between its ranges or its commonest ``levels``, and counts."""
    rows = private_generator().permutation(len(values[0]) if values else 0)[:_MOST_ROWS]
    profiles = {}
    for described, each in zip(recipe.columns[:_MOST_COLUMNS], values, strict=False):
        given = _given(each[rows])
        if len(given) < 2 * _FEWEST_BEYOND:
            continue
        profile: Profile
        if "levels" in described:
            counts = np.bincount(given.astype(int))
            profile = {"levels": np.argsort(-counts, kind="stable")[:_MOST_LEVELS].tolist()}
        else:
            given.sort()
            places = (_QUANTILES * len(given)).astype(int)
            places = places.clip(_FEWEST_BEYOND, len(given) - _FEWEST_BEYOND)
            cuts = (given[places - 1] / 2 + given[places] / 2).tolist()
            reach = _OUTER * (cuts[-1] - cuts[0])
            profile = {"cuts": sorted({cuts[0] - reach, *cuts, cuts[-1] + reach})}
        profiles[described["name"]] = {**profile, "counts": _count(given, profile).tolist()}
    return profiles


def drifted_columns(
    recipe: ColumnEncoder, values: list[np.ndarray], cluster_sizes: np.ndarray
) -> dict[str, str]:
    """By name, how each column that is far from its profile has changed."""
    # One customer's rows may say no more than one row, which makes chance this much larger.
    design_effect, changes = np.average(cluster_sizes, weights=cluster_sizes), {}
    for described, each in zip(recipe.columns, values, strict=True):
        profile, given = recipe.profiles.get(described["name"]), _given(each)
        if profile is None or not len(given):
            continue
        counts = np.array([profile["counts"], _count(given, profile)])
        before, now = counts / counts.sum(axis=1, keepdims=True)
        expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
        degrees_of_freedom = max(np.count_nonzero(counts.sum(axis=0)) - 1, 1)
        statistic = 2 * rel_entr(counts, expected).sum() / design_effect  # of the G-test
        p_value = chdtrc(degrees_of_freedom, statistic)
        log_ratios = np.log(now.clip(_LEAST_SHARE) / before.clip(_LEAST_SHARE))
        stability_index = (now - before) @ log_ratios
        if stability_index > _FAR and p_value < _UNLIKELY / len(recipe.profiles):
            changes[described["name"]] = _describe(described, profile, given, before, now)
    return changes


def describe_drift(source: str, changes: dict[str, str]) -> str:
    columns = listed([f"{quoted(name)} ({change})" for name, change in changes.items()], 6)
    return (
        f"{source} has drifted far from the first table, in {columns}. Check their units "
        "and meaning. If those are right, the model's accuracy and its verdict need not hold."
    )


def _given(values: np.ndarray) -> np.ndarray:
    return values[~np.isnan(values)]


def _count(values: np.ndarray, profile: Profile) -> np.ndarray:
    if "levels" in profile:
        counts = (values == np.array(profile["levels"])[:, None]).sum(axis=1)
        return np.append(counts, len(values) - counts.sum())
    # A value at a cut has a range of its own, since it is one that many rows share.
    cuts = np.array(profile["cuts"])
    ranges = cuts.searchsorted(values) + cuts.searchsorted(values, side="right")
    return np.bincount(ranges, minlength=2 * len(cuts) + 1)


def _describe(
    described: dict[str, Any],
    profile: Profile,
    given: np.ndarray,
    before: np.ndarray,
    now: np.ndarray,
) -> str:
    """The largest change between the shares ``before`` and ``now``, in words."""
    if "levels" in profile:
        at = np.argmax(np.abs(now - before)[:-1])
        names = [*map(quoted, described["levels"]), "rare"]
        return f"{now[at]:.0%} are {names[profile['levels'][at]]}, was {before[at]:.0%}"
    changes = np.abs(np.cumsum(now - before))[:-1].round(3)
    at = len(changes) - 1 - np.argmax(changes[::-1])  # the last of the largest
    is_higher = now[: at + 1].sum() < before[: at + 1].sum()
    if described.get("is_date"):
        return "later dates" if is_higher else "earlier dates"
    median, old_median = np.median(given), described["fill"]
    median_agrees = median > old_median if is_higher else median < old_median
    if changes[at] > _CLEAR_SHIFT and median_agrees:
        return f"the median is {median:,.6g}, was {old_median:,.6g}"
    # The ranges alternate: below a cut, and at it.
    cut, side = profile["cuts"][at // 2], "over" if at % 2 else "at least"
    return f"{now[at + 1 :].sum():.0%} are {side} {cut:,.6g}, was {before[at + 1 :].sum():.0%}"
