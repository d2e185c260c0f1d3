"""The best rule for given aims, on a smooth model of the decisions.

Decisions are softened, and rates are taken over probabilities in place of labels, so that there are
gradients with little noise. The model is trusted only for those: the caller anchors it at the rates
that were really counted, and evaluates the result on the real decisions.
"""

import numpy as np
from scipy import sparse
from scipy.optimize import OptimizeResult, minimize
from scipy.special import softmax

from .._graph.categories import UNKNOWN
from .._utils.seeds import private_generator
from ..metrics._confusion import RATIO
from .evaluation import Column, Evaluator, differences
from .scores import Rule, Scores

_SAMPLE, _LEAST_PER_GROUP = 4000, 200  # nodes; gradients are then known to about a tenth
# The softening, in logits, is this over the cube root of the nodes, as a kernel's bandwidth is.
_TEMPERATURE = 3.0
# The weight of a squared violation against the score. One point of violation then outweighs a
# point of accuracy, and the multipliers of the augmented Lagrangian remove what is left.
_PENALTY = 300.0
_MAX_ITERATIONS = 40  # each solve starts near its answer
# The trust region: the most that one solve may move the logits. Further out, the model is poor.
_REACH = 0.4
# Where most scores are near 0 or 1, no node may be near the threshold, and the gradient vanishes.
# So where a solve leaves over half of a violation of this size, a softer model, which may go this
# far, is asked for another start.
_STUCK, _SOFTER, _FAR = 0.005, 4.0, 1.5


class Solver:
    """Solves for one set of aims after another, and carries the multipliers along."""

    def __init__(self, evaluator: Evaluator, columns: list[Column]) -> None:
        self.goal, self.n_groups = evaluator.goal, evaluator.n_groups
        nodes, weights = _sample(evaluator.scores.groups, evaluator.n_groups)
        self.scores = scores = evaluator.scores[nodes]
        self.temperature = _TEMPERATURE / len(nodes) ** (1 / 3)
        self.is_ratio = np.array([each.gap == RATIO for each in columns], dtype=bool)
        self.weights = weights / weights.sum()
        self.utilities = evaluator.gains[:, None] * scores.probabilities * self.weights
        self.averages = _averages(scores, evaluator.n_groups, columns)
        self.transposed = self.averages.T.tocsr()
        self.multipliers = np.zeros((evaluator.n_groups, evaluator.n_groups, len(columns)))
        self.rate_multiplier = 0.0
        self.has_converged = False  # the last solve ended well within its reach
        # In these coordinates a step of 1 moves the logits by about 1, in whichever direction.
        moments = (scores.membership * self.weights) @ scores.membership.T
        sizes, directions = np.linalg.eigh(moments)
        self.basis = directions / np.sqrt(np.maximum(sizes, 1e-3 * sizes.max()))

    def decisions(self, rule: Rule, softness: float = 1.0) -> np.ndarray:
        """The sampled nodes' soft decisions, of shape (classes, nodes)."""
        logits = rule.apply(self.scores.logits, self.scores.membership)
        return softmax(logits / (softness * self.temperature), axis=0)

    def rates(self, decisions: np.ndarray) -> np.ndarray:
        """By group and column. They are above zero, for the sake of the ratio's logarithm."""
        return (self.averages @ decisions.ravel()).reshape(self.multipliers.shape[1:]) + 1e-4

    def values(self, rates: np.ndarray) -> np.ndarray:
        return np.where(self.is_ratio, np.log(rates), rates)

    def solve(self, start: Rule, values: np.ndarray, aims: np.ndarray) -> Rule:
        """The best rule near ``start``, whose real rates are ``values``, within ``aims``.

        ``aims[g, h, c]`` is the most by which group g's value may exceed group h's in column c.
        """
        problem = _Problem(self, start, values, aims, 1.0)
        result = problem.minimise(problem.origin, _REACH)
        before, after = (
            problem.violations(x)[0].max(initial=0) for x in (problem.origin, result.x)
        )
        if after > max(_STUCK, before / 2):
            softer = _Problem(self, start, values, aims, _SOFTER)
            other = problem.minimise(softer.minimise(softer.origin, _FAR).x, _FAR)
            result = min(result, other, key=lambda each: each.fun)
        self.multipliers, self.rate_multiplier, *_ = problem.violations(result.x)
        self.has_converged = bool(np.abs(result.x - problem.origin).max() < _REACH / 2)
        return problem.rule_at(result.x)


class _Problem:
    """One solve. Its variables are the models' weights, and the steps from the start's shifts."""

    def __init__(
        self, solver: Solver, start: Rule, values: np.ndarray, aims: np.ndarray, softness: float
    ) -> None:
        self.solver, self.start, self.softness = solver, start, softness
        self.origin = np.append(start.mixture, np.zeros(start.shifts.size))
        decisions = solver.decisions(start, softness)
        offsets = values - solver.values(solver.rates(decisions))
        room = aims - differences(offsets) - solver.multipliers
        self.room = np.nan_to_num(room, nan=np.inf)  # a group too small to measure is free
        self.rate = self._rate(decisions) - solver.rate_multiplier

    def minimise(self, x: np.ndarray, reach: float) -> OptimizeResult:
        limits = [(0, 1)] * len(self.start.mixture) + [(-reach, reach)] * self.start.shifts.size
        options = {"maxiter": _MAX_ITERATIONS, "ftol": 1e-7, "gtol": 1e-6}
        return minimize(self._loss, x, jac=True, method="L-BFGS-B", bounds=limits, options=options)

    def rule_at(self, x: np.ndarray) -> Rule:
        weights, steps = np.split(x, [len(self.start.mixture)])
        shifts = self.start.shifts + self.solver.basis @ steps.reshape(self.start.shifts.shape)
        return Rule(weights / weights.sum() if weights.any() else self.start.mixture, shifts)

    def violations(self, x: np.ndarray) -> tuple[np.ndarray, float, np.ndarray, np.ndarray]:
        """How far each difference and the selection rate are off, and the decisions and rates."""
        decisions = self.solver.decisions(self.rule_at(x), self.softness)
        rates = self.solver.rates(decisions)
        excess = np.maximum(differences(self.solver.values(rates)) - self.room, 0)
        return excess, self._rate(decisions) - self.rate, decisions, rates

    def _rate(self, decisions: np.ndarray) -> float:
        """The share of the nodes that is selected, or 0 where any share will do."""
        goal = self.solver.goal
        return decisions[goal.positive] @ self.solver.weights if goal.selection_rate else 0.0

    def _loss(self, x: np.ndarray) -> tuple[float, np.ndarray]:
        """The augmented Lagrangian and its gradient. ``d_name`` is the gradient in ``name``."""
        solver, scores, n_models = self.solver, self.solver.scores, len(self.start.mixture)
        excess, rate, decisions, rates = self.violations(x)
        penalty = _PENALTY / 2 * (np.vdot(excess, excess) + rate**2)
        loss = penalty - np.vdot(solver.utilities, decisions)

        d_value = _PENALTY * (excess.sum(axis=1) - excess.sum(axis=0))
        d_rate = d_value / np.where(solver.is_ratio, rates, 1)
        d_decision = (solver.transposed @ d_rate.ravel()).reshape(
            decisions.shape
        ) - solver.utilities
        if rate:
            d_decision[solver.goal.positive] += _PENALTY * rate * solver.weights
        d_decision -= np.einsum("kn,kn->n", d_decision, decisions)  # through the softmax
        d_logit = d_decision * decisions / (self.softness * solver.temperature)
        d_shift = solver.basis.T @ (scores.membership @ d_logit.T)
        d_share, total = scores.logits.reshape(n_models, -1) @ d_logit.ravel(), x[:n_models].sum()
        d_weight = (d_share - x[:n_models] @ d_share / (total + 1e-12)) / (total + 1e-12)
        return loss, np.append(d_weight * (n_models > 1), d_shift)


def _sample(groups: np.ndarray, n_groups: int) -> tuple[np.ndarray, np.ndarray]:
    """About as many nodes of each group, and how many nodes each of them stands for."""
    sizes = np.bincount(groups + 1, minlength=n_groups + 1)
    quota = max(_SAMPLE / np.count_nonzero(sizes), _LEAST_PER_GROUP)
    chances = np.minimum(quota / sizes[groups + 1], 1)
    nodes = np.flatnonzero(private_generator().random(len(groups)) < chances)
    return nodes, 1 / chances[nodes]


def _averages(scores: Scores, n_groups: int, columns: list[Column]) -> sparse.csr_array:
    """The matrix from soft decisions, flattened, to each group's rate in each column."""
    known = np.flatnonzero(scores.groups != UNKNOWN)
    groups = scores.groups[known]
    matrix = sparse.csr_array((n_groups * len(columns), scores.probabilities.size))
    for place, column in enumerate(columns):
        weights = column.node_weights(scores.probabilities)[known]
        weights = weights / (np.bincount(groups, weights)[groups] + 1e-12)
        cells = groups * len(columns) + place, column.label * len(scores) + known
        matrix += sparse.csr_array((weights, cells), shape=matrix.shape)
    return matrix
