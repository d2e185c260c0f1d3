"""The scores of the nodes that set a rule, and the rule that turns scores into decisions."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..metrics._ties import Ties


class Rule(NamedTuple):
    """A node's class is that with the highest ``mixture @ logits + expected group @ shifts``.

    So of two nodes with one expected group, that with the higher score is never the worse off.
    """

    mixture: np.ndarray  # the share of each model; the first is the accurate one
    shifts: np.ndarray  # of shape (groups, classes)

    def apply(self, logits: np.ndarray, membership: np.ndarray) -> np.ndarray:
        """The shifted logits, of shape (classes, nodes). The arguments are as in ``Scores``."""
        mixed = logits[0] if len(logits) == 1 else np.tensordot(self.mixture, logits, 1)
        return mixed + self.shifts.T @ membership


@dataclass(frozen=True, eq=False)
class Scores:
    """What is known of nodes that no model trained on. Nodes run along each array's last axis."""

    logits: np.ndarray  # (models, classes, nodes)
    membership: np.ndarray  # (groups, nodes): the group that a rule expects, as shares of 1
    probabilities: np.ndarray  # (classes, nodes), calibrated
    labels: np.ndarray  # codes, which may be unknown
    groups: np.ndarray  # codes, which may be unknown
    rows: np.ndarray  # positions in the graph
    ties: Ties  # of the whole graph
    group_sizes: np.ndarray  # in the whole graph

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, nodes: np.ndarray) -> "Scores":
        names = "logits", "membership", "probabilities", "labels", "groups", "rows"
        return replace(self, **{name: getattr(self, name).take(nodes, axis=-1) for name in names})
