"""The text files that are no tables: adjacency lists, and networkx's lists with attributes."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..sources.networks import Network, from_networkx
from ..sources.start import Rows
from ..sources.text import Text
from ..tables.table import Column, Table, as_mask, tidy
from .node_ids import NodeIds

_ATTRIBUTES = re.compile(r"([ \t,;|]) ?\{('.*)?\}\s*$")  # and the delimiter before them
_FIRST_LINE = re.compile(r"\S[^\n]*")
_USUAL_WIDTHS = {2, 3, 4}  # of an edge list whose weights and times are optional
_ID_SHARE = 0.9  # of the cells in lists of neighbours; a few unknown ones are errors to report
_SAMPLE = 1000  # the lines in which the attributes' names are looked for


def is_by_networkx(text: Text) -> bool:
    """networkx starts its adjacency lists, and no edge list, with the time of writing."""
    return "\n# GMT " in text.comments or text.suffix == ".adjlist"


def looks_like_neighbours(rows: Rows, nodes: NodeIds) -> bool:
    """Whether rows without a header hold only ids, and vary in length more than edges would."""
    cells = [[cell for cell in row if cell] for row in rows if any(row)]
    if any(not row[0] for row in rows if any(row)):  # the corner of a matrix
        return False
    widths = set(map(len, cells))
    if len(widths) < 2 or max(widths) < 3 or (widths <= _USUAL_WIDTHS and not nodes.are_text):
        return False
    named = [cell for row in cells for cell in row]
    has_fractions = any(re.fullmatch(r"\d*\.\d*[1-9]\d*", each) for each in named)
    return not has_fractions and nodes.has(named).mean() > _ID_SHARE


def read_neighbours(
    source: str, rows: Iterable[tuple[int, Sequence[str]]]
) -> tuple[Column, Column, np.ndarray]:
    """From numbered rows: each row's node, all their neighbours, and how many each has."""
    numbers, heads, counts, neighbours = [], [], [], []
    for number, row in rows:
        if cells := [cell for cell in row if cell]:
            numbers.append(number)
            heads.append(cells[0])
            counts.append(len(cells) - 1)
            neighbours += cells[1:]
    return (
        Column(source, "", 1, pa.array(heads, pa.string()), np.array(numbers)),
        Column(
            source, "neighbours", 2, pa.array(neighbours, pa.string()), np.repeat(numbers, counts)
        ),
        np.array(counts, dtype=int),
    )


def read_multiline(text: Text) -> Network:
    import networkx as nx

    # NumPy's numbers are written as np.float64(0.5), which networkx cannot read back.
    lines = re.sub(r"np\.\w+\(([^()]*)\)", r"\1", text.text).split("\n")
    try:
        graph = nx.parse_multiline_adjlist(filter(None, lines), create_using=nx.MultiDiGraph)
    except (TypeError, SyntaxError, ValueError) as error:
        raise ValueError(f"{text.source} cannot be read as an adjacency list: {error}") from error
    return replace(from_networkx(graph, text.source), directed=None)


def has_attributes(text: Text) -> bool:
    first = _FIRST_LINE.search(text.text)
    return first is not None and _ATTRIBUTES.search(first[0]) is not None


def read_with_attributes(text: Text) -> Table:
    """Lines such as ``a b {'weight': 2}``, read in Arrow for speed."""
    whole = pa.array([text.text], pa.large_string())
    lines = pc.split_pattern(whole, "\n").values.cast(pa.string())
    every = Column(text.source, "", 1, tidy(lines), np.arange(len(lines)) + 1)
    every = every.take(np.flatnonzero(every.is_filled))
    mark = next(_ATTRIBUTES.finditer(every.cells[0].as_py()))[1]
    ends = "".join(f"(?P<{name}>[^{mark}]+)[{mark}]" for name in ("source", "target"))
    parts = pc.extract_regex(every.cells, rf"^{ends} ?(?P<rest>\{{.*\}})$")
    if parts.null_count:
        every.fail(
            as_mask(parts.is_null()),
            "is not two ids and their attributes. If ids hold spaces, write another delimiter.",
        )
    source, target, rest = map(tidy, parts.flatten())
    columns = {"source": source, "target": target}
    names = re.findall(r"[{,] ?'(\w+)': ", "".join(rest[:_SAMPLE].to_pylist()))
    if "'weight': " in text.text:
        names.append("weight")
    for name in dict.fromkeys(names):
        pattern = rf"[{{,] ?'{name}': (?:np\.\w+\()?'?(?P<value>[^,')}}]*)"
        values = pc.extract_regex(rest, pattern).flatten()[0]
        columns.setdefault(name, values.fill_null("1" if name == "weight" else ""))
    return Table.of(text.source, list(columns), list(columns.values()), every.rows, delimiter=",")
