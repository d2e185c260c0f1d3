"""The graph contract, as a check for any estimator: ours, or one of your own."""

import pickle
import random
import warnings
from collections.abc import Callable, Iterable
from typing import Any

import joblib
import numpy as np
import pandas as pd
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.utils.validation import has_fit_parameter

from ._base.tags import takes_graphs
from ._graph import Graph
from ._graph.arrays import dense
from ._utils.seeds import set_seeds
from .datasets import make_biased_graph
from .exceptions import (
    ConstantPredictionWarning,
    CostlyBoundWarning,
    GapNotMetWarning,
    NoGroupsWarning,
)

__all__ = ["check_graph_estimator"]

_FEW_NODES, _MANY_NODES = 160, 6400  # for all checks, and to see what grows with the graph
_NAMED, _Y = make_biased_graph(_FEW_NODES, include_s=True, random_state=0)
_X, _A, _S = _NAMED
_IS_TRAINING = np.arange(len(_Y)) < 100
_CHECKS: dict[str, Callable[[Any], None]] = {}


def check_graph_estimator(estimator: Any, *, skip: Iterable[str] = ()) -> list[str]:
    """Check that a classifier, regressor or transformer keeps the promises of a graph estimator.

    It complements scikit-learn's ``check_estimator``, which passes plain arrays. Each check fits
    clones on small synthetic graphs, with every ``random_state`` fixed, so pass quick settings.

    Parameters
    ----------
    estimator : estimator
        An instance, which is not changed.
    skip : list of str, default=()
        The names of checks to leave out, such as ``"holds_no_rows"`` for a nearest-neighbour model.

    Returns
    -------
    list of str
        The names of the checks that ran.

    Raises
    ------
    AssertionError
        It names each check that failed, and the promise that was broken.

    Examples
    --------
    >>> from skfairgraph import NodeFeatures
    >>> from skfairgraph.testing import check_graph_estimator
    >>> check_graph_estimator(NodeFeatures(hops=1))[:3]
    ['has_the_tag', 'takes_tuples', 'nodes_are_independent']
    """
    skip = {skip} if isinstance(skip, str) else set(skip)
    if skip - set(_CHECKS):
        raise ValueError(f"skip has {sorted(skip - set(_CHECKS))}. The checks are {list(_CHECKS)}.")
    estimator = clone(estimator)
    set_seeds(estimator, 0)
    names, failures = [name for name in _CHECKS if name not in skip], {}
    for name in names:
        with warnings.catch_warnings():
            # These are to be expected of so few nodes.
            for expected in (ConstantPredictionWarning, CostlyBoundWarning, GapNotMetWarning):
                warnings.simplefilter("ignore", expected)
            try:
                _CHECKS[name](estimator)
            except Exception as error:
                failures[name] = error
    if failures:
        lines = [
            f"{name}: {_CHECKS[name].__doc__}\n    {type(error).__name__}: "
            + " ".join(str(error).split())[:300]
            for name, error in failures.items()
        ]
        summary = f"{type(estimator).__name__} fails {len(failures)} of {len(names)} checks."
        raise AssertionError("\n".join([summary, *lines])) from next(iter(failures.values()))
    return names


def _check(function: Callable[[Any], None]) -> Callable[[Any], None]:
    """List a check. Its docstring is the promise that a failure quotes."""
    _CHECKS[function.__name__.removeprefix("_")] = function
    return function


def _graph() -> Graph:
    """A new Graph each time, so that no check is answered from a cache."""
    return Graph(_X, _A, _S)


def _fitted(estimator: Any, G: Any = None, y: Any = _Y, **options: Any) -> Any:
    return clone(estimator).fit(_graph() if G is None else G, y, **options)


def _output(model: Any, G: Any = None) -> np.ndarray:
    """What a fitted estimator makes of G, as an array."""
    G = _graph() if G is None else G
    if is_classifier(model):
        return model.predict_proba(G) if hasattr(model, "predict_proba") else model.predict(G)
    if is_regressor(model):
        return model.predict(G)
    result = model.transform(G)
    return np.asarray(dense(result.X if isinstance(result, Graph) else result))


def _assert_refused(action: Callable[[], Any], what: str) -> None:
    try:
        action()
    except ValueError:
        return
    raise AssertionError(f"{what} was accepted.")


def _require(condition: Any, message: str) -> None:
    if not condition:
        raise AssertionError(message)


@_check
def _has_the_tag(estimator: Any) -> None:
    """Wrappers hand it the graph, and not its features alone."""
    _require(takes_graphs(estimator), "Its tags lack takes_graphs: see skfairgraph.base.GraphTags.")


@_check
def _takes_tuples(estimator: Any) -> None:
    """An (X, A, s) tuple gives the result of its Graph."""
    G = _X, _A, _S
    assert_array_equal(_output(_fitted(estimator, G), G), _output(_fitted(estimator)))


@_check
def _nodes_are_independent(estimator: Any) -> None:
    """A node's result does not depend on which others are selected."""
    model = _fitted(estimator, _graph()[_IS_TRAINING], _Y[_IS_TRAINING])
    whole = _output(model)
    for key in ([7], [150, 3, 3, 20], slice(40, 90)):
        assert_allclose(_output(model, _graph()[key]), whole[key], atol=1e-7)


@_check
def _works_on_a_new_graph(estimator: Any) -> None:
    """It works on a graph that it has not seen, and that leaves no trace."""
    model, new = _fitted(estimator), make_biased_graph(70, include_s=True, random_state=1)[0]
    before, result = _output(model), _output(model, Graph(*new))
    assert_array_equal(result.shape, (70, *before.shape[1:]))
    _require(np.isfinite(result).all(), "The output is not finite.")
    assert_array_equal(_output(model), before)


@_check
def _gives_a_sound_graph(estimator: Any) -> None:
    """A transformer's Graph has the same nodes, and arrays as Graph itself would make them."""
    if is_classifier(estimator) or is_regressor(estimator):
        return
    result = _fitted(estimator, _NAMED).transform(_NAMED[5:])
    if isinstance(result, Graph):
        assert_array_equal(result.nodes, _NAMED[5:].nodes)
        A = result.data.A
        is_sound = A.format == "csr" and not (result.data.with_edges(A).A != A).nnz
        _require(is_sound, "Its edges are not canonical. Set them with data.with_edges(A).")


@_check
def _checks_features(estimator: Any) -> None:
    """Other columns than those of fit are refused."""
    named, unnamed = _fitted(estimator, _NAMED), _fitted(estimator)
    swapped = Graph(pd.DataFrame(_X, columns=np.flip(np.asarray(_NAMED.feature_names))), _A, _S)
    _assert_refused(lambda: _output(named, swapped), "A graph with its columns in another order")
    _assert_refused(lambda: _output(unnamed, Graph(_X[:, 1:], _A, _S)), "A column too few")


@_check
def _pickles(estimator: Any) -> None:
    """A pickled model gives the same results."""
    model = _fitted(estimator)
    assert_array_equal(_output(pickle.loads(pickle.dumps(model))), _output(model))


@_check
def _holds_no_rows(estimator: Any) -> None:
    """A fitted model holds nothing for each node, since that would be people's data."""
    sizes = []
    for n_nodes in (_FEW_NODES, _MANY_NODES):
        model = _fitted(estimator, *make_biased_graph(n_nodes, include_s=True, random_state=0))
        sizes.append(_longest_axis(model))
    # A twentieth of the nodes is more than the rounds of our boosted trees.
    limit = max(_MANY_NODES // 20, 2 * sizes[0])
    _require(sizes[1] < limit, f"It holds {sizes[1]:,} values in a row.")


def _longest_axis(value: Any) -> int:
    """The length of the longest array or list in a value, however they are nested."""
    if hasattr(value, "shape"):
        return max(value.shape, default=0)
    if isinstance(value, dict):
        value = [each for name, each in value.items() if name != "history_"]  # by epoch
    if isinstance(value, list | tuple | set):
        return max([len(value), *map(_longest_axis, value)])
    return 0 if callable(value) else _longest_axis(getattr(value, "__dict__", np.empty(0)))


@_check
def _keeps_its_seed(estimator: Any) -> None:
    """One seed gives one model, and the global random generators are left as they were."""

    def states() -> str:
        numpy_state = np.random.get_state()  # noqa: NPY002
        return joblib.hash((random.getstate(), numpy_state, torch.get_rng_state().numpy()))

    before = states()
    first = _output(_fitted(estimator))
    _require(states() == before, "It draws from a global generator.")
    with torch.random.fork_rng([]):
        torch.rand(3)
        assert_array_equal(_output(_fitted(estimator)), first)


@_check
def _refits_afresh(estimator: Any) -> None:
    """A second fit inherits nothing from the first."""
    G, y = make_biased_graph(40, n_features=6, include_s=True, random_state=2)
    assert_array_equal(
        _output(_fitted(estimator).fit(G, y), G), _output(_fitted(estimator, G, y), G)
    )


@_check
def _leaves_its_inputs(estimator: Any) -> None:
    """The caller's arrays are not changed."""
    G, y = (_X.copy(), sparse.coo_array(_A + sparse.eye_array(len(_Y))), _S.copy()), _Y.copy()
    before = joblib.hash((G, y))
    _output(_fitted(estimator, G, y), G)
    _require(joblib.hash((G, y)) == before, "X, A, s or y was changed.")


@_check
def _ignores_other_labels(estimator: Any) -> None:
    """A predictor learns nothing from unlabelled nodes' labels, nor from weights of zero."""
    if not (is_classifier(estimator) or is_regressor(estimator)):
        return
    expected = _output(_fitted(estimator, _graph()[_IS_TRAINING], _Y[_IS_TRAINING]))
    flipped = np.where(_IS_TRAINING, _Y, 1 - _Y)
    for y in (np.where(_IS_TRAINING, _Y, np.nan), np.ma.array(flipped, mask=~_IS_TRAINING)):
        assert_array_equal(_output(_fitted(estimator, y=y)), expected)
    if has_fit_parameter(estimator, "sample_weight"):
        weightless = _fitted(estimator, y=flipped, sample_weight=_IS_TRAINING)
        assert_array_equal(_output(weightless), expected)


@_check
def _checks_validation(estimator: Any) -> None:
    """``validation`` must be other nodes of the same graph, and their labels enter no gradient."""
    if not has_fit_parameter(estimator, "validation"):
        return
    G, others = _graph(), ~_IS_TRAINING

    def fit(view: Graph, step: int = 1) -> Any:
        validation = view, _Y[view.nodes][::step]
        return _fitted(estimator, G[_IS_TRAINING], _Y[_IS_TRAINING], validation=validation)

    assert_array_equal(_output(fit(pickle.loads(pickle.dumps(G[others])))), _output(fit(G[others])))
    losses = [getattr(fit(G[others], step), "history_", {}).get("loss", []) for step in (1, -1)]
    n_shared = min(map(len, losses))  # early stopping may end one sooner
    assert_array_equal(losses[0][:n_shared], losses[1][:n_shared], "Its labels enter a gradient.")
    _assert_refused(lambda: fit(G[99:]), "A training node among the validation nodes")
    _assert_refused(lambda: fit(Graph(_X + 1, _A, _S)[others]), "Validation on another graph")


@_check
def _takes_text_labels(estimator: Any) -> None:
    """A classifier predicts the same from labels that are text."""
    if is_classifier(estimator) and getattr(estimator, "pos_label", None) is None:
        G, words = _graph(), np.array(["no", "yes"])
        expected = words[_fitted(estimator).predict(G)]
        assert_array_equal(_fitted(estimator, y=words[_Y]).predict(G), expected)


@_check
def _ignores_the_unit(estimator: Any) -> None:
    """A regressor predicts the same from labels in another unit, and with another zero."""
    if is_regressor(estimator):
        y = _Y + _X[:, 0].astype(float)
        converted = (_output(_fitted(estimator, y=1000 * y + 5e6)) - 5e6) / 1000
        assert_allclose(converted, _output(_fitted(estimator, y=y)), atol=1e-3)


@_check
def _number_types_agree(estimator: Any) -> None:
    """The same numbers give the same result as float64, float32 and integers."""
    X, kinds = np.round(_X * 3), [(np.float64, float), (np.float32, bool), (np.int64, int)]
    graphs = [Graph(X.astype(for_X), _A.astype(for_A), _S) for for_X, for_A in kinds]
    first, *others = (_output(_fitted(estimator, G), G) for G in graphs)
    for other in others:
        assert_allclose(other, first, atol=1e-5)


@_check
def _survives_gaps_in_the_graph(estimator: Any) -> None:
    """Unknown groups and nodes without neighbours give finite results."""
    nodes = np.arange(len(_Y))
    is_linked = sparse.diags_array((nodes >= 10).astype(float))
    G = Graph(_X, is_linked @ _A @ is_linked, np.where(nodes % 3, _S, np.nan))
    _require(np.isfinite(_output(_fitted(estimator, G), G)).all(), "The output is not finite.")


@_check
def _misses_no_edges(estimator: Any) -> None:
    """After a fit with edges, a plain array is refused, unless the edges make no difference."""
    model = _fitted(estimator)
    try:
        without_edges = _output(model, _X)
    except ValueError:
        return
    assert_allclose(without_edges, _output(model), atol=1e-7)


@_check
def _misses_no_groups(estimator: Any) -> None:
    """A fit without groups works, with a NoGroupsWarning unless they make no difference."""
    G = Graph(_X, _A)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", NoGroupsWarning)
        result = _output(_fitted(estimator, G))
    if not any(issubclass(each.category, NoGroupsWarning) for each in caught):
        assert_allclose(result, _output(_fitted(estimator)), atol=1e-7)
