"""The labels of nodes, as classes or as numbers, and their weights."""

import warnings
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import DataConversionWarning
from sklearn.utils import check_array

from .arrays import check_length, check_same_order, from_foreign, plain_value
from .categories import (
    Categories,
    as_array,
    has_ambiguous_minus_one,
    has_fractions,
    read_categories,
)
from .graph import Graph

MAX_CLASSES = 100  # a label with more values is a measurement or an id
_LARGEST_NUMBER = 1e150  # its square is still a float
FOR_NUMBERS = (
    "To predict a number, use FairGNNRegressor, with delta_mean, delta_ks and RegressionAudit. "
    "For classes, bin it, for example with pandas.cut."
)


def _one_column(y: Any, name: str) -> np.ndarray:
    y = as_array(y)
    if y.ndim == 2 and y.shape[1] == 1:
        warnings.warn(
            f"A column-vector {name} was passed when a 1d array was expected. Use ravel().",
            DataConversionWarning,
            stacklevel=3,
        )
        return y.ravel()
    return y


def read_numbers(y: Any, name: str = "y") -> np.ndarray:
    """Numeric labels as floats. NaN and None mean unlabelled."""
    y = _one_column(y, name)
    if y.ndim != 1:
        raise ValueError(f"{name} must have one value a node, but its shape is {y.shape}.")
    is_known = ~pd.isna(y)
    if y.dtype.kind not in "biuf":
        is_number = [isinstance(each, Real | Decimal | np.bool_) for each in y[is_known]]
        if not all(is_number) or y.dtype.kind in "mM":
            raise ValueError(
                f"Unknown label type: {name} has {plain_value(y[is_known][np.argmin(is_number)])!r}"
                ", and real numbers are needed. For classes, use a classifier and its metrics."
            )
    numbers = np.full(len(y), np.nan)
    numbers[is_known] = y[is_known]
    if (is_huge := np.abs(numbers) > _LARGEST_NUMBER).any():
        raise ValueError(
            f"{name} has {numbers[is_huge][0]} at position {is_huge.argmax()}, which is infinity "
            "or too large to square. Use NaN where a number is unknown."
        )
    return numbers


def read_labels(y: Any, name: str = "y") -> Categories:
    """Code class labels. NaN and None mean unlabelled."""
    y = _one_column(y, name)
    labels = read_categories(y, name)
    classes = labels.names
    if classes.dtype.kind in "fc" and (classes.dtype.kind == "c" or has_fractions(classes)):
        raise ValueError(
            f"Unknown label type: {name} is continuous, and class labels are needed. {FOR_NUMBERS}"
        )
    if has_ambiguous_minus_one(classes):
        raise ValueError(
            f"{name} has -1 beside {classes[1]:g} and {classes[2]:g}, which is ambiguous. If -1 "
            f"means unlabelled, use NaN: np.where({name} == -1, np.nan, {name}). If it is a "
            f"class, rename the classes: {name} + 1, or {name}.astype(str)."
        )
    return labels


def read_weights(sample_weight: Any, n_nodes: int, owner: str = "the graph") -> np.ndarray:
    """Check the weights of the selected nodes. None means ones."""
    if sample_weight is None:
        return np.ones(n_nodes)
    weights = check_array(
        from_foreign(sample_weight), ensure_2d=False, dtype=float, input_name="sample_weight"
    )
    if weights.ndim != 1:
        raise ValueError(f"sample_weight needs one value a node, not the shape {weights.shape}.")
    check_length("sample_weight", len(weights), owner, n_nodes)
    if weights.min() < 0:
        raise ValueError(
            f"sample_weight has the value {weights.min()}. Weights cannot be negative."
        )
    if not weights.any():
        raise ValueError("Every sample_weight is zero. At least one weight must be positive.")
    return weights


def read_node_labels(y: Any, graph: Graph, name: str = "y") -> Categories:
    """The labels of the selected nodes of a graph."""
    labels = read_labels(y, name)
    _check_node_order(y, len(labels.codes), graph, name)
    return labels


def read_node_numbers(y: Any, graph: Graph, name: str = "y") -> np.ndarray:
    """The numeric labels of the selected nodes of a graph."""
    numbers = read_numbers(y, name)
    _check_node_order(y, len(numbers), graph, name)
    return numbers


def _check_node_order(y: Any, n_labels: int, graph: Graph, name: str) -> None:
    check_length(name, n_labels, "the graph", len(graph))
    if graph.observed.data.node_ids is not None:
        check_same_order(y, graph.node_ids, name, "the graph's X")
