"""What people and programs call the columns of an edge list."""

import re
from itertools import permutations

from ..tables.table import bare_name

# These are the ends wherever they stand, and whatever they hold.
ENDS = [
    ("source", "target"),
    ("from", "to"),
    ("src", "dst"),
    ("source_id", "target_id"),
    ("from_id", "to_id"),
]
WEIGHTS = ("weight", "weights", "edge_weight", "w", "strength")

# The words in which the names of two ends differ, as in FromNodeId and ToNodeId, or :START_ID.
_OPPOSITES = {
    *ENDS[:3],
    *(
        tuple(pair.split("/"))
        for pair in """start/end 1/2 a/b u/v i/j left/right head/tail src/dest src/tgt source/dest
        source/destination origin/destination sender/receiver sender/recipient payer/payee
        caller/callee follower/followee follower/followed parent/child ego/alter""".split()  # noqa: SIM905
    ),
}
_MAX_COLUMNS = 200  # a wider table is a matrix, and its pairs are too many to try


def _words(name: str) -> list[str]:
    name = re.sub(r"\(.*\)$", "", name)  # Neo4j names the kind of node in brackets
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", name)]


def paired_names(names: list[str]) -> list[tuple[int, int]]:
    """The positions of each two names that could be those of a source and a target."""
    words = list(map(_words, names)) if len(names) <= _MAX_COLUMNS else []
    return [
        (first, second)
        for first, second in permutations(range(len(words)), 2)
        if len(words[first]) == len(words[second])
        and len(
            differ := [p for p in zip(words[first], words[second], strict=True) if p[0] != p[1]]
        )
        == 1
        and differ[0] in _OPPOSITES
    ]


def is_edge_header(names: list[str]) -> bool:
    known = {*WEIGHTS, *sum(ENDS, ())}
    return bool(known.intersection(map(bare_name, names)) or paired_names(names))
