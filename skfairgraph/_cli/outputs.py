"""What several commands write or print. A user's text never runs as a formula or a control code."""

from argparse import Namespace
from dataclasses import fields
from pathlib import Path
from textwrap import fill
from typing import Any

import pandas as pd
from sklearn.utils import Bunch

from .._compose.predicting import predict_with_scores, predicts_numbers
from .._utils.text import printable
from ..exceptions import OtherPopulationWarning, SelectionRateWarning, TableWarning

_WIDTH = 100  # of the text on a terminal


def wrap(paragraph: str) -> str:
    return fill(printable(paragraph), _WIDTH)


def wrap_summary(lines: list[str]) -> str:
    """The ``summary`` of ``read_graph``, with long lines continued below."""
    return "\n".join(fill(printable(each), _WIDTH, subsequent_indent="  ") for each in lines)


def notes_for_report(options: Namespace) -> list[str]:
    """The warnings so far about the data. The report says the others in its own words."""
    return options.warnings((TableWarning, OtherPopulationWarning, SelectionRateWarning))


def audit_as_data(result: Any) -> dict[str, Any]:
    """An ``Audit`` or a ``RegressionAudit`` as dicts and lists, for ``--json``."""
    values = {each.name: getattr(result, each.name) for each in fields(result)}
    del values["_subject"]
    for name in ("by_group", "calibration", "by_cutoff"):
        if values.get(name) is not None:
            values[name] = values[name].reset_index().to_dict("records")
    for name in values.keys() & {"gaps", "ratios"}:
        values[name] = values[name].to_dict("index")
    values["by_attribute"] = {
        name: audit_as_data(each) for name, each in result.by_attribute.items()
    }
    return values


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """An apostrophe before = + - or @ keeps a spreadsheet from running a cell as a formula."""

    def guard(cell: Any) -> Any:
        return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell

    safe = table.apply(lambda column: column if column.dtype.kind in "biuf" else column.map(guard))
    if "prediction" in safe and safe.columns.is_unique and safe["prediction"].dtype.kind == "f":
        # Six digits are enough for a probability, and not for every amount.
        safe["prediction"] = safe["prediction"].map("{:.12g}".format)
    safe.rename(columns=guard).to_csv(path, index=False, float_format="%.6g", encoding="utf-8")


def prediction_table(model: Any, data: Bunch, **more: Any) -> pd.DataFrame:
    """A row for each row that ``read_graph`` read into ``data``."""
    graph = data.rows
    if predicts_numbers(model):
        table = pd.DataFrame({"prediction": model.predict(graph)})
    else:
        predicted, scores = predict_with_scores(model, graph)
        table = pd.DataFrame(scores, columns=[f"probability_{each}" for each in model.classes_])
        table.insert(0, "prediction", predicted)
    table = table.assign(**more, empty_cells=data.empty_cells)
    table.insert(0, data.encoder.id or "row", graph.node_ids, allow_duplicates=True)
    return table


def score_table(scores: pd.DataFrame) -> str:
    """Rows of ``fairness_scores``, in points."""
    names = {
        "accuracy": "accuracy",
        "balanced_accuracy": "balanced",
        "roc_auc": "AUC",
        "neg_delta_sp": "ΔSP",
        "neg_delta_eo": "ΔEO",
    }
    points = (100 * scores[list(names)].abs()).rename(columns=names).rename_axis(None)
    return points.to_string(float_format="{:.1f}".format, col_space=9)
