"""The most accurate model within a bound, which needs no groups to predict."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import clone

from .._graph import Graph
from .._graph.categories import UNKNOWN
from .._graph.data import GraphData
from .._methods.fair_gnn import FairGNNClassifier
from .._models.blend import CANDIDATES, GraphBlendClassifier
from .._models.candidates import (
    ENCODERS,
    MAX_EPOCHS,
    default_candidates,
    uses_groups,
)
from .._models.description import describe_blend
from .._rules.bounded import BoundedClassifier
from .._rules.by_fold import ByFold
from .._rules.evaluation import Trial
from .._rules.group_model import (
    assign_folds,
    copies_of_groups,
    fit_group_model,
    without_columns,
)
from .._rules.held_out import HeldOut
from .._rules.path import Choice
from .._rules.score_scale import to_probabilities, to_scores
from .._rules.scores import Rule
from .._tasks.classes import Classification, argmax_of_rows
from .._tasks.folds import CV, NO_FOLD, Fold, make_folds
from .._utils.params import BOOLEAN, N_JOBS, NONE, SEED, VERBOSE, Rules, integer, list_of, real
from .._utils.seeds import draw_seed
from ..nn._encoders import ENCODER
from ..nn._runtime import DEVICE

# Above this mean probability of the likeliest group, description_ says that it decides by group.
_NEARLY_CERTAIN = 0.95


class FairGNNClassifierCV(BoundedClassifier):
    """The most accurate model whose gaps stay within a bound, and a verdict on that bound.

    It first blends the best of many candidates, with no regard to fairness. It then sets a decision
    rule on held-out predictions, which shifts each node's threshold by the group that its columns
    and links suggest. Prediction does not need the groups.

    **The rule treats people by a proxy of their group.** Where that may not be done openly, pass
    ``infer_groups=False``.

    Parameters
    ----------
    max_gap : float, default=0.02
        The bound on each gap of ``constraint``. At 1 there is none.
    constraint : {"both", "delta_sp", "delta_eo", "delta_odds"}, default="both"
        The gaps to bound; ``"both"`` is ΔSP and ΔEO. Where the groups' base rates differ, both
        together cost much more than either: see ``frontier_``.
    min_ratio : float, default=None
        The lowest group's selection rate over the highest's must reach this, as in the four-fifths
        rule's 0.8. It applies beside ``max_gap``.
    selection_rate : float, default=None
        The share of the nodes to give the positive class.
    costs : (float, float), default=None
        The cost of a false positive and of a false negative, to minimise in place of ``scoring``.
    scoring : {"accuracy", "balanced_accuracy", "f1", "roc_auc"}, default="accuracy"
        What the decisions maximise. The blend is always fitted for the best probabilities, so
        ``"roc_auc"`` decides as ``"accuracy"`` does.
    infer_groups : bool, default=True
        Let the rule work through each node's expected group. A column that copies s is never used
        for that. If false, networks with a penalty on the gaps are mixed in instead, which costs
        more accuracy.
    neighbour_labels : bool, default=False
        Put :class:`NeighbourLabels` before the candidates. The model then holds people's labels.
    candidates : list of classifiers, default=None
        The models to choose from. One that does not take graphs gets ``G.X``, and one that uses
        the groups is mixed in where the bound needs it. By default they are linear models and
        boosted trees, with and without the neighbours' columns, and a small and a large network of
        each of ``encoders``.
    encoders : list, default=("gcn", "sage", "mlp")
        For the default candidates, the values of :class:`FairGNNClassifier`'s ``encoder``.
    lams : list of float, default=(0.5, 2, 8)
        With ``infer_groups=False`` and the default candidates, the best network is fitted again
        with each of these values of ``lam``.
    cv : int, splitter, list of (train, test) positions or "auto", default="auto"
        The folds, where ``fit`` gets no ``validation``; their models are averaged. ``"auto"`` is
        five, or three from 8,000 labels.
    max_epochs : int, default=40
        The most epochs for each of the default networks.
    pos_label, device, random_state
        As for :class:`FairGNNClassifier`.
    n_jobs : int, default=None
        Candidates to fit in parallel, each on one thread. It does not change the result.
    verbose : bool, default=False
        Show progress bars.

    Attributes
    ----------
    verdict_ : {"met", "missed", "unproven"}
        ``"met"``: every interval of ``gaps_`` lies within its bound. ``"missed"``: one lies beyond
        it, or only a nearly constant rule would do, and the closest other one was taken; this
        warns. ``"unproven"``: the data cannot tell.
    gap_met_ : bool
        Whether the verdict is ``"met"``.
    gaps_ : pandas.DataFrame
        For each bounded gap, and for ``selection_ratio``: the ``value`` to expect on new nodes of
        the same population, and the interval from ``low`` to ``high``.
    labels_needed_ : int or None
        For an unproven bound, about how many labels, in a graph grown to match, could prove it.
    small_groups_ : list
        The groups with under ten held-out nodes in a bounded rate, which leave it unproven.
    frontier_ : pandas.DataFrame
        Held-out scores with no bound, with each gap bounded alone and with both. ``price`` is the
        expected loss of score, and ``qualifies`` is false where that bound is missed.
    rule_path_ : ndarray of shape (n_rules, 2)
        The widest bounded gap and the accuracy of rules on the way from no bound to this one. Where
        only the ratio is bounded, the gap is ΔSP.
    description_ : str
        What the model is, in words.
    fold_ : int
        It is -1 where the folds' models are averaged. It is 0 where averaging would move the gaps
        or the selection rate, so that the first fold's models predict alone.
    estimator_ : GraphBlendClassifier
        The blend, which gives calibrated probabilities without the rule.
    estimators_ : list of classifiers
        The models of the blend's members, one for each member and fold.
    best_params_ : dict
        The parameters of the member with the most weight.

    Examples
    --------
    >>> from skfairgraph import FairGNNClassifierCV
    >>> from skfairgraph.datasets import make_biased_graph
    >>> G, y = make_biased_graph(30_000, random_state=0)
    >>> model = FairGNNClassifierCV(max_gap=0.1, constraint="delta_sp", random_state=0)
    >>> model.fit(G[:1000], y[:1000]).verdict_
    'met'
    >>> fewer = model.with_rule(G[:1000], y[:1000], selection_rate=0.3)
    >>> print(fewer.predict(G[1000:]).mean().round(1))
    0.3
    """

    parameter_rules: ClassVar[Rules] = {
        "infer_groups": BOOLEAN,
        "neighbour_labels": BOOLEAN,
        "candidates": CANDIDATES | NONE,
        "encoders": list_of(ENCODER),
        "lams": list_of(real(0)),
        "cv": CV,
        "max_epochs": integer(1),
        "n_jobs": N_JOBS,
        "device": DEVICE,
        "verbose": VERBOSE,
        "random_state": SEED,
    }

    def __init__(
        self,
        *,
        max_gap: float = 0.02,
        constraint: str = "both",
        min_ratio: float | None = None,
        selection_rate: float | None = None,
        costs: Any = None,
        scoring: str = "accuracy",
        infer_groups: bool = True,
        neighbour_labels: bool = False,
        candidates: Any = None,
        encoders: Any = ENCODERS,
        lams: Any = (0.5, 2, 8),
        cv: Any = "auto",
        max_epochs: int = MAX_EPOCHS,
        pos_label: Any = None,
        n_jobs: int | None = None,
        device: Any = "auto",
        verbose: bool = False,
        random_state: Any = None,
    ) -> None:
        self.max_gap = max_gap
        self.constraint = constraint
        self.min_ratio = min_ratio
        self.selection_rate = selection_rate
        self.costs = costs
        self.scoring = scoring
        self.infer_groups = infer_groups
        self.neighbour_labels = neighbour_labels
        self.candidates = candidates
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
        return self.max_gap < 1 or self.min_ratio is not None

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
        """Search, blend, and set the rule.

        Parameters
        ----------
        G, y
            As for :meth:`FairGNNClassifier.fit`.
        sample_weight : array-like of shape (n_nodes,), default=None
            Weights in training and calibration. The gaps count every node once.
        validation : (Graph, array-like), default=None
            Other nodes of the same graph, and their labels, in place of the folds. They weigh the
            candidates and set the rule, and no candidate trains on them.
        groups : array-like of shape (n_nodes,), default=None
            What must stay within one fold, such as a household or one customer's rows. The
            intervals allow for it. These are not the sensitive groups.

        Returns
        -------
        self
        """
        view, self.seed_ = self.validate_graph(G, reset=True), draw_seed(self.random_state)
        task = self._read_task(view, y, sample_weight, validation, self.pos_label)
        folds, candidates = self._make_folds(task, view, groups), self._candidates()
        options: dict[str, Any] = {"n_jobs": self.n_jobs, "verbose": self.verbose}

        def blend(candidates: list[Any], **more: Any) -> GraphBlendClassifier:
            model = GraphBlendClassifier(candidates, random_state=self.seed_, **options, **more)
            return model._fit_folds(task, folds, self.seed_)

        fair = [each for each in candidates if uses_groups(each)]
        accurate = [each for each in candidates if not uses_groups(each)] or fair
        self.estimator_ = blend(accurate, neighbour_labels=self.neighbour_labels)
        if self.candidates is None and not self.infer_groups:
            fair = self._penalised(candidates)
        # These are fitted without a bound too, so that with_rule can set one.
        self.penalised_ = [blend([each]) for each in fair if task.has_groups]
        held_out = self._note_folds(task, view, groups, folds)
        self.group_model_: Any = None
        self.copies_ = np.zeros(0, int)
        if self.infer_groups and task.has_groups:
            self.copies_ = copies_of_groups(task.observed)
            graph = without_columns(task.graph, self.copies_)
            assigned = self._group_folds(task, held_out)
            self.group_model_ = fit_group_model(graph, assigned, self.seed_, **options)
        self._set_rule(task, held_out)
        return self

    def _make_folds(self, task: Classification, view: Graph, groups: Any) -> list[Fold]:
        return make_folds(task, view, self.cv, groups, self.seed_)

    def _candidates(self) -> list[Any]:
        if self.candidates is not None:
            return list(self.candidates)
        shared = {"max_epochs": self.max_epochs, "device": self.device}
        return default_candidates(self.has_edges_, self.encoders, **shared)

    def _penalised(self, candidates: list[Any]) -> list[Any]:
        """The best of the networks, with each strength of the penalty."""
        losses = [
            result["log_loss"] if isinstance(each, FairGNNClassifier) else np.inf
            for each, result in zip(candidates, self.estimator_.results_, strict=True)
        ]
        best = clone(candidates[int(np.argmin(losses))]).set_params(pos_label=self.pos_label_)
        return [clone(best).set_params(lam=lam) for lam in sorted(set(self.lams) - {0})]

    def _group_folds(self, task: Classification, held_out: HeldOut) -> np.ndarray:
        n_folds = len(self.estimator_.members_[0])
        return assign_folds(held_out, task.observed.n_nodes, n_folds, self.seed_)

    def _predict_by_fold(
        self, task: Classification, held_out: HeldOut
    ) -> tuple[HeldOut, list[ByFold]]:
        """The probabilities of the accurate and the penalised models, and last the groups'."""
        rows = held_out.nodes.rows
        graph, models = task.graph[rows], [self.estimator_, *self.penalised_]
        predictions = [ByFold(each._predict_by_fold(graph), held_out.folds) for each in models]
        # Without a group model, every node is certain to be in one common group.
        values, folds = np.ones((2, len(rows), 1)), np.full(len(rows), NO_FOLD)
        if self.group_model_ is not None:
            values = self.group_model_._predict_by_fold(without_columns(graph, self.copies_))
            if task.observed.origin.digest == self.fingerprint_["graph"]:
                is_known = task.groups_of(rows) != UNKNOWN
                folds[is_known] = self._group_folds(task, held_out)[rows[is_known]]
        return held_out, [*predictions, ByFold(values, folds)]

    def _fit_rule(
        self, task: Classification, held_out: HeldOut, predictions: list[np.ndarray], fold: int
    ) -> tuple[Trial, Choice | None]:
        *probabilities, membership = predictions
        self.fold_, self.class_gains_ = fold, self._goal(task).class_gains(probabilities[0].T)
        self.certainty_ = float(membership.max(axis=1).mean())
        arrays = self._logits(probabilities), membership.T.copy(), probabilities[0].T.copy()
        rule, plain, choice = self._choose(task, held_out, *arrays, is_calibrated=True)
        self.mixture_, self.shifts_ = rule
        self.common_shift_ = membership.mean(axis=0) @ rule.shifts
        return plain, choice

    def _decide(self, predictions: list[np.ndarray], graph: Graph) -> np.ndarray:
        rule = Rule(self.mixture_, self.shifts_)
        return argmax_of_rows(rule.apply(self._logits(predictions[:-1]), predictions[-1].T))

    def _logits(self, probabilities: list[np.ndarray]) -> np.ndarray:
        """Each model's scores for the rule, with the classes weighted by what the goal pays."""
        weighted = (each * self.class_gains_ for each in probabilities)
        return np.array([to_scores(each / each.sum(axis=1, keepdims=True)) for each in weighted])

    @property
    def _shifts_by_group(self) -> bool:
        return bool(np.ptp(self.shifts_, axis=0).any())

    def predict_proba(self, G: Any) -> np.ndarray:
        """The probabilities after the rule, so that the highest is the prediction.

        They are calibrated only where there is no rule; those of ``estimator_`` always are. The
        bound holds for the decisions, and not for another cut-off: for one, set ``selection_rate``.

        Parameters
        ----------
        G : Graph, (X, A, s) tuple or array
            Any view of any graph with the features seen in ``fit``. Groups are not needed.

        Returns
        -------
        ndarray of shape (n_nodes, n_classes)
        """
        graph = self._read_new_graph(G)
        shifts, membership = self.shifts_[:1], np.ones((1, len(graph)))
        if self._shifts_by_group:
            others = without_columns(graph, self.copies_)
            shifts, membership = self.shifts_, self.group_model_._predict(others, self.fold_).T
        return to_probabilities(self._mixed_logits(graph) + shifts.T @ membership)

    def _mixed_logits(self, graph: Graph) -> np.ndarray:
        models, used = [self.estimator_, *self.penalised_], np.flatnonzero(self.mixture_)
        logits = self._logits([models[place]._predict(graph, self.fold_) for place in used])
        return np.tensordot(self.mixture_[used], logits, 1)

    def _before_rule(self, G: Any) -> np.ndarray:
        graph = self.validate_graph(G, reset=False)
        if not self.mixture_[1:].any():
            return self.estimator_._predict(graph, self.fold_)
        return to_probabilities(self._mixed_logits(graph))

    def _after_common_rule(self, probabilities: np.ndarray) -> np.ndarray:
        is_weighted = self.mixture_[1:].any()  # by the class gains, before the models were mixed
        logits = to_scores(probabilities) if is_weighted else self._logits([probabilities])[0]
        return to_probabilities(logits + self.common_shift_[:, None])

    def _moved_by_group(self, G: Any, probabilities: np.ndarray) -> np.ndarray:
        if not self._shifts_by_group:
            return np.zeros(probabilities.shape)
        return self.predict_proba(G) - self._after_common_rule(probabilities)

    @property
    def estimators_(self) -> list[Any]:
        return [model for models in self.estimator_.members_ for model in models]

    @property
    def best_params_(self) -> dict[str, Any]:
        return self.estimators_[0].get_params(deep=False)

    @property
    def description_(self) -> str:
        parts = [describe_blend(self.estimator_)]
        if (share := self.mixture_[1:].sum()) > 0:
            parts.append(
                "They are mixed with those of models that were trained to close the gaps, which "
                f"have {share:.0%} of the weight."
            )
        if self._shifts_by_group:
            sources = "their other columns" + " and their links" * self.has_edges_
            parts.append(
                f"It infers each person's group from {sources}, "
                "and moves their threshold by that, so it treats people by a proxy of their group."
            )
            if self.certainty_ > _NEARLY_CERTAIN:
                parts.append(
                    "It is nearly always sure of the group, so in effect it decides by group."
                )
        elif self.group_model_ is not None:
            parts.append("It may infer groups, but this rule has one threshold for everyone.")
        return self._describe(parts)
