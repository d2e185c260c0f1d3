"""``skfairgraph predict``."""

from argparse import Namespace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import Bunch

from .._compose.predicting import predicts_numbers
from .inputs import read_for_model
from .outputs import prediction_table, write_csv
from .staging import out_path, staged

_LEAST_EFFECT = 1e-9  # less is rounding


def run(options: Namespace) -> tuple[dict[str, Any], str]:
    with staged(options.out, options.overwrite) as draft:
        saved, data = read_for_model(options)
        table = prediction_table(saved.model, data)
        if options.reasons:
            predicted = table.iloc[:, 1].to_numpy()  # by position: the ids may have its name
            reasons = _reasons(saved.model, data, predicted, options)
            table = pd.concat([table, reasons], axis=1)
        write_csv(table, draft)
    out = out_path(options.out)
    result = {"out": str(out), "n_nodes": len(table), "drifted": data.drifted}
    return result, f"Wrote {len(table):,} predictions to {out}"


def _reasons(model: Any, data: Bunch, predicted: np.ndarray, options: Namespace) -> pd.DataFrame:
    """What pushes each row most toward its own class, or moves its number most either way."""
    from ..inspection._explain import explain, stored_reference  # only this option needs them

    if stored_reference(model) is None:
        raise ValueError(
            "--reasons compares each row with a typical training row, and this model holds none: "
            "it is from an earlier release, or starts with another library's step. Fit it again."
        )
    label = None if predicts_numbers(model) else predicted
    shares = explain(model, data.rows, label=label, columns=data.encoder, verbose=not options.quiet)
    values, names = shares.to_numpy(), shares.columns.to_numpy(object)
    strengths = np.abs(values) if predicts_numbers(model) else values
    columns: dict[str, Any] = {}
    for number, places in enumerate(np.argsort(-strengths, kind="stable").T[: options.reasons], 1):
        cells = np.arange(len(values)), places
        is_reason = strengths[cells] > _LEAST_EFFECT
        columns[f"reason_{number}"] = np.where(is_reason, names[places], None)
        columns[f"effect_{number}"] = np.where(is_reason, values[cells], np.nan)
    return pd.DataFrame(columns)
