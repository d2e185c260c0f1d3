"""The warnings that skfairgraph gives, as classes that can be filtered."""


class NoGroupsWarning(UserWarning):
    """A fair estimator was fitted without a sensitive attribute, so it is not fair."""


class ConstantPredictionWarning(UserWarning):
    """A fitted model gives every node the same class: no gap, and no use."""


class UndefinedRateWarning(UserWarning):
    """A group was left out of a gap, because it has no node to take the rate over."""


class GapNotMetWarning(UserWarning):
    """No candidate kept its gaps within ``max_gap``, so the closest was taken."""


class TableWarning(UserWarning):
    """Something in a user's table was read in a way that its owner should know of."""


class UnusedEdgeAttributeWarning(UserWarning):
    """A PyG or NetworkX graph has edge attributes that were not read, and might be its weights."""
