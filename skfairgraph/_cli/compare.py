"""``skfairgraph compare``."""

from argparse import Namespace
from typing import Any

from sklearn.base import is_classifier
from sklearn.pipeline import make_pipeline

import skfairgraph as sfg

from .._methods import modules_by_name
from .inputs import positive_label, read_training_data
from .outputs import score_table, write_csv
from .staging import staged_if_given

# A transformer is followed by the plain GNN, unless its paper has another classifier.
_CLASSIFIER_PARAMETERS: dict[str, dict[str, Any]] = {
    "fairest": {"lam": 1.0},
    "graphair": {"encoder": "mlp"},
}


def make_method(name: str, encoder: str | None, positive: Any) -> Any:
    """The estimator for a name in ``--methods``: the public class that its module defines."""
    plain = sfg.FairGNNClassifier(encoder or "sage", lam=0, pos_label=positive)
    if name == "plain":
        return plain
    module = modules_by_name()[name]
    public = (getattr(sfg, each) for each in vars(sfg)["__all__"])
    method = next(each for each in public if f"{each.__module__}.".startswith(f"{module}."))()
    if is_classifier(method):
        parameters = method.get_params()
        # A default of None stands for the paper's own encoder, which stays unless one is asked for.
        if "encoder" in parameters and (encoder or parameters["encoder"]):
            method.set_params(encoder=plain.encoder)
        return method.set_params(pos_label=positive)
    return make_pipeline(method, plain.set_params(**_CLASSIFIER_PARAMETERS.get(name, {})))


def run(options: Namespace) -> tuple[dict[str, Any], str]:
    with staged_if_given(options.out, options.overwrite) as draft:
        data = read_training_data(options)
        if data.encoder.task == "regression":
            raise ValueError(
                f"compare is for classifiers, and the label {options.label!r} is a number. Use fit."
            )
        positive = positive_label(data.target, options.positive)
        runs = sfg.compare(
            {name: make_method(name, options.encoder, positive) for name in options.methods},
            data.graph,
            data.target,
            cv=options.folds,
            groups=data.clusters,
            seeds=[options.seed],
            n_jobs=options.jobs,
            verbose=not options.quiet,
        )
        if draft:
            write_csv(runs, draft)
    means = score_table(runs.groupby("estimator", sort=False).mean())
    text = f"Means of {options.folds} folds, in points:\n\n{means}"
    return {"runs": runs.to_dict("records")}, text
