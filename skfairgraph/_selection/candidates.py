"""The search of FairGNNClassifierCV: fitting candidates, scoring them and choosing."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from .._graph import Graph
from .._graph.categories import UNKNOWN
from .._methods.fair_gnn import FairGNNClassifier
from .._methods.fairest.transformer import FairESTTransformer
from .._tasks.base import Nodes
from .._tasks.classes import Classification
from ..metrics._confusion import defined_sum, roc_auc
from ..metrics._intervals import gap_interval
from ..metrics._scorers import collect_scores
from ..nn._reader import split_rows
from .running import run_fits

_MAX_PARITY_NODES = 50_000  # these measure ΔSP to half a point
_MAX_MEMBERS = 6  # of the average; each adds to the cost of a prediction
_NOISE_CONFIDENCE = 0.8  # the level of the interval by which a gap may be put down to noise
# A candidate with less than this share of the best one's gain over chance counts as constant.
_LEAST_SKILL = 0.25


@dataclass(frozen=True, eq=False)
class Candidate:
    settings: dict[str, Any]
    models: list[FairGNNClassifier]  # one a fold
    held_out: np.ndarray  # probabilities of the scored nodes
    everyone: np.ndarray  # probabilities of the nodes that parity is taken over


class Search:
    """Fits candidates on the folds, scores them and chooses among them."""

    def __init__(
        self,
        template: FairGNNClassifier,
        task: Classification,
        folds: list[tuple[Nodes, Nodes]],
        *,
        max_gap: float,
        scoring: str,
    ) -> None:
        self.template, self.task, self.folds = template, task, folds
        self.max_gap, self.scoring = max_gap, scoring
        self.is_bounded = max_gap < 1 and task.has_groups
        self.scored = Nodes.joined([held_out for _, held_out in folds])
        n_nodes, rng = task.observed.n_nodes, np.random.default_rng(template.random_state)
        rows = split_rows(n_nodes, _MAX_PARITY_NODES, rng)[0]
        self.everyone = Nodes(rows, np.full(len(rows), UNKNOWN), np.ones(len(rows)))
        # Intervals need counts of nodes, and not of weights.
        self.count_scored = task.counter(replace(self.scored, weights=np.ones(len(self.scored))))
        self.count_weighted, self.count_everyone = map(task.counter, (self.scored, self.everyone))

    def run(
        self, settings: list[dict[str, Any]], n_jobs: int | None, verbose: bool
    ) -> list[Candidate]:
        shared = self.task, self.folds, self.everyone.rows
        arguments = [(self.template, each, *shared) for each in settings]
        return run_fits(
            _fit_candidate, arguments, n_jobs=n_jobs, name="candidates", verbose=verbose
        )

    def scores(self, candidate: Candidate) -> dict[str, float]:
        confusion = self.count_weighted(candidate.held_out.argmax(axis=1))
        gaps = (confusion.gap(name) for name in ("delta_sp", "delta_eo"))
        scores = collect_scores(confusion, roc_auc(self.scored.labels, candidate.held_out.T), *gaps)
        parity = self.count_everyone(candidate.everyone.argmax(axis=1)).gap("delta_sp")
        return {**scores, "delta_sp_all_nodes": parity}

    def merit(self, candidate: Candidate) -> float:
        """The mean of the score and AUC, which is less noisy than the score alone."""
        scores = self.scores(candidate)
        return defined_sum(scores[self.scoring], scores["roc_auc"]) / 2

    def excess(self, candidate: Candidate) -> float:
        """How far the larger gap is over the bound, after what noise could explain."""
        if not self.is_bounded:
            return 0.0
        bound, everyone = self.max_gap, self.count_everyone(candidate.everyone.argmax(axis=1))
        # ΔSP is taken over all nodes. On a small graph the bound is raised to its noise.
        parity = everyone.gap("delta_sp")
        resolution = (gap_interval(everyone, "delta_sp", _NOISE_CONFIDENCE)[1] - parity) / 2
        scored = self.count_scored(candidate.held_out.argmax(axis=1))
        opportunity = gap_interval(scored, "delta_eo", _NOISE_CONFIDENCE)[0]
        return float(np.nanmax([0, parity - max(bound, resolution), opportunity - bound]))

    def choose(
        self, candidates: list[Candidate], rows: list[dict[str, float]]
    ) -> tuple[list[int], np.ndarray]:
        """The positions of the candidates to average, and a mask of those that qualify."""
        table = pd.DataFrame(rows)
        skill = table["balanced_accuracy"].to_numpy() - 1 / len(np.unique(self.scored.labels))
        is_useful = skill >= min(skill.max(), _LEAST_SKILL * skill.max())
        excess = np.where(is_useful, [self.excess(each) for each in candidates], np.inf)
        qualifies = excess <= 0
        if not qualifies.any():
            return [int(excess.argmin())], qualifies
        merits = np.where(qualifies, [self.merit(each) for each in candidates], -np.inf)
        noise = np.sqrt(merits.max() * (1 - merits.max()) / len(self.scored))
        close = np.flatnonzero(merits >= merits.max() - noise)
        order = table["delta_sp_all_nodes"].to_numpy() if self.is_bounded else -merits
        chosen = close[np.argsort(order[close], kind="stable")][:_MAX_MEMBERS].tolist()
        while self.excess(average([candidates[place] for place in chosen])) > 0:
            chosen.pop()  # an average of fair models need not be fair
        return chosen, qualifies


def _fit_candidate(
    template: FairGNNClassifier,
    settings: dict[str, Any],
    task: Classification,
    folds: list[tuple[Nodes, Nodes]],
    everyone: np.ndarray,
) -> Candidate:
    graph, n_classes, models, held_out = task.graph, len(task.classes), [], []
    parameters = {**template.get_params(), **settings}
    if parameters.pop("fairest"):
        graph = FairESTTransformer(random_state=template.random_state).fit_transform(graph)
    for train, test in folds:
        # A fold's test nodes score the candidate, so they must not also choose its checkpoint.
        validation = (graph[test.rows], test.labels) if task.is_split_by_user else None
        models.append(FairGNNClassifier(**parameters))
        models[-1]._fit(graph[train.rows], train.labels, train.weights, validation)
        held_out.append(mean_probabilities(models[-1:], graph[test.rows], n_classes))
    return Candidate(
        settings,
        models,
        np.vstack(held_out),
        mean_probabilities(models, graph[everyone], n_classes),
    )


def average(candidates: list[Candidate]) -> Candidate:
    held_out, everyone = zip(*((each.held_out, each.everyone) for each in candidates), strict=True)
    return Candidate({}, [], np.mean(held_out, axis=0), np.mean(everyone, axis=0))


def mean_probabilities(models: list[FairGNNClassifier], graph: Graph, n_classes: int) -> np.ndarray:
    total = np.zeros((len(graph), n_classes))
    for model in models:
        total[:, model.classes_] += model.predict_proba(graph)
    return total / len(models)
