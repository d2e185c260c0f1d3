"""The keys by which scikit-learn and users select nodes or pairs."""

from typing import Any

import numpy as np

from .arrays import from_foreign


def selects_rows_only(key: tuple[Any, ...]) -> bool:
    """Whether this is ``[rows, :]`` or ``[rows, ...]``, as scikit-learn writes it."""
    if len(key) != 2:
        return False
    return key[1] is Ellipsis or (isinstance(key[1], slice) and key[1] == slice(None))


def select_rows(
    key: Any, rows: np.ndarray | None, length: int, owner: str, item: str
) -> np.ndarray:
    """What a key selects of a view's ``rows``, where None stands for all ``length`` of them."""

    def everything() -> np.ndarray:
        return np.arange(length) if rows is None else rows

    key = key[0] if isinstance(key, tuple) else key
    if key is Ellipsis or isinstance(key, slice):
        return everything()[key].copy()
    key = np.atleast_1d(from_foreign(key))
    if key.ndim != 1 or (key.size and key.dtype.kind not in "biu"):
        raise IndexError(
            f"{owner} is indexed by positions, a mask or a slice, not by an array of "
            f"{key.dtype} with the shape {key.shape}."
        )
    if key.dtype == bool:
        return everything()[key]
    key = key.astype(np.intp)
    outside = (key < -length) | (key >= length)
    if outside.any():
        raise IndexError(
            f"{item.capitalize()} {key[outside][0]} is out of range for {length} {item}s."
        )
    return key % length if rows is None else rows[key]
