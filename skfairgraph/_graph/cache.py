"""Results that belong to one graph, and go when it goes."""

from collections.abc import Callable, Hashable
from dataclasses import is_dataclass
from threading import Lock
from typing import Any, TypeVar

from scipy import sparse

from .arrays import buffers

T = TypeVar("T")

MAX_ENTRIES, MAX_BYTES = 32, 2**30  # room for a search's edits and aggregations
_ABSENT: Any = object()


class Cache:
    """Keeps the most recently used results, and always the newest. It pickles as empty."""

    def __init__(self) -> None:
        self._entries: dict[Hashable, Any] = {}
        self._lock = Lock()

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Cache, ()

    def __contains__(self, key: Hashable) -> bool:
        return key in self._entries

    def get(self, key: Hashable, compute: Callable[[], T]) -> T:
        """The result for ``key``, which must hold everything that ``compute`` depends on."""
        value = self._entries.get(key, _ABSENT)
        is_new = value is _ABSENT
        if is_new:
            value = compute()  # outside the lock, since it may wait for one that a reader holds
        with self._lock:
            self._entries.pop(key, None)
            self._entries[key] = value
            if is_new:
                self._make_room()
        return value

    @property
    def nbytes(self) -> int:
        return count_bytes(list(self._entries.values()))

    def _make_room(self) -> None:
        entries = self._entries
        if len(entries) > MAX_ENTRIES:
            del entries[next(iter(entries))]
        sizes = {key: count_bytes(value) for key, value in entries.items()}
        total = sum(sizes.values())
        for key in list(sizes)[:-1]:
            # Small results stay: one may have taken a pass over a large graph, and together they
            # cannot exceed MAX_BYTES.
            if total > MAX_BYTES and sizes[key] > MAX_BYTES / MAX_ENTRIES:
                total -= sizes[key]
                del entries[key]


def count_bytes(value: Any) -> int:
    """The size of the dense and sparse arrays in a value, however they are nested."""
    if sparse.issparse(value):
        return count_bytes(buffers(value.tocsr()))
    if hasattr(value, "nbytes"):
        return value.nbytes
    if isinstance(value, dict) or is_dataclass(value):
        value = list((value if isinstance(value, dict) else vars(value)).values())
    return sum(map(count_bytes, value)) if isinstance(value, list | tuple) else 0
