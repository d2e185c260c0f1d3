"""A fair GNN that tunes itself."""

import warnings
from itertools import product
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from .._base.classifier import GraphClassifier
from .._methods.fair_gnn import FairGNNClassifier
from .._tasks.base import Nodes
from .._tasks.classes import Classification
from .._tasks.reading import read_classification
from .._tasks.splits import hold_out, make_folds
from .._utils.params import NONE, SEED, VERBOSE, Rule, Rules, integer, one_of, real
from .._utils.seeds import draw_seed
from ..exceptions import GapNotMetWarning
from ..nn._encoders import ENCODER
from ..nn._runtime import DEVICE
from .candidates import Candidate, Search, average, mean_probabilities

_RIDGE = {"sparsity": 0.0, "weight_decay": 0.05}  # for many weak columns and few labels
_USUAL = {"sparsity": 0.3, "weight_decay": 0.001}
_LASSO = {"sparsity": 1.0, "weight_decay": 0.01}  # for a few strong columns
_MANY_LABELS = 4000  # a held-out quarter of these measures accuracy to about a point


def _list_of(rule: Rule) -> Rule:
    return Rule(
        f"a non-empty list, each item {rule.description}",
        lambda value: (
            isinstance(value, list | tuple) and bool(value) and all(map(rule.accepts, value))
        ),
    )


class FairGNNClassifierCV(GraphClassifier):
    """The best GNN whose gaps stay within a bound.

    It first tries each encoder with two or three kinds of regularisation, and then the penalty's
    strengths, with and without FairEST, on the best two. A candidate qualifies if its ΔSP over all
    nodes and its ΔEO on the held-out nodes are within ``max_gap``, as far as sampling noise lets
    one tell, and it is not nearly constant. The held-out nodes cannot rank the qualifiers within a
    standard error of the best, so the fairest of those are averaged. Where none qualifies, it
    warns and takes the closest.

    Parameters
    ----------
    max_gap : float, default=0.02
        The bound on each of ΔSP and ΔEO. At 1 there is none, and no penalty is tried.
    scoring : {"accuracy", "balanced_accuracy", "f1", "roc_auc"}, default="accuracy"
        What to maximise. With ``"balanced_accuracy"`` the classes are weighted to match.
    encoders : list, default=("gcn", "sage", "mlp")
        The values of :class:`FairGNNClassifier`'s ``encoder`` to try.
    lams : list of float, default=(0.5, 2, 8)
        The values of its ``lam`` to try, beside zero.
    cv : int or "auto", default="auto"
        The number of folds, where ``fit`` gets no ``validation``; the folds' models are averaged.
        ``"auto"`` is three under 4,000 labels, and else one held-out quarter.
    max_epochs, pos_label, device, random_state
        As for :class:`FairGNNClassifier`.
    n_jobs : int, default=None
        Candidates to fit in parallel, each on one thread. It does not change the result.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    frontier_ : pandas.DataFrame
        A row for each candidate: its settings, its held-out scores, ``delta_sp_all_nodes``, whether
        it ``qualifies``, and whether it was ``selected``.
    best_params_ : dict
        The settings of the selected candidate with the best score.
    gap_met_ : bool
        Whether any candidate qualified.
    estimators_ : list of FairGNNClassifier
        The models that are averaged. Their classes are positions in ``classes_``.

    Examples
    --------
    >>> from skfairgraph import FairGNNClassifierCV
    >>> from skfairgraph.datasets import make_biased_graph
    >>> G, y = make_biased_graph(base_rate_gap=0.1, random_state=0)
    >>> model = FairGNNClassifierCV(max_gap=0.05, random_state=0)
    >>> model.fit(G[:500], y[:500], validation=(G[500:1000], y[500:1000])).gap_met_
    True
    """

    parameter_rules: ClassVar[Rules] = {
        "max_gap": real(0, 1),
        "scoring": one_of("accuracy", "balanced_accuracy", "f1", "roc_auc"),
        "encoders": _list_of(ENCODER),
        "lams": _list_of(real(0)),
        "cv": integer(2) | one_of("auto"),
        "max_epochs": integer(1),
        "n_jobs": Rule("an integer", lambda value: isinstance(value, int)) | NONE,
        "device": DEVICE,
        "verbose": VERBOSE,
        "random_state": SEED,
    }

    def __init__(
        self,
        *,
        max_gap: float = 0.02,
        scoring: str = "accuracy",
        encoders: Any = ("gcn", "sage", "mlp"),
        lams: Any = (0.5, 2, 8),
        cv: int | str = "auto",
        max_epochs: int = 200,
        pos_label: Any = None,
        n_jobs: int | None = None,
        device: Any = "auto",
        verbose: bool = False,
        random_state: Any = None,
    ) -> None:
        self.max_gap = max_gap
        self.scoring = scoring
        self.encoders = encoders
        self.lams = lams
        self.cv = cv
        self.max_epochs = max_epochs
        self.pos_label = pos_label
        self.n_jobs = n_jobs
        self.device = device
        self.verbose = verbose
        self.random_state = random_state

    def needs_groups(self) -> bool:
        return self.max_gap < 1

    @property
    def frontier_(self) -> pd.DataFrame:
        return pd.DataFrame(self.candidate_scores_)

    def fit(self, G: Any, y: Any, *, sample_weight: Any = None, validation: Any = None) -> Self:
        """Search, and keep the best. The arguments are those of :meth:`FairGNNClassifier.fit`."""
        graph, seed = self.validate_graph(G, reset=True), draw_seed(self.random_state)
        task = read_classification(graph, y, sample_weight, validation, 0, self.pos_label, seed)
        template = FairGNNClassifier(
            max_epochs=self.max_epochs,
            patience=30,
            class_weight="balanced" if self.scoring == "balanced_accuracy" else None,
            pos_label=task.positive,
            device=self.device,
            random_state=seed,
        )
        folds = self._folds(task, seed)
        search = Search(template, task, folds, max_gap=self.max_gap, scoring=self.scoring)
        self.classes_ = task.classes

        regularisers = [_USUAL, _LASSO]
        if len(task.train) < _MANY_LABELS:
            regularisers.insert(0, _RIDGE)
        plain = {"lam": 0.0, "fairest": False}
        pairs = product(self.encoders, regularisers)
        settings = [{"encoder": each, **plain, **more} for each, more in pairs]
        candidates = search.run(settings, self.n_jobs, self.verbose)
        if search.is_bounded:
            settings = self._penalised(sorted(candidates, key=search.merit, reverse=True))
            candidates += search.run(settings, self.n_jobs, self.verbose)

        rows = [search.scores(each) for each in candidates]
        chosen, qualifies = search.choose(candidates, rows)
        self.gap_met_ = bool(qualifies.any())
        self.estimators_ = [model for place in chosen for model in candidates[place].models]
        self.gaps_in_sample_ = search.is_bounded
        self.best_params_ = candidates[
            max(chosen, key=lambda place: rows[place][self.scoring])
        ].settings
        self.candidate_scores_ = [
            {
                **each.settings,
                **row,
                "qualifies": bool(qualifies[place]),
                "selected": place in chosen,
            }
            for place, (each, row) in enumerate(zip(candidates, rows, strict=True))
        ]
        self._warn(average([candidates[place] for place in chosen]), rows[chosen[0]])
        return self

    def _folds(self, task: Classification, seed: int) -> list[tuple[Nodes, Nodes]]:
        if task.is_split_by_user:
            return [(task.train, task.validation)]
        folds = None
        if self.cv != "auto":
            folds = make_folds(task.train, int(self.cv), seed)
        elif len(task.train) < _MANY_LABELS:
            folds = make_folds(task.train, 3, seed)
        return folds or [hold_out(task.train, 0.25, seed)]

    def _penalised(self, ranked: list[Candidate]) -> list[dict[str, Any]]:
        best = ranked[0].settings
        others = [each.settings for each in ranked if each.settings["encoder"] != best["encoder"]]
        lams = sorted(set(self.lams) - {0})
        return [
            *({**settings, "lam": lam} for settings in [best, *others[:1]] for lam in lams),
            *({**best, "lam": lam, "fairest": True} for lam in lams[:2]),
        ]

    def _warn(self, final: Candidate, closest: dict[str, float]) -> None:
        if len(np.unique(final.held_out.argmax(axis=1))) == 1:
            self._warn_of_constant("scoring='balanced_accuracy'")
        if not self.gap_met_:
            warnings.warn(
                f"No candidate keeps both gaps within max_gap={self.max_gap}. The closest is "
                f"taken, with ΔSP {closest['delta_sp_all_nodes']:.3f} and ΔEO "
                f"{-closest['neg_delta_eo']:.3f}. See frontier_, and FairThresholdClassifier.",
                GapNotMetWarning,
                stacklevel=3,
            )

    def predict_proba(self, G: Any) -> np.ndarray:
        """The mean of the selected models' probabilities, of shape (n_nodes, n_classes)."""
        graph = self.validate_graph(G, reset=False)
        return mean_probabilities(self.estimators_, graph, len(self.classes_))
