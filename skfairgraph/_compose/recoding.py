"""A guard against the scikit-learn wrappers that recode y before they fit a classifier.

With the labels 1 and 2 they fit on 0 and 1, so ``pos_label=1`` would pick the other class. They
also drop a mask, and take NaN for a class. Nothing that ``fit`` is given shows any of this, so the
guard looks for such a wrapper among its callers.
"""

from inspect import currentframe
from types import FrameType
from typing import Any

import numpy as np
import pandas as pd
from sklearn.preprocessing import LabelBinarizer, LabelEncoder

_RECODERS = {
    "cross_val_predict",
    "OneVsRestClassifier.fit",
    "StackingClassifier.fit",
    "VotingClassifier.fit",
}


def refuse_harmful_recoding(classifier: Any) -> None:
    """Raise if a caller has recoded y, and that changes what y or a parameter means."""
    frame = currentframe()
    while frame is not None:
        name = frame.f_code.co_qualname
        if name in _RECODERS and frame.f_globals["__name__"].startswith("sklearn."):
            state = vars(frame.f_locals["self"]) if "." in name else frame.f_locals
            for encoder in state.values():
                if isinstance(encoder, LabelEncoder | LabelBinarizer):
                    _check(classifier, encoder, name.removesuffix(".fit"), _was_given_a_mask(frame))
        frame = frame.f_back


def _was_given_a_mask(frame: FrameType) -> bool:
    # cross_val_predict has replaced y by now, and the decorator that called it has the original.
    caller = frame.f_back
    is_decorator = caller is not None and caller.f_globals["__name__"].startswith("sklearn.utils.")
    outer = caller.f_locals if caller and is_decorator else {}
    given = [frame.f_locals.get("y"), outer.get("kwargs", {}).get("y"), *outer.get("args", ())]
    return any(isinstance(each, np.ma.MaskedArray) and np.ma.is_masked(each) for each in given)


def _check(classifier: Any, encoder: Any, recoder: str, is_masked: bool) -> None:
    classes = encoder.classes_.tolist()
    if is_masked or pd.isna(classes).any():
        raise ValueError(
            f"{recoder} recodes y, and would take the unlabelled nodes for labelled ones. Pass the "
            "labelled nodes alone: G[labelled], y[labelled]."
        )
    if isinstance(encoder, LabelBinarizer) and len(classes) > 2:
        return  # each class is then 1 in its own fit, which is what pos_label=1 asks for
    weights, positive = (getattr(classifier, name, None) for name in ("class_weight", "pos_label"))
    named = {"pos_label": [positive], "class_weight": weights if isinstance(weights, dict) else []}
    for parameter, labels in named.items():
        codes = [classes.index(each) for each in labels if each in classes]
        if len(codes) == len(labels) and codes != list(labels):
            raise ValueError(
                f"{recoder} recodes the labels {classes} as 0, 1, …, so {parameter} would no "
                f"longer name the classes {list(labels)}. Recode y yourself, with LabelEncoder, "
                f"and call them {codes}."
            )
