"""From scikit-learn's ``random_state`` to seeds and generators."""

from typing import Any

import numpy as np
from sklearn.utils import check_random_state


def draw_seed(random_state: Any) -> int:
    """One integer that fixes all the draws of a fit."""
    if isinstance(random_state, int | np.integer):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31 - 1))


def make_generator(random_state: Any) -> np.random.Generator:
    """A NumPy generator from scikit-learn's ``random_state``."""
    return np.random.default_rng(draw_seed(random_state))


def private_generator(seed: int = 0) -> np.random.Generator:
    """A generator unlike ``default_rng(seed)``, which may have drawn the user's data or split."""
    return np.random.default_rng([seed, 0x5EED])


def set_seeds(estimator: Any, seed: int, *, only_unset: bool = False) -> None:
    """Set every ``random_state`` of an estimator, nested ones too."""
    names = [
        name
        for name, value in estimator.get_params().items()
        if name.split("__")[-1] == "random_state" and (value is None or not only_unset)
    ]
    estimator.set_params(**dict.fromkeys(names, seed))
