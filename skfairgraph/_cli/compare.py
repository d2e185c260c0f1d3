"""``skfairgraph compare``."""

from argparse import Namespace
from typing import Any

from sklearn.pipeline import make_pipeline

import skfairgraph as sfg

from .inputs import positive_label, read_training_data
from .outputs import check_free, score_table, staged, write_csv


def _methods(encoder: str, positive: Any) -> dict[str, Any]:
    def classifier(
        kind: Any = sfg.FairGNNClassifier, backbone: str = encoder, **options: Any
    ) -> Any:
        return kind(backbone, pos_label=positive, **options)

    return {
        "plain": classifier(lam=0),
        "fair": classifier(),
        "fairest": make_pipeline(sfg.FairESTTransformer(), classifier()),
        "graphair": make_pipeline(sfg.GraphairTransformer(), classifier(backbone="mlp", lam=0)),
        "adversarial": classifier(sfg.AdversarialGNNClassifier),
        "nifty": classifier(sfg.NIFTYClassifier),
        "edits": make_pipeline(sfg.EDITSTransformer(), classifier(lam=0)),
        "fairvgnn": classifier(sfg.FairVGNNClassifier),
        "fairsin": classifier(sfg.FairSINClassifier),
    }


def run(options: Namespace) -> tuple[dict[str, Any], str]:
    out = options.out and check_free(options.out, options.overwrite)
    data = read_training_data(options)
    methods = _methods(options.encoder, positive_label(data.target, options.positive))
    runs = sfg.compare(
        {name: methods[name] for name in options.methods},
        data.graph,
        data.target,
        cv=options.folds,
        seeds=[options.seed],
        n_jobs=options.jobs,
        verbose=not options.quiet,
    )
    if out:
        with staged(out) as draft:
            write_csv(runs, draft)
    means = score_table(runs.groupby("estimator", sort=False).mean())
    return {
        "runs": runs.to_dict("records")
    }, f"Means of {options.folds} folds, in points:\n\n{means}"
