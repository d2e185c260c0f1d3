"""Many candidates on the same folds, and a blend of those that help."""

import warnings
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import softmax

from .._base.classifier import GraphClassifier
from .._base.tags import takes_graphs
from .._compose.neighbour_labels import NeighbourLabels
from .._graph import Graph
from .._graph.data import GraphData
from .._tasks.base import Nodes
from .._tasks.classes import Classification
from .._tasks.folds import CV, NO_FOLD, Fold, make_folds
from .._tasks.reading import read_classification
from .._utils.params import BOOLEAN, N_JOBS, NONE, SEED, VERBOSE, Rules, having, list_of
from .._utils.seeds import draw_seed
from .._utils.text import one_line_repr
from ..exceptions import ConstantPredictionWarning
from .candidates import default_candidates, fit_candidate, probabilities_of
from .cluster import on_active_cluster
from .pooling import fit_pool, logs_of
from .running import one_thread, run_fits

CANDIDATES = list_of(having("fit", "predict"))
_LEAST_WEIGHT = 0.01  # of a member, so that it still breaks ties; it changes next to no decision
_MAX_MEMBERS = 5  # each adds to the cost of a prediction, and a sixth adds next to nothing
_LEAST_SHARE = 0.2  # of the heaviest one's weight, for a candidate to be worth its time


class GraphBlendClassifier(GraphClassifier):
    """The most accurate model that it can find, with calibrated probabilities and no bound.

    Every candidate is fitted on the first fold. After each fold, those that add least to a blend of
    the held-out predictions drop out, by halves. The last few are the members: each averages its
    folds' models, and their log probabilities are summed with weights that the held-out nodes set.
    It is the ``estimator_`` of :class:`FairGNNClassifierCV`.

    Parameters
    ----------
    candidates : list of classifiers, default=None
        The models to choose from. One that does not take graphs gets ``G.X``. By default they are
        linear models and boosted trees, with and without the neighbours' columns, and small and
        large networks.
    neighbour_labels, cv, n_jobs, verbose, random_state
        As for :class:`FairGNNClassifierCV`.

    Attributes
    ----------
    members_ : list of list of classifiers
        For each member, its model of each fold.
    weights_, offsets_ : ndarray
        The weight of each member, and what is added to each class's log probability.
    results_ : list of dict
        For each ``candidate``, by its ``repr``: the ``n_folds`` that it lasted, its held-out
        ``accuracy`` and ``log_loss`` on them, and its ``weight``.

    Examples
    --------
    >>> from skfairgraph import GraphBlendClassifier
    >>> from skfairgraph.datasets import make_biased_graph
    >>> G, y = make_biased_graph(1000, random_state=0)
    >>> GraphBlendClassifier(random_state=0).fit(G[:500], y[:500]).score(G[500:], y[500:]) > 0.78
    True
    """

    parameter_rules: ClassVar[Rules] = {
        "candidates": CANDIDATES | NONE,
        "neighbour_labels": BOOLEAN,
        "cv": CV,
        "n_jobs": N_JOBS,
        "verbose": VERBOSE,
        "random_state": SEED,
    }

    def __init__(
        self,
        candidates: Any = None,
        *,
        neighbour_labels: bool = False,
        cv: Any = "auto",
        n_jobs: int | None = None,
        verbose: bool = False,
        random_state: Any = None,
    ) -> None:
        self.candidates = candidates
        self.neighbour_labels = neighbour_labels
        self.cv = cv
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state

    def needs_groups(self) -> bool:
        return False

    def needs_edges(self) -> bool:
        return self.neighbour_labels or self.candidates is None or takes_graphs(self.candidates)

    def takes_label_columns(self, data: GraphData) -> bool:
        return True

    def fit(
        self,
        G: Any,
        y: Any,
        *,
        sample_weight: Any = None,
        validation: Any = None,
        groups: Any = None,
    ) -> Self:
        """Search and blend. The arguments are those of :meth:`FairGNNClassifierCV.fit`."""
        graph, seed = self.validate_graph(G, reset=True), draw_seed(self.random_state)
        task = read_classification(graph, y, sample_weight, validation, 0, None, seed)
        return self._fit_folds(task, make_folds(task, graph, self.cv, groups, seed), seed)

    @one_thread()
    def _fit_folds(self, task: Classification, folds: list[Fold], seed: int) -> Self:
        self.validate_graph(task.graph, reset=True)
        self.classes_, candidates = task.classes, self.candidates
        if candidates is None:
            candidates = default_candidates(self.has_edges_)
        models: list[list[Any]] = [[] for _ in candidates]
        logs: list[list[np.ndarray]] = [[] for _ in candidates]
        running = list(range(len(candidates)))
        # Each fold reads its own training labels, so that its held-out nodes are like new ones.
        self.neighbour_labels_ = [
            NeighbourLabels().fit(task.graph[train.rows], task.classes[train.labels])
            for train, _ in folds
            if self.neighbour_labels
        ]
        for number in range(len(folds)):
            fits = self._fit_fold(
                [candidates[place] for place in running], task, folds, number, seed
            )
            for place, (model, held_out) in zip(running, fits, strict=True):
                models[place].append(model)
                logs[place].append(held_out)
            scored = Nodes.joined([each.held_out for each in folds[: number + 1]])
            is_last = number == len(folds) - 1
            n_kept = _MAX_MEMBERS if is_last else max(_MAX_MEMBERS, len(running) // 2)
            running = _most_useful(running, logs, scored, n_kept)
        self.weights_, (self.offsets_,) = _fit_weights(running, logs, scored)
        self.weights_ = np.maximum(self.weights_, _LEAST_WEIGHT)
        self.members_ = [models[place] for place in running]
        weights = dict(zip(running, self.weights_.tolist(), strict=True))
        self.results_ = [
            {
                "candidate": one_line_repr(each),
                **_scores(logs[at], scored),
                "weight": weights.get(at, 0.0),
            }
            for at, each in enumerate(candidates)
        ]
        return self

    def _fit_fold(
        self, candidates: list[Any], task: Classification, folds: list[Fold], number: int, seed: int
    ) -> list[tuple[Any, np.ndarray]]:
        """Each candidate's model, and its log-probabilities for the fold's held-out nodes."""
        no_graph: Any = None  # it travels by itself, so that a cluster's workers can keep it
        job = replace(task, graph=no_graph), folds[number], seed + number
        name = f"fold {number + 1} of {len(folds)}"
        with on_active_cluster(self._graph_of_fold(task.graph, number)) as graph:
            arguments = [(each, graph, *job) for each in candidates]
            return run_fits(_fit, arguments, n_jobs=self.n_jobs, name=name, verbose=self.verbose)

    def predict_proba(self, G: Any) -> np.ndarray:
        """The probability of each class, of shape (n_nodes, n_classes). Groups are not needed."""
        return self._predict(self.validate_graph(G, reset=False), NO_FOLD)

    def _predict(self, graph: Graph, fold: int) -> np.ndarray:
        """The probabilities from one fold's models or, at NO_FOLD, from the average of all."""
        numbers = range(len(self.members_[0])) if fold == NO_FOLD else [fold]
        return self._pool(sum(self._of_members(graph, each) for each in numbers) / len(numbers))

    def _predict_by_fold(self, graph: Graph) -> np.ndarray:
        """The probabilities from each fold's models, and last from their average."""
        folds = [self._of_members(graph, number) for number in range(len(self.members_[0]))]
        return np.array([*map(self._pool, folds), self._pool(sum(folds) / len(folds))])

    def _of_members(self, graph: Graph, fold: int) -> np.ndarray:
        view = self._graph_of_fold(graph, fold)
        return np.array(
            [probabilities_of(each[fold], view, self.classes_) for each in self.members_]
        )

    def _pool(self, probabilities: Any) -> np.ndarray:
        return softmax(
            np.tensordot(self.weights_, logs_of(probabilities), 1) + self.offsets_, axis=1
        )

    def _graph_of_fold(self, graph: Graph, number: int) -> Graph:
        return self.neighbour_labels_[number].transform(graph) if self.neighbour_labels_ else graph


def _fit(
    candidate: Any, graph: Graph, task: Classification, fold: Fold, seed: int
) -> tuple[Any, np.ndarray]:
    task = replace(task, graph=graph.whole)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConstantPredictionWarning)  # only the blend decides
        model = fit_candidate(candidate, task, fold.train, seed)
    return model, logs_of(probabilities_of(model, task.graph[fold.held_out.rows], task.classes))


def _fit_weights(
    places: list[int], logs: list[list[np.ndarray]], nodes: Nodes
) -> tuple[np.ndarray, np.ndarray]:
    return fit_pool(np.array([np.vstack(logs[at]) for at in places]), nodes.labels, nodes.weights)


def _most_useful(
    places: list[int], logs: list[list[np.ndarray]], nodes: Nodes, limit: int
) -> list[int]:
    """The candidates with the most weight in a blend of them all, the heaviest first."""
    weights, _ = _fit_weights(places, logs, nodes)
    order = np.argsort(-weights, kind="stable")[:limit]
    kept = [places[at] for at in order if weights[at] >= _LEAST_SHARE * weights.max()]
    # Trees may give most nodes one score, and no rule could part those. A smooth model breaks ties.
    n_scores = {at: len(np.unique(logs[at][0][:, 0])) for at in places}
    smooth = [at for at in places if 2 * n_scores[at] > max(n_scores.values())]
    if not set(smooth) & set(kept):
        kept.append(min(smooth, key=lambda at: _scores(logs[at], nodes)["log_loss"]))
    return kept


def _scores(logs: list[np.ndarray], scored: Nodes) -> dict[str, Any]:
    joined = np.vstack(logs)
    nodes = scored[: len(joined)]
    losses = -joined[np.arange(len(nodes)), nodes.labels]
    return {
        "n_folds": len(logs),
        "accuracy": float(np.average(joined.argmax(axis=1) == nodes.labels, weights=nodes.weights)),
        "log_loss": float(np.average(losses, weights=nodes.weights)),
    }
