"""Each node's reasons."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from .._compose.predicting import chosen_pos_label, predicts_numbers
from .._compose.wrapped import estimators_within, steps_of_fitted
from .._graph import Graph, as_graph
from .._graph.categories import Categories
from .._graph.group_columns import group_association
from .._graph.joining import check_same_columns
from .._graph.reference import Reference, typical_node, with_whole_codes
from .._io.tables.reported_columns import read_columns
from .._models.candidates import input_for, probabilities_of
from .._rules.bounded import BoundedClassifier
from .._utils.params import NONE, check_values, integer
from ..metrics._outcomes import positive_code
from ._shapley import Game

NEIGHBOURS, RULE, REST = "neighbours", "fairness rule", "all others together"
_MOST_CONTRASTED = 32  # columns in a contrast; the time grows with them, and a report shows a few
_MAX_CELLS = 2**28  # 2 GiB


def explain(
    estimator: Any,
    G: Any,
    *,
    label: Any = None,
    columns: Any = None,
    reference: Any = None,
    n_permutations: int | None = None,
    verbose: bool = False,
) -> pd.DataFrame:
    """How much each of a node's columns, and its neighbours, add to its probability.

    A row adds up to the node's probability, less that of a reference node that ``fit`` stored: the
    mean of the training nodes, among a typical number of typical neighbours.

    The shares are Shapley values of the log odds, scaled to add up in probability. For a linear
    model they are exact, and equal its integrated gradients. For others they are sampled, in the
    same way for every node. They say what the model does, and not what causes the outcome.

    For a regressor they are Shapley values of the prediction, in its unit, and
    ``attrs["reference"]`` is the reference's prediction.

    Parameters
    ----------
    estimator : classifier or regressor
        A fitted model of ours, or a Pipeline, search or other wrapper that has one of our steps.
    G : Graph or (X, A, s) tuple
        The nodes to explain.
    label : label or array-like of shape (n_nodes,), default=None
        The class whose probability is explained, or one for each node. By default the positive
        class or, where there is none, each node's predicted one.
    columns : dict or ColumnEncoder, default=None
        Columns of X to treat as one, as in ``{"job": ["job=cook", "job=vet"]}``. The encoder from
        :func:`~skfairgraph.datasets.read_graph` stands for the table's own columns.
    reference : Graph or array, default=None
        Other nodes to take the reference from, such as those who were approved.
    n_permutations : int, default=None
        How many orders of the columns to average over. Each order comes with its reverse, so an
        odd number is rounded down. By default it runs from 16 for a few columns to 2 for many.
    verbose : bool, default=False
        Show a progress bar.

    Returns
    -------
    pandas.DataFrame
        A row for each node, by its id. ``"neighbours"`` is the share of all that comes through the
        links. For the self-tuning models, ``"fairness rule"`` is how far the node's threshold was
        moved in its favour by its group, or the group that it is taken for.
        ``attrs["reference"]`` has the reference's probability of each class.

    Examples
    --------
    >>> from skfairgraph import GraphLinearClassifier
    >>> from skfairgraph.datasets import make_biased_graph
    >>> from skfairgraph.inspection import explain
    >>> G, y = make_biased_graph(500, n_features=2, random_state=0)
    >>> model = GraphLinearClassifier().fit(G, y)
    >>> reasons = explain(model, G[:3])
    >>> reasons.columns.tolist()
    ['x0', 'x1', 'neighbours']
    >>> total = reasons.attrs["reference"][1] + reasons.sum(axis=1)
    >>> bool(abs(total - model.predict_proba(G[:3])[:, 1]).max() < 1e-9)
    True
    """
    check_values("explain", {"n_permutations": integer(2) | NONE}, locals())
    check_is_fitted(estimator)
    if not (hasattr(estimator, "classes_") or predicts_numbers(estimator)):
        raise ValueError(
            f"explain needs a classifier or a regressor, and {type(estimator).__name__} is neither."
        )
    graph = as_graph(G).observed
    names, player_of = read_columns(columns, graph, [NEIGHBOURS, RULE])
    if len(graph) * len(names) > _MAX_CELLS:
        raise ValueError(
            f"{len(graph):,} nodes by {len(names):,} columns are over the limit of {_MAX_CELLS:,} "
            "values. Explain fewer nodes at a time."
        )
    predicted = estimator.predict(input_for(estimator, graph) if isinstance(G, Graph) else G)
    reference = _reference(estimator, reference, graph)
    if predicts_numbers(estimator):
        if label is not None:
            raise ValueError("label names a class, and a regressor has none. Leave it out.")
        predict = partial(_numbers_of, estimator)
        game = Game(predict, graph, reference, player_of, verbose, is_numeric=True)
        shares = game.shapley_values(predict(graph), np.zeros(len(graph), int), n_permutations)
        table = pd.DataFrame(shares.in_probability, graph.node_ids, [*names, NEIGHBOURS])
        table.attrs["reference"] = shares.baseline.item()
        return table

    model, labels = _Model(estimator), _read_labels(label, estimator, predicted)
    probabilities = model.scores(graph)
    game = Game(model.scores, graph, reference, player_of, verbose)
    shares = game.shapley_values(probabilities, labels, n_permutations)

    values, baseline = shares.by_node(), shares.baseline
    table = pd.DataFrame(values, graph.node_ids, [*names, NEIGHBOURS])
    if (rule := model.rule) is not None:
        # A threshold that is moved for everyone, as by costs, is no single node's reason. What
        # it changes is spread over the other reasons, in proportion to their sizes.
        own = np.arange(len(graph)), labels
        common = rule._after_common_rule(probabilities)
        baseline = rule._after_common_rule(baseline[None])[0]
        sizes = np.abs(values) + 1e-300
        rest = common[own] - baseline[labels] - values.sum(axis=1)
        table += rest[:, None] * sizes / sizes.sum(axis=1, keepdims=True)
        table[RULE] = rule._moved_by_group(model.prepared(graph), probabilities)[own]
    table.attrs["reference"] = dict(zip(model.classes.tolist(), baseline.tolist(), strict=True))
    return table


def _numbers_of(regressor: Any, graph: Graph) -> np.ndarray:
    return np.reshape(regressor.predict(input_for(regressor, graph)), (len(graph), 1))


def explain_contrast(
    estimator: Any, graph: Graph, signs: np.ndarray, label: Any, columns: Any
) -> tuple[float, pd.Series]:
    """The sum of the scores before any rule, times ``signs``, and about what each column adds.

    The signs are those of a difference between two groups' means. Of many columns, those that
    differ least between the groups are taken together as ``REST``.
    """
    model = _Model(estimator)
    names, player_of = read_columns(columns, graph, [NEIGHBOURS, RULE])
    if len(names) > _MOST_CONTRASTED:
        sides = Categories(1 * (signs > 0), np.arange(2))
        strengths = pd.Series(group_association(graph.data.X[graph.nodes], sides)).fillna(0)
        kept = strengths.groupby(player_of).max().nlargest(_MOST_CONTRASTED - 1).index
        names, player_of = [REST, *np.array(names)[kept]], kept.get_indexer(player_of) + 1
    reference = _reference(estimator, None if stored_reference(estimator) else graph, graph)
    code, probabilities = positive_code(model.classes, label), model.scores(graph)
    game = Game(model.scores, graph, reference, player_of)
    shares = game.shapley_values(probabilities, np.full(len(graph), code), n_orders=2)
    parts = pd.Series(signs @ shares.on_one_scale(), [*names, NEIGHBOURS])
    if model.rule is not None:
        parts[RULE] = (
            signs @ model.rule._moved_by_group(model.prepared(graph), probabilities)[:, code]
        )
    return float(signs @ shares.probabilities), parts


class _Model:
    """An estimator's scores, apart from the rule that it may end with."""

    def __init__(self, estimator: Any) -> None:
        self.estimator, self.classes = estimator, np.asarray(estimator.classes_)
        *self.earlier, last = steps_of_fitted(estimator)
        self.rule = last if isinstance(last, BoundedClassifier) else None

    def prepared(self, graph: Graph) -> Any:
        for step in self.earlier:
            graph = step.transform(input_for(step, graph) if isinstance(graph, Graph) else graph)
        return graph

    def scores(self, graph: Graph) -> np.ndarray:
        if self.rule is None:
            return probabilities_of(self.estimator, graph, self.classes)
        return self.rule._before_rule(self.prepared(graph))


def _read_labels(label: Any, estimator: Any, predicted: np.ndarray) -> np.ndarray:
    """The position of each node's class."""
    classes = np.asarray(estimator.classes_)
    if label is None:
        label = chosen_pos_label(estimator)
    if label is None:
        label = classes[1] if len(classes) == 2 else predicted
    if np.shape(label) not in [(), predicted.shape]:
        raise ValueError(f"label must be one class, or one for each of the {len(predicted)} nodes.")
    codes, names = pd.factorize(np.broadcast_to(label, len(predicted)), use_na_sentinel=False)
    return np.array([positive_code(classes, each, "label") for each in names])[codes]


def _reference(estimator: Any, given: Any, graph: Graph) -> Reference:
    reference = stored_reference(estimator)
    if given is not None:
        others = as_graph(given).observed
        check_same_columns(graph.data, others.data, "reference")
        if not len(others):
            raise ValueError("reference selects no nodes. At least one is needed.")
        reference = typical_node(others.data, others.nodes)
    if reference is None:
        raise ValueError(
            "This model has no reference node to compare with: it is from an earlier model "
            "file, or its first step is not one of ours. Fit it again, or pass the nodes to "
            "compare with as reference=."
        )
    has_categories = any(hasattr(each, "categories_") for each in estimators_within(estimator))
    return with_whole_codes(reference) if has_categories else reference


def stored_reference(estimator: Any) -> Reference | None:
    """The reference that was stored by the step which sees the graph first, or None."""
    first = steps_of_fitted(estimator)[0]
    if hasattr(first, "reference_") or not hasattr(first, "predict"):
        return getattr(first, "reference_", None)
    members = (each for each in list(estimators_within(first))[1:] if hasattr(each, "predict"))
    return next(filter(None, map(stored_reference, members)), None)
