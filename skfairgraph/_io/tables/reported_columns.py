"""The columns that are reported on, each of which may be several columns of X.

This is not in ``inspection``, which loads torch, because a report on bare predictions needs it too.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..._graph import Graph
from .encoder import ColumnEncoder


def read_columns(columns: Any, graph: Graph, reserved: list[str]) -> tuple[list[str], np.ndarray]:
    """Their names, and for each column of X the position of its name."""
    given = graph.feature_names
    features = [f"x{at}" for at in range(graph.shape[1])] if given is None else given.tolist()
    if isinstance(columns, ColumnEncoder):
        owners = dict(zip(columns.feature_names(), columns.feature_sources(), strict=True))
    elif columns is None or isinstance(columns, Mapping):
        pairs = [
            (str(part), str(name))
            for name, parts in (columns or {}).items()
            for part in ([parts] if isinstance(parts, str) else parts)
        ]
        owners = dict(pairs)
        if len(owners) < len(pairs) or set(owners.values()) & (set(features) - set(owners)):
            raise ValueError("columns gives a column two names, or takes another column's name.")
    else:
        raise ValueError(
            f"columns must be a dict from a name to columns of X, or the encoder that read_graph "
            f"returned. Got {columns!r:.80}."
        )
    if absent := sorted(set(owners) - set(features)):
        raise ValueError(f"columns names {absent[0]!r}, which is not a column of the graph's X.")
    places: dict[str, int] = {}
    owner_of = [places.setdefault(owners.get(each, each), len(places)) for each in features]
    return [f"{name} (column)" if name in reserved else name for name in places], np.array(owner_of)
