"""A method outside the package, and what tools see of the public names."""

import ast
import inspect
import re
import subprocess
import sys
from pathlib import Path

import new_method
import pytest
from new_method import MeanMatchingClassifier
from numpy.testing import assert_array_equal
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.model_selection import GridSearchCV

import skfairgraph
from skfairgraph import FairGNNClassifier, FairThresholdClassifier, Graph, compare
from skfairgraph._cli.arguments import METHODS
from skfairgraph._cli.compare import make_method
from skfairgraph._compose.fitting import steps_of
from skfairgraph.base import GraphTags
from skfairgraph.datasets import make_biased_graph
from skfairgraph.metrics import audit, fairness_scores
from skfairgraph.testing import check_graph_estimator

G, y = make_biased_graph(1200, base_rate_gap=0.3, random_state=4)
NEW = MeanMatchingClassifier(max_epochs=80, random_state=0)


def test_the_example_is_short_and_uses_public_names_alone():
    source = inspect.getsource(new_method)
    assert len(source.splitlines()) <= 60
    nodes = list(ast.walk(ast.parse(source)))
    names = [each.attr for each in nodes if isinstance(each, ast.Attribute)]
    names += [
        part
        for each in nodes
        if isinstance(each, ast.ImportFrom)
        for part in each.module.split(".")
    ]
    assert {name for name in names if name.startswith("_")} == {"__init__"}


def test_the_example_keeps_the_contract():
    assert check_graph_estimator(MeanMatchingClassifier(max_epochs=5))
    with pytest.raises(ValueError, match="'lam' parameter of MeanMatchingClassifier"):
        MeanMatchingClassifier(lam=-1).fit(G, y)


def test_the_example_is_fairer_in_a_search_and_in_compare():
    search = GridSearchCV(NEW, {"lam": [0, 1]}, scoring=fairness_scores, refit="tradeoff", cv=2)
    assert search.fit(G, y).best_params_ == {"lam": 1}
    assert "in-sample" in audit(search, G, y).notes[0]
    models = {"plain": FairGNNClassifier("sage", lam=0), "new": NEW}
    means = compare(models, G, y, cv=2, seeds=1, verbose=False).groupby("estimator").mean()
    assert means.neg_delta_sp["new"] > means.neg_delta_sp["plain"] / 2
    assert means.accuracy["new"] > 0.7


def test_the_example_saves_and_loads(tmp_path):
    model, file, trusted = clone(NEW).fit(G, y), tmp_path / "model.skops", [MeanMatchingClassifier]
    skfairgraph.save_model(file, model, trusted=trusted)
    loaded = skfairgraph.load_model(file, trusted=trusted).model
    assert_array_equal(loaded.predict_proba(G), model.predict_proba(G))


class Tagged(ClassifierMixin, BaseEstimator):
    """It takes graphs, and has none of our classes among its parents."""

    def fit(self, G, y):
        assert isinstance(G, Graph)
        self.inner_ = FairGNNClassifier(lam=0, max_epochs=3, random_state=0).fit(G, y)
        self.classes_ = self.inner_.classes_
        return self

    def predict_proba(self, G):
        return self.inner_.predict_proba(G)

    def __sklearn_tags__(self):
        return GraphTags.of(super().__sklearn_tags__())


def test_an_estimator_is_given_the_graph_for_its_tag():
    assert FairThresholdClassifier(Tagged(), constraint="delta_sp").fit(G, y).score(G, y) > 0.6


def test_a_subclass_can_add_a_parameter():
    class Wider(FairGNNClassifier):
        def __init__(self, *, factor=2, random_state=None):
            super().__init__(hidden_size=32, max_epochs=2, random_state=random_state)
            self.factor = factor

    assert clone(Wider(factor=3)).fit(G, y).embed(G).shape == (1200, 32)


def test_the_command_line_offers_every_method():
    offered = {type(steps_of(make_method(name, "gcn", None))[0][1]).__name__ for name in METHODS}
    public = {name: getattr(skfairgraph, name) for name in skfairgraph.__all__}
    assert offered == {name for name, each in public.items() if "._methods." in each.__module__}
    released = "plain fair fairest graphair adversarial nifty edits fairvgnn fairsin"
    assert set(released.split()) <= set(METHODS)


def test_the_command_line_keeps_a_papers_own_encoder_unless_one_is_asked_for():
    chosen = [(name, asked) for name in ("fairgb", "nifty") for asked in (None, "gin")]
    encoders = [make_method(*each, None).encoder for each in chosen]
    assert encoders == [None, "gin", "sage", "gin"]


def test_mypy_sees_every_public_name_and_its_parameters(tmp_path, lacking):
    if subprocess.run([sys.executable, "-m", "mypy", "--version"], capture_output=True).returncode:
        lacking("mypy is not installed")
    lines = ["import skfairgraph"]
    lines += [f"reveal_type(skfairgraph.{name})" for name in skfairgraph.__all__]
    for module in ("base", "datasets", "metrics", "nn", "plot", "testing"):
        names = getattr(skfairgraph, module).__all__
        lines += [f"reveal_type(skfairgraph.{module}.{name})" for name in names]
    mistakes = ["skfairgraph.FairGNNClassifier(lam='high')", "skfairgraph.FairGNNClassifer"]
    (tmp_path / "user.py").write_text("\n".join(lines + mistakes))
    command = [sys.executable, "-m", "mypy", tmp_path / "user.py"]
    report = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True)
    assert report.stdout.count('Revealed type is "def ') == len(lines) - 1
    assert len(re.findall(r"user\.py:\d+: error:", report.stdout)) == len(mistakes)
