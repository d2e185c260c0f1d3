"""``skfairgraph demo``."""

from argparse import Namespace
from typing import Any

import numpy as np

from .._methods.fair_gnn import FairGNNClassifier
from .._selection.compare import compare
from ..datasets import make_biased_graph
from .outputs import score_table


def run(options: Namespace) -> tuple[dict[str, Any], str]:
    G, y = make_biased_graph(6000, random_state=options.seed)
    models = {"plain GNN": FairGNNClassifier("sage", lam=0), "fair GNN": FairGNNClassifier("sage")}
    halves = [np.split(np.arange(len(y)), 2)]
    scores = compare(models, G, y, cv=halves, seeds=[options.seed], verbose=False)
    scores = scores.set_index("estimator").drop(columns=["fold", "seed"])
    return {"scores": scores.to_dict("index")}, (
        f"{G}, in which people link to their own group.\n"
        f"Trained on half of the labels and scored on the rest, in points:\n\n"
        f"{score_table(scores)}\n\n"
        "ΔSP is the gap between the groups in how often they are selected, and ΔEO is that gap\n"
        "among those who deserve to be. For your own tables, see: skfairgraph fit --help"
    )
