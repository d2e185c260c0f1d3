"""A guard against the scikit-learn wrappers that recode y, and leave ``pos_label`` as it was.

With the labels 1 and 2 they fit on 0 and 1, so ``pos_label=1`` would pick the other class. Nothing
that ``fit`` is given shows this. But they clone the estimator first, and have their encoder then.
"""

from inspect import currentframe
from typing import Any

from sklearn.preprocessing import LabelEncoder

_RECODERS = {"cross_val_predict", "StackingClassifier.fit", "VotingClassifier.fit"}


def refuse_recoded_pos_label(pos_label: Any) -> None:
    """Raise if one of the callers has recoded y so that ``pos_label`` means something else."""
    frame = None if pos_label is None else currentframe()
    while frame is not None:
        name = frame.f_code.co_qualname
        if name in _RECODERS and frame.f_globals["__name__"].startswith("sklearn."):
            state = vars(frame.f_locals["self"]) if "." in name else frame.f_locals
            for encoder in state.values():
                if isinstance(encoder, LabelEncoder):
                    _check(encoder.classes_.tolist(), pos_label, name.removesuffix(".fit"))
        frame = frame.f_back


def _check(classes: list[Any], pos_label: Any, recoder: str) -> None:
    if pos_label in classes and classes.index(pos_label) != pos_label:
        raise ValueError(
            f"{recoder} recodes the labels {classes} as 0, 1, …, so pos_label={pos_label!r} would "
            "no longer name that class. Recode y yourself, with LabelEncoder, and pass "
            f"pos_label={classes.index(pos_label)}."
        )
