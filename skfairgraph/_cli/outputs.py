"""Files that are written whole or not at all, and in which users' text stays text."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from .._graph import Graph


def check_free(out: str, overwrite: bool, names: list[str] | None = None) -> Path:
    """Refuse, before any long work, a file or a folder of ``names`` that could not be written."""
    path = Path(out).expanduser().resolve()
    if path.exists() and path.is_dir() != (names is not None):
        raise ValueError(
            f"--out {out} is a {'folder' if path.is_dir() else 'file'}. Choose another."
        )
    taken = [
        each for each in ([path / name for name in names] if names else [path]) if each.exists()
    ]
    if taken and not overwrite:
        raise ValueError(f"{taken[0]} exists already. Pass --overwrite, or choose another --out.")
    with TemporaryDirectory(dir=_nearest_folder(path)):
        return path


def _nearest_folder(path: Path) -> Path:
    return next(
        each for each in (path, *path.parents) if each.exists() and (each.is_dir() or each != path)
    )


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """A draft path. What is written there moves to ``path`` if the block ends without an error."""
    with TemporaryDirectory(prefix=".skfairgraph-", dir=_nearest_folder(path)) as folder:
        draft = Path(folder, "draft")
        yield draft
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.is_dir():  # the user's other files stay
            for file in draft.iterdir():
                file.replace(path / file.name)
        else:
            draft.replace(path)


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """An apostrophe before = + - or @ keeps a spreadsheet from running a cell as a formula."""

    def guard(cell: Any) -> Any:
        return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell

    safe = table.apply(lambda column: column if column.dtype.kind in "biuf" else column.map(guard))
    safe.rename(columns=guard).to_csv(path, index=False, float_format="%.6g", encoding="utf-8")


def prediction_table(model: Any, graph: Graph, id_name: str | None) -> pd.DataFrame:
    names = [f"probability_{label}" for label in model.classes_]
    table = pd.DataFrame(model.predict_proba(graph), columns=names)
    table.insert(0, "prediction", model.predict(graph))
    table.insert(0, id_name or "row", graph.node_ids, allow_duplicates=True)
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
