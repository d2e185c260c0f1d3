"""Which two columns of an edge list are the ends."""

import math
import re
from dataclasses import dataclass
from typing import NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..._utils.arguments import argument
from ..._utils.text import listed
from ..tables.table import Column, Table, as_mask, fold, matches
from .names import ENDS, is_placeholder, paired_names
from .node_ids import NodeIds

# The thresholds here are empirical choices.
_SAMPLE = 2000  # rows by which a column is judged
_NARROW = 4  # a column with this many times fewer values than the ends is a count or a type
_MAX_UNNAMED = 6  # more columns without a header are hardly an edge list
_LONG_RUN = 8  # so many rows that count up by one are no coincidence
# The two ends have about as many different values as each other, and share some of them.
_ALIKE, _UNALIKE = 0.8, 0.7  # the smaller number of different values over the larger
_MANY_SHARED, _SOME_SHARED = 12, 3  # values that two columns have in common
_OWN_NUMBER = re.compile(r"((edge|link|row)[ _]?)?(id|no|number|index|key)")
_YEAR_OR_DATE = r"(19|20)\d\d([-/].*)?|\d\d?[-/.]\d\d?[-/.]\d+|"


def _has_name(column: Column) -> bool:
    """The numbers that libraries give to columns are no names."""
    return not column.is_unnamed and not is_placeholder(column.name)


def has_header(table: Table) -> bool:
    return any(map(_has_name, table.columns))


def usable_columns(table: Table) -> list[Column]:
    """Under a header, a column without a name is an index that was saved by accident."""
    has_names = any(table.names)
    return [each for each in table.columns if not (each.is_unnamed and has_names)]


def could_be_a_list(table: Table) -> bool:
    return len(table.columns) <= _MAX_UNNAMED


def named_ends(table: Table) -> list[Column] | None:
    pairs = (list(map(table.find, pair)) for pair in ENDS if all(map(table.has, pair)))
    return next(pairs, None)


@dataclass(frozen=True)
class _Profile:
    """What a sample of a column shows."""

    holds_ids: bool
    values: set[str]
    is_unique: bool
    counts_rows: bool  # as an edge's own number does

    @classmethod
    def of(cls, column: Column, nodes: NodeIds) -> "_Profile":
        step = math.ceil(len(column) / _SAMPLE)
        cells = column.take(np.arange(0, len(column), step)).text.to_pylist()
        numbers = [int(each) for each in cells if each.isdecimal() and len(each) < 19]
        is_run = len(numbers) == len(cells) >= _LONG_RUN and (np.diff(numbers) == step).all()
        is_unique = len({*cells}) == len(cells)
        is_called_so = _OWN_NUMBER.fullmatch(fold(column.name)) and is_unique
        return cls(
            nodes.has(cells).mean() > 0.5, set(cells), is_unique, bool(is_run or is_called_so)
        )


def find_ends(table: Table, usable: list[Column], nodes: NodeIds) -> list[Column]:
    """The ends by their names or by what they hold, where only one reading is plausible."""
    if ends := named_ends(table):
        # "From" and "to" may be the period that a link lasted.
        is_period = fold(ends[0].name) == "from" and len(usable) > 3 and nodes.ids is None
        if is_period and all(matches(each.text[:_SAMPLE], _YEAR_OR_DATE).all() for each in ends):
            _ask(table, usable)
        return ends
    pairs = {
        (usable[each.source], usable[each.target]): each.is_sure
        for each in paired_names([each.name for each in usable])
    }
    if len(usable) == 2:
        return list(next(iter(pairs), usable))
    n_named = sum(map(_has_name, usable))
    if not could_be_a_list(table) and 2 * n_named < len(usable):
        _ask(table, usable)

    profiles = {each: _Profile.of(each, nodes) for each in usable}
    with_ids = [each for each in usable if profiles[each].holds_ids]
    could_be_ends = [each for each in with_ids if not profiles[each].counts_rows]
    named = [
        list(pair)
        for pair, is_sure in pairs.items()
        if {*pair} <= {*with_ids} and (is_sure or len({*could_be_ends} - {*pair}) < 2)
    ]
    if len(named) == 1:
        return named[0]
    first_two = usable[:2]
    if len(with_ids) < 2:
        return first_two  # if they hold other things than ids, the lookup will name those
    most = max((len(profiles[each].values) for each in could_be_ends), default=0)
    varied = [each for each in with_ids if _NARROW * len(profiles[each].values) > most]
    if len(with_ids) == 2 and with_ids in (varied, first_two):
        return with_ids

    # By convention the ends come first, unless something speaks for another column.
    first, second = (profiles[each] for each in first_two)
    is_key = first.counts_rows or (
        first.is_unique and not second.is_unique and len(table) >= _LONG_RUN
    )
    any_rival_counts = has_header(table) or nodes.are_text or is_key
    is_contested = any(
        (any_rival_counts and each in varied) or _pairs_better(profiles[each], first, second)
        for each in with_ids[2:]
    )
    if with_ids[:2] != first_two or is_contested:
        _ask(table, with_ids)
    return first_two


def _pairs_better(rival: _Profile, first: _Profile, second: _Profile) -> bool:
    """Whether a later column looks like the partner of one of the first two, and they do not."""

    def likeness(*pair: _Profile) -> float:
        fewer, more = sorted(len(each.values) for each in pair)
        return fewer / more

    shared = max((rival.values & each.values for each in (first, second)), key=len)
    n_shared = len(shared)
    if any(each[:1].isalpha() for each in shared):  # a name is no weight
        return True
    if first.values.isdisjoint(second.values) and n_shared >= _SOME_SHARED:
        return True
    is_alike = any(likeness(rival, each) > _ALIKE for each in (first, second))
    return is_alike and likeness(first, second) < _UNALIKE and n_shared >= _MANY_SHARED


def _ask(table: Table, candidates: list[Column]) -> NoReturn:
    advice = f"Name them with {argument('source')} and {argument('target')}."
    if not has_header(table):
        if len(table) == 2:
            advice += " If the two rows are the ends, save the file transposed."
        how = argument("layout", "neighbours")
        advice += f" If each row is a node and its neighbours, pass {how}."
    raise ValueError(
        f"{table.source}: any two of the columns {listed([each.title for each in candidates])} "
        f"could be the ends of an edge. {advice}"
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


def check_no_empty_marks(ends: list[Column], marks: frozenset[str]) -> None:
    """Without a table of nodes, NULL would become a node with many links."""
    for column in ends:
        is_mark = as_mask(pc.is_in(pc.utf8_lower(column.text), pa.array(marks - {""}, pa.string())))
        if is_mark.any():
            advice = f"Remove that edge or, if it is a node's name, pass {argument('missing', '')}."
            column.fail(is_mark, f"seems to mean an empty cell. {advice}")
