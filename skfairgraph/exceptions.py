"""The warnings that skfairgraph gives, as classes that can be filtered, and its own error."""


class NoGroupsWarning(UserWarning):
    """A fair estimator was fitted without a sensitive attribute, so it could close no gap."""


class ConstantPredictionWarning(UserWarning):
    """A fitted model gives every node the same class, so its gaps of zero mean nothing."""


class UndefinedRateWarning(UserWarning):
    """A group was left out of a gap, because it has no node to take the rate over."""


class GapNotMetWarning(UserWarning):
    """No useful model kept its gaps within the bound, so the closest was taken."""


class CostlyBoundWarning(UserWarning):
    """A bound was kept, and cost more than half of the model's gain over chance."""


class SelectionRateWarning(UserWarning):
    """So many nodes share one score that no rule selects the share that was asked for."""


class OtherPopulationWarning(UserWarning):
    """Nodes lack what a model relies on: their links, their groups, or labelled neighbours."""


class TableWarning(UserWarning):
    """Something in a user's table was read in a way that its owner should know of."""


class UnusedEdgeAttributeWarning(UserWarning):
    """A PyG or NetworkX graph has edge attributes that were not read, and might be its weights."""


class WildLabelWarning(UserWarning):
    """A numeric label is so far from the others that a regressor did not learn from it."""


class TableError(ValueError):
    """A user's tables cannot be read. All the problems that were found are reported together.

    Attributes
    ----------
    problems : tuple of str
        A message for each problem.
    """

    def __init__(self, *problems: str) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        if len(self.problems) == 1:
            return self.problems[0]
        return "\n- ".join([f"There are {len(self.problems)} problems:", *self.problems])
