"""Which two columns of an edge list are the ends."""

import re
from dataclasses import dataclass
from typing import NoReturn

import numpy as np
import pyarrow.compute as pc

from ..._utils.arguments import argument
from ..._utils.text import listed
from ..tables.table import Column, Table, fold
from .names import ENDS, paired_names
from .node_ids import NodeIds

_SAMPLE = 2000  # rows
_NARROW = 4  # a column with this many times fewer values than the ends is a count or a type
_MAX_UNNAMED = 6  # more columns without a header are hardly an edge list
_LONG_RUN = 8  # so many rows that count up by one are no coincidence


def has_header(table: Table) -> bool:
    """The numbers that pandas gives to columns are no header."""
    return any(not each.is_unnamed and not each.name.isdigit() for each in table.columns)


def usable_columns(table: Table) -> list[Column]:
    """Under a header, a column without a name is an index that was saved by accident."""
    return [each for each in table.columns if not (each.is_unnamed and any(table.names))]


def named_ends(table: Table) -> list[Column] | None:
    pairs = (list(map(table.find, pair)) for pair in ENDS if all(map(table.has, pair)))
    return next(pairs, None)


@dataclass(frozen=True)
class _Profile:
    """What a sample of a column shows."""

    holds_ids: bool
    n_values: int
    counts_rows: bool  # as an edge's own number does

    @classmethod
    def of(cls, column: Column, nodes: NodeIds) -> "_Profile":
        cells = column.take(np.arange(min(len(column), _SAMPLE))).text.to_pylist()
        numbers = [int(each) for each in cells if each.isdecimal() and len(each) < 19]
        is_run = len(numbers) == len(cells) >= _LONG_RUN and (np.diff(numbers) == 1).all()
        is_called_so = re.fullmatch(
            r"((edge|link|row)[ _]?)?(id|no|number|index|key)", fold(column.name)
        )
        counts_rows = bool(is_run or (is_called_so and len(set(cells)) == len(cells)))
        return cls(nodes.has(cells).mean() > 0.5, len(set(cells)), counts_rows)


def find_ends(table: Table, usable: list[Column], nodes: NodeIds) -> list[Column]:
    """The ends by their names or by what they hold, where only one reading is plausible."""
    if ends := named_ends(table):
        return ends
    first_two, pairs = usable[:2], paired_names([each.name for each in usable])
    if len(usable) == 2:
        return [usable[at] for at in pairs[0]] if pairs and has_header(table) else first_two
    if not has_header(table) and len(usable) > _MAX_UNNAMED:
        _ask(table, usable)

    profiles = {each: _Profile.of(each, nodes) for each in usable}
    with_ids = [each for each in usable if profiles[each].holds_ids]
    named = [
        pair for pair in ([usable[at] for at in pair] for pair in pairs) if {*pair} <= {*with_ids}
    ]
    if len(named) == 1 and has_header(table):
        return named[0]
    if len(with_ids) < 2:
        return first_two  # if they hold other things than ids, the lookup will name those
    most = max(
        (profiles[each].n_values for each in with_ids if not profiles[each].counts_rows), default=0
    )
    varied = [each for each in with_ids if _NARROW * profiles[each].n_values > most]
    if len(with_ids) == 2 and (varied == with_ids or with_ids == first_two):
        return with_ids
    # By convention the ends come first. A header, or ids that are text, can speak against it.
    rivals = [each for each in varied if each not in first_two]
    is_contested = has_header(table) or nodes.are_text or profiles[usable[0]].counts_rows
    if with_ids[:2] == first_two and not (rivals and is_contested):
        return first_two
    _ask(table, with_ids)


def _ask(table: Table, candidates: list[Column]) -> NoReturn:
    lists = f" If each row is a node and its neighbours, pass {argument('layout', 'neighbours')}."
    raise ValueError(
        f"{table.source}: any two of the columns {listed([each.title for each in candidates])} "
        f"could be the ends of an edge. Name them with {argument('source')} and "
        f"{argument('target')}.{lists * (not has_header(table))}"
    )


def check_first_row(table: Table, ends: list[Column]) -> None:
    """Without a table of nodes, two words that never occur again could be a header."""
    firsts = [each.text[0].as_py() for each in ends]
    n_found = sum(pc.sum(pc.equal(each.text, first)).as_py() for each in ends for first in firsts)
    if n_found == 2 and not re.search(r"\d", "".join(firsts)):
        raise ValueError(
            f"{table.source}: {firsts} could be a header or an edge. If it is a header, pass those "
            f"names as {argument('source')} and {argument('target')}; if not, pass the numbers "
            f"{ends[0].number} and {ends[1].number}."
        )
