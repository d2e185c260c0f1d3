"""What people and programs call the columns of an edge list."""

import re
from itertools import chain, permutations
from typing import NamedTuple

from ..tables.table import bare_name

# These are the ends wherever they stand.
ENDS = [
    ("source", "target"),
    ("from", "to"),
    ("src", "dst"),
    ("source_id", "target_id"),
    ("from_id", "to_id"),
]
WEIGHTS = ("weight", "weights", "edge_weight", "w", "strength")

# The words in which the names of two ends differ, as in FromNodeId and ToNodeId, or :START_ID.
_DIRECTED = re.compile(
    r"(source|src|origin|orig)/(target|tgt|dst|dest|destination)|from/to|start/end|payer/payee"
    r"|sender/(receiver|recipient)|caller/callee|follower/(followee|followed)|ego/alter"
)
_UNDIRECTED = re.compile(r"1/2|a/b|u/v|i/j|left/right|head/tail|parent/child")
# If the rest of both names is of these words, they surely are ends: user_a and user_b, not age_a.
_OF_A_NODE = re.compile(r"id|node|vertex|user|person|account|customer|member|name|key")
# Columns without a header, as pandas, polars, Spark and R name them.
_PLACEHOLDER = re.compile(r"(column_?|field_?|_c|V|X)?\d+")
_MAX_COLUMNS = 200  # a wider table is a matrix, and its pairs are too many to try


class Pair(NamedTuple):
    """The positions of two names that could be those of a source and a target."""

    source: int
    target: int
    is_sure: bool


def is_placeholder(name: str) -> bool:
    return bool(_PLACEHOLDER.fullmatch(name))


def _words(name: str) -> list[str]:
    name = re.sub(r"\(.*\)$", "", name)  # Neo4j names the kind of node in brackets
    words = [] if is_placeholder(name) else re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", name)
    return [each.lower() for each in words]


def paired_names(names: list[str]) -> list[Pair]:
    """The names that differ in one word, as those of two ends do."""
    if len(names) > _MAX_COLUMNS:
        return []
    words, pairs = list(map(_words, names)), []
    for first, second in permutations(range(len(words)), 2):
        both = list(zip(words[first], words[second], strict=False))
        differ = [f"{one}/{other}" for one, other in both if one != other]
        if len(differ) != 1 or len(words[first]) != len(words[second]):
            continue
        shared = [one for one, other in both if one == other]
        is_of_a_node = all(map(_OF_A_NODE.fullmatch, shared))
        if _DIRECTED.fullmatch(differ[0]):
            pairs.append(Pair(first, second, is_of_a_node and both != [("start", "end")]))
        elif _UNDIRECTED.fullmatch(differ[0]):
            pairs.append(Pair(min(first, second), max(first, second), is_of_a_node and any(shared)))
    return pairs


def has_known_name(names: list[str]) -> bool:
    return not {*WEIGHTS, *chain.from_iterable(ENDS)}.isdisjoint(map(bare_name, names))


def is_edge_header(names: list[str]) -> bool:
    return has_known_name(names) or bool(paired_names(names))
