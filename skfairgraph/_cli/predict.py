"""``skfairgraph predict``."""

from argparse import Namespace
from typing import Any

from .._model_file import load_model
from .inputs import read_for_model
from .outputs import check_free, prediction_table, staged, write_csv


def run(options: Namespace) -> tuple[dict[str, Any], str]:
    out, saved = check_free(options.out, options.overwrite), load_model(options.model)
    graph = read_for_model(options, saved).graph.whole
    with staged(out) as draft:
        write_csv(prediction_table(saved.model, graph, saved.encoder.id), draft)
    return {"out": str(out), "n_nodes": len(graph)}, f"Wrote {len(graph):,} predictions to {out}"
