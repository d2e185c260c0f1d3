"""Data frames of any library, and lists of Python values."""

from datetime import timedelta
from numbers import Number
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
import pyarrow as pa

from ..tables.table import MAX_EXACT, Column, Table, tidy

_DAY = pd.Timedelta(days=1)


def is_frame(value: Any) -> bool:
    return isinstance(nw.from_native(value, pass_through=True), nw.DataFrame | nw.LazyFrame)


def from_frame(frame: Any, source: str) -> Table:
    if not isinstance(frame, pd.DataFrame):
        arrow = nw.from_native(frame).lazy().collect().to_arrow()
        # As objects, so that long integers beside an empty cell stay exact.
        frame = arrow.to_pandas(integer_object_nulls=True, date_as_object=False)
    index = frame.index
    if any(name is not None and name not in frame.columns for name in index.names):
        frame = frame.reset_index()
    named = [(str(name).strip(), values) for name, values in frame.items()]
    if frame.index.names == [None] and not frame.index.equals(pd.RangeIndex(len(frame))):
        named.insert(0, ("", index.to_series()))  # as to_csv would write it
    rows = np.arange(len(frame))
    parts = [part for name, values in named for part in _split_vectors(name, values)]
    columns = [column_of(source, name, at, each, rows) for at, (name, each) in enumerate(parts, 1)]
    table = Table(source, columns, rows, has_nulls=True)
    return table.without_filler() if all(each.is_text for each in columns) else table


def _split_vectors(name: str, values: pd.Series) -> list[tuple[str, pd.Series]]:
    """A column whose cells are vectors of one length, such as embeddings, as several."""
    if values.dtype == object and len(values) and isinstance(values.iloc[0], list | np.ndarray):
        try:
            block = np.array(values.tolist(), dtype=float).reshape(len(values), -1)
        except (TypeError, ValueError):
            return [(name, values)]
        return [(f"{name}{place}", pd.Series(each)) for place, each in enumerate(block.T)]
    return [(name, values)]


def column_of(source: str, name: str, number: int, values: pd.Series, rows: np.ndarray) -> Column:
    """Numbers keep their type, also among text. A duration is in days, and all else is text."""
    if isinstance(values.dtype, pd.SparseDtype | pd.CategoricalDtype):
        values = values.astype(object)
    values = values / _DAY if values.dtype.kind == "m" else values
    typed = None
    if values.dtype.kind in "iuf":
        cells = pa.array(values, from_pandas=True)
    elif values.dtype != object or pd.api.types.infer_dtype(values) == "string":
        cells = tidy(pa.array(values.astype("string"), pa.string()))
    else:
        cells, typed = _mixed_cells(values.where(values.notna(), "").tolist())
    cells = cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
    return Column(source, name, number, cells, rows, typed)


def _mixed_cells(values: list[Any]) -> tuple[pa.Array, np.ndarray | None]:
    """Python objects as a column's ``cells`` and ``typed``: numbers if all are, and else text."""
    typed = np.array([_as_number(each) for each in values], dtype=float)
    is_number = ~np.isnan(typed)
    is_blank = np.array([isinstance(each, str) and not each for each in values], dtype=bool)
    if is_number.any() and (is_number | is_blank).all() and np.nanmax(abs(typed)) < MAX_EXACT:
        numbers = pa.array(typed, mask=is_blank)
        return numbers if (typed[is_number] % 1).any() else numbers.cast(pa.int64()), None
    texts = tidy(pa.array([cell_text(each) for each in values], pa.string()))
    return texts, typed if is_number.any() else None


def _as_number(value: Any) -> float:
    if isinstance(value, timedelta):
        return value / _DAY
    is_number = isinstance(value, Number) and not isinstance(value, bool | complex)
    return float(value) if is_number else np.nan


def cell_text(value: Any) -> str:
    """A sheet holds every number as a float, and shows 12.0 as 12."""
    is_whole = isinstance(value, float) and abs(value) < MAX_EXACT and value.is_integer()
    return str(int(value) if is_whole else value).strip()
