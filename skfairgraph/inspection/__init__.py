"""Why a model decides as it does: for each node, and over all of them."""

from ._explain import explain
from ._importance import permutation_importance

__all__ = ["explain", "permutation_importance"]
