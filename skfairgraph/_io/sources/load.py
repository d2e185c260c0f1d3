"""Open a file, or take an object, by what it is."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.io
from scipy import sparse

from ..tables.table import Table
from . import networks
from .frames import from_frame, is_frame
from .networks import Network
from .text import Text
from .unpack import unpack
from .workbook import Workbook

USUAL_ENCODING = "windows-1252"  # of a file that is not Unicode: what Excel saves in the West

_FORMATS = {
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], "Excel"),
    **dict.fromkeys([".parquet", ".pq"], "Parquet"),
    **dict.fromkeys([".feather", ".arrow", ".ipc"], "Feather"),
    **dict.fromkeys([".json", ".jsonl", ".ndjson", ".cyjs"], "JSON"),
    **dict.fromkeys([".npz", ".npy"], "NumPy"),
    ".mat": "MATLAB",
    ".mtx": "Matrix Market",
    ".graphml": "GraphML or GEXF",
    ".gexf": "GraphML or GEXF",
    ".gml": "GML",
}
# How formats begin, for files that are named otherwise.
_SIGNATURES = {
    "Matrix Market": rb"%+MatrixMarket",
    "GraphML or GEXF": rb"(?s)<.*<(graphml|gexf)\b",
    "GML": rb'(\w+ "[^\n]*\s+)*graph\s+\[',
    "Pajek": rb"(?i)(%[^\n]*\s+)*\*(vertices|network)\b",
    "GDF": rb"nodedef>",
    "Neo4j's export": rb'"?_id"?,[^\n]*\b_start\b',
    "JSON": rb'\[?\s*\{\s*"',
}
_TEXT_READERS = {
    "GML": networks.read_gml,
    "Pajek": networks.read_pajek,
    "GDF": networks.read_gdf,
    "Neo4j's export": networks.read_neo4j,
    "JSON": networks.read_json,
}
_PICKLES = {".pkl", ".pickle", ".gpickle"}
# These are refused by name, or they would be tried as delimited text.
_OTHER_FORMATS = {
    *(".dot", ".gv", ".dl", ".lgl", ".tlp", ".vna", ".gephi"),  # of graphs
    *(".dta", ".sav", ".sas7bdat", ".rds"),  # of statistics packages
}


@dataclass(frozen=True)
class Matrix:
    """An adjacency matrix without names for its rows."""

    source: str
    entries: Any  # a COO array


Loaded = Table | Text | Workbook | Network | Matrix


@dataclass(frozen=True)
class OpenOptions:
    """How to open a file."""

    encoding: str | None = None
    usual_encoding: str = USUAL_ENCODING
    sheet: str | None = None
    sheet_argument: str = "sheet"  # the name by which messages ask for a sheet


def load(source: Any, what: str, options: OpenOptions) -> Loaded:
    """Open a file or wrap an object. Messages call it ``what``, such as "nodes" or "edges"."""
    if isinstance(source, str | os.PathLike):
        return _load_file(Path(source).expanduser(), options)
    nx = sys.modules.get("networkx")  # whoever holds a graph has imported networkx already
    if nx is not None and isinstance(source, nx.Graph):
        return networks.from_networkx(source, "the graph")
    if sparse.issparse(source) or isinstance(source, np.ndarray):
        return _from_array(source, f"the {what} array")
    if is_frame(source):
        return from_frame(source, f"the {what} table")
    raise TypeError(
        f"{what} must be a path, a data frame, a NetworkX graph or a matrix, not a "
        f"{type(source).__name__}."
    )


def _load_file(path: Path, options: OpenOptions) -> Loaded:
    source, (content, suffix) = str(path), unpack(path)
    advice = "Save it as CSV, Parquet or GraphML."
    if suffix in _PICKLES:
        raise ValueError(f"{path} is a pickle, which can run code when it is read. {advice}")
    if suffix in _OTHER_FORMATS:
        raise ValueError(f"{path} is a format that is not read. {advice}")
    head = content[:4096].removeprefix(b"\xef\xbb\xbf").lstrip()
    kind = _FORMATS.get(suffix) or next(
        (name for name, signature in _SIGNATURES.items() if re.match(signature, head)), None
    )
    if kind is not None and kind not in _TEXT_READERS:
        with _reading_as(source, kind):
            return _load_binary(source, content, kind, options)
    text = Text.decode(source, content, options.encoding, options.usual_encoding)
    if kind is None:
        return replace(text, suffix=suffix)
    with _reading_as(source, kind):
        return _TEXT_READERS[kind](text)


@contextmanager
def _reading_as(source: str, kind: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # other libraries' parsers can fail in any way
        raise ValueError(f"{source} cannot be read as {kind}: {error}") from error


def _load_binary(source: str, content: bytes, kind: str, options: OpenOptions) -> Loaded:
    file = BytesIO(content)
    match kind:
        case "Excel":
            return Workbook(source, content, options.sheet, options.sheet_argument)
        case "Parquet":
            return from_frame(pd.read_parquet(file), source)
        case "Feather":
            return from_frame(pd.read_feather(file), source)
        case "GraphML or GEXF":
            return networks.read_xml(source, content)
        case "Matrix Market":
            return Matrix(source, sparse.coo_array(scipy.io.mmread(file)))
        case "NumPy":
            return _load_numpy(source, content)
        case _:
            return _load_matlab(source, content)


def _load_numpy(source: str, content: bytes) -> Matrix | Table:
    if not content.startswith(b"PK"):  # .npz is a zip archive
        return _from_array(np.load(BytesIO(content)), source)
    if "format" not in np.load(BytesIO(content)):
        raise ValueError("it is no sparse matrix of SciPy's. Save one array as .npy.")
    return _from_array(sparse.load_npz(BytesIO(content)), source)


def _load_matlab(source: str, content: bytes) -> Matrix:
    square = {
        name: each
        for name, each in scipy.io.loadmat(BytesIO(content)).items()
        if np.ndim(each) == 2 and each.shape[0] == each.shape[1] > 1
    }
    if len(square) != 1:
        raise ValueError(f"it needs one square matrix, and has {list(square)}.")
    return Matrix(source, sparse.coo_array(*square.values()))


def _from_array(array: Any, source: str) -> Matrix | Table:
    """A dense array is read like a file without a header; a (2, E) edge index is turned first."""
    if sparse.issparse(array):
        return Matrix(source, sparse.coo_array(array))
    if array.ndim != 2:
        raise ValueError(f"{source} has the shape {array.shape}, and needs rows and columns.")
    array = array.T if array.shape[0] == 2 < array.shape[1] else array
    return from_frame(pd.DataFrame(array, columns=[""] * array.shape[1]), source)
