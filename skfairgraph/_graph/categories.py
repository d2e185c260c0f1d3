"""Groups, and any other categories, as integer codes."""

from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from .arrays import from_foreign, plain_value

UNKNOWN = -1  # as an index it picks the last entry, so look-up tables keep the unknown's there
_UNLISTED = -2
MAX_GROUPS = 500  # the intervals compare every pair of groups
MAX_NUMERIC_GROUPS = 20  # more distinct numbers than this are a measurement, such as an age


@dataclass(frozen=True, eq=False)
class Categories:
    """One category a node: ``names[codes[i]]``, or none where the code is ``UNKNOWN``."""

    codes: np.ndarray
    names: np.ndarray
    title: Any = None  # the name of the column that groups came from
    attributes: tuple["Categories", ...] = ()  # the columns that they are intersections of

    def __getitem__(self, rows: Any) -> "Categories":
        attributes = tuple(each[rows] for each in self.attributes)
        return Categories(self.codes[rows], self.names, self.title, attributes)

    def known_only_at(self, rows: np.ndarray) -> "Categories":
        """A copy in which all other nodes are unknown, in each of the attributes too."""
        codes = np.full(len(self.codes), UNKNOWN)
        codes[rows] = self.codes[rows]
        attributes = tuple(each.known_only_at(rows) for each in self.attributes)
        return Categories(codes, self.names, self.title, attributes)

    @property
    def known(self) -> np.ndarray:
        return self.codes != UNKNOWN

    @property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.codes + 1, minlength=len(self.names) + 1)[1:]

    def values(self) -> np.ndarray:
        """The names, with NaN for an unknown number and None for anything else unknown."""
        if self.known.all():
            return self.names[self.codes]
        if self.names.dtype.kind in "iuf":
            return np.append(self.names, np.nan)[self.codes]
        return np.append(self.names.astype(object), [None])[self.codes]

    def codes_in(self, names: np.ndarray, owner: str) -> np.ndarray:
        """The codes in terms of other ``names``, which must include all that occur."""
        positions = {name: code for code, name in enumerate(names.tolist())}
        recoded = [positions.get(name, _UNLISTED) for name in self.names.tolist()]
        codes = np.array([*recoded, UNKNOWN])[self.codes]
        if (is_unlisted := codes == _UNLISTED).any():
            unlisted = plain_value(self.names[self.codes[is_unlisted.argmax()]])
            raise ValueError(f"{owner} has {unlisted!r}, which is not one of {names.tolist()}.")
        return codes


def read_categories(values: Any, name: str) -> Categories:
    """Code one column of values in sorted order. NaN, None and ``pd.NA`` are unknown."""
    values = as_array(values)
    if values.ndim != 1:
        raise ValueError(f"{name} must have one value a node, but its shape is {values.shape}.")
    codes, names = pd.factorize(values)
    names = np.asarray(names)
    if names.dtype == object and len(names):
        is_text = [isinstance(each, str) for each in names]
        if any(is_text) and not all(is_text):
            raise ValueError(
                f"{name} mixes text with other values, such as {names[is_text.index(True)]!r} "
                f"and {names[is_text.index(False)]!r}. Use one type, and None where unknown."
            )
        names = pd.Series(names, dtype=object).infer_objects().to_numpy()
    order = np.argsort(names)
    return Categories(np.append(np.argsort(order), UNKNOWN)[codes], names[order])


def as_array(values: Any) -> np.ndarray:
    values = from_foreign(values)
    if isinstance(values, list | tuple):
        return np.array(values, dtype=object)  # NumPy would turn a NaN beside text into "nan"
    return values.toarray() if sparse.issparse(values) else np.asarray(values)


def read_groups(s: Any, name: str = "s") -> Categories:
    """Code a sensitive attribute. Several columns mean their intersections."""
    s = from_foreign(s)
    if isinstance(s, pd.DataFrame):
        columns = [s.iloc[:, position] for position in range(s.shape[1])]
    elif isinstance(s, pd.Series | pd.Categorical):
        columns = [s]
    else:
        s = as_array(s)
        columns = list(s.T) if s.ndim == 2 else [s]
    if not columns:
        raise ValueError(f"{name} has no columns. It needs one value a node.")
    titles = [getattr(each, "name", None) for each in columns]
    if len(set(titles)) < len(titles):
        titles = list(range(len(titles)))
    attributes = [
        replace(_read_group_column(column, name), title=title)
        for column, title in zip(columns, titles, strict=True)
    ]
    return intersect(attributes, name)


def intersect(attributes: list[Categories], name: str) -> Categories:
    """The groups that one or more sensitive attributes make together."""
    groups = reduce(_intersect, attributes)
    if len(attributes) > 1:
        title = " and ".join(str(each.title) for each in attributes)
        groups = replace(groups, title=title, attributes=tuple(attributes))
    if len(groups.names) > MAX_GROUPS:
        raise ValueError(
            f"{name} has {len(groups.names):,} groups, and the limit is {MAX_GROUPS}. "
            "Merge them into fewer, larger groups."
        )
    return groups


def _read_group_column(column: Any, name: str) -> Categories:
    groups = read_categories(column, name)
    names = groups.names
    if names.dtype.kind in "iuf" and not isinstance(column.dtype, pd.CategoricalDtype):
        mostly_distinct = len(names) > max(2, groups.known.sum() / 2)
        if len(names) > MAX_NUMERIC_GROUPS or (mostly_distinct and has_fractions(names)):
            raise ValueError(
                f"{name} looks continuous: it has {len(names):,} distinct numbers. Bin it into "
                "groups, for example with pandas.cut; if each number is a group, pass it as text "
                "or as a pandas.Categorical."
            )
        if has_ambiguous_minus_one(names):
            raise ValueError(
                f"{name} has -1 beside {names[1]:g} and {names[2]:g}, which is ambiguous. If -1 "
                "means unknown, use NaN or an empty cell: np.where(s == -1, np.nan, s). If it is "
                "a group, pass the groups as text, or as categorical: pandas.Categorical(s)."
            )
    return groups


def has_ambiguous_minus_one(names: np.ndarray) -> bool:
    """Whether sorted categories begin with a -1 that may mean "unknown". Two alone may be ±1."""
    return names.dtype.kind in "if" and len(names) > 2 and names[0] == -1


def has_fractions(numbers: np.ndarray) -> bool:
    return not (np.isfinite(numbers) & (numbers == np.floor(numbers))).all()


def _intersect(first: Categories, second: Categories) -> Categories:
    known, width = first.known & second.known, len(second.names)
    codes = np.full(len(known), UNKNOWN)
    codes[known], pairs = pd.factorize((first.codes * width + second.codes)[known], sort=True)
    names = [f"{first.names[pair // width]} & {second.names[pair % width]}" for pair in pairs]
    return Categories(codes, np.array(names, dtype=object))
