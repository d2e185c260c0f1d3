"""``skfairgraph predict``."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from .inputs import read_for_model
from .outputs import prediction_table, write_csv
from .staging import staged


def run(options: Namespace) -> tuple[dict[str, Any], str]:
    with staged(options.out, options.overwrite) as draft:
        saved, data = read_for_model(options)
        table = prediction_table(saved.model, data)
        write_csv(table, draft)
    out = Path(options.out).expanduser().resolve()
    return {"out": str(out), "n_nodes": len(table)}, f"Wrote {len(table):,} predictions to {out}"
