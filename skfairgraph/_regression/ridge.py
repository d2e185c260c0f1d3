"""Ridge regression that also tells what it would predict for each row had it not seen that row."""

from typing import NamedTuple

import numpy as np

# The penalties, as multiples of a column's mean variance. The largest gives a nearly constant fit.
# The first is for nearly equal columns whose difference matters. There is only one so small, since
# several would outweigh the others where labels are few.
_PENALTIES = np.append(1e-4, np.logspace(-1, 6, 22))
_ROUNDING = 1e-10  # of the largest eigenvalue
# A fit's odds of being the best are its error to the power −(this × the rows). A normal likelihood
# gives 0.5, but left-out errors share their rows. This did best in simulations of 15 to 150 labels.
_EVIDENCE = 0.15


class Ridge(NamedTuple):
    """A fit to several targets at once. Each array has a column for each target."""

    coefficients: np.ndarray
    intercepts: np.ndarray
    left_out: np.ndarray  # each row's prediction from the other rows
    error: float  # the mean squared error to expect of those


def fit_ridge(X: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> Ridge:
    """A mean over penalties, in which those of the least leave-one-out error count most.

    With many rows that is scikit-learn's ``RidgeCV``, which gives the left-out predictions only for
    all penalties at once, in an array that many groups would make too large.
    """
    shares, roots = weights / weights.sum(), np.sqrt(weights / weights.mean())[:, None]
    centres, means = shares @ X, shares @ targets
    inputs, centred = roots * (X - centres), roots * (targets - means)
    basis, variances = _left_singular_vectors(inputs)
    projections, squares = basis.T @ centred, basis**2

    def left_out_errors(penalty: float) -> np.ndarray:
        kept = variances / (variances + penalty)
        leverages = np.minimum(shares + squares @ kept, 1 - _ROUNDING)
        return (centred - basis @ (kept[:, None] * projections)) / (1 - leverages)[:, None]

    penalties = _PENALTIES * (np.mean(inputs**2) or 1.0)
    errors = np.array([np.mean(left_out_errors(each) ** 2) for each in penalties])
    chances = _chances(errors, len(X))
    inverse = chances @ (1 / (variances + penalties[:, None]))
    coefficients = inputs.T @ (basis @ (inverse[:, None] * projections))
    left_out = targets.astype(float)
    for chance, penalty in zip(chances, penalties, strict=True):
        if chance:
            left_out -= chance * left_out_errors(penalty) / roots
    return Ridge(coefficients, means - centres @ coefficients, left_out, chances @ errors)


def blend(fits: list[Ridge]) -> Ridge:
    """The mean of some fits to the same rows, weighted by their chances to be the best."""
    chances = _chances(np.array([each.error for each in fits]), len(fits[0].left_out))
    coefficients, intercepts, left_out, error = (
        np.average(field, axis=0, weights=chances) for field in zip(*fits, strict=True)
    )
    return Ridge(coefficients, intercepts, left_out, float(error))


def _chances(errors: np.ndarray, n_rows: int) -> np.ndarray:
    """How likely each fit is to be the best. With few rows, the least error is often luck."""
    odds = ((errors.min() + _ROUNDING) / (errors + _ROUNDING)) ** (_EVIDENCE * n_rows)
    odds[odds < _ROUNDING] = 0
    return odds / odds.sum()


def _left_singular_vectors(X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The left singular vectors and the squared singular values, from the smaller Gram matrix."""
    is_tall = len(X) > X.shape[1]
    variances, vectors = np.linalg.eigh(X.T @ X if is_tall else X @ X.T)
    is_real = variances > _ROUNDING * variances[-1]
    variances, vectors = variances[is_real], vectors[:, is_real]
    return X @ (vectors / np.sqrt(variances)) if is_tall else vectors, variances
