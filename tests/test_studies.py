"""The studies of examples/papers run, and the benchmark keeps its protocol."""

import runpy
import sys
from pathlib import Path

import benchmark
import numpy as np
import pytest
from matplotlib import pyplot
from numpy.testing import assert_array_equal
from study import replace_table

STUDIES = Path(__file__).parent.parent / "examples/papers"


@pytest.fixture
def run_study(monkeypatch, tmp_path):
    """Runs a script of examples/papers with --quick. A new process would import torch again."""
    monkeypatch.chdir(tmp_path)

    def run(script):
        monkeypatch.setattr(sys, "argv", [f"{script}.py", "--quick"])
        runpy.run_path(str(STUDIES / f"{script}.py"), run_name="__main__")

    yield run
    pyplot.close("all")


@pytest.mark.parametrize(
    ("script", "table"),
    [
        ("fairest", "fairest-csbm"),
        ("graphair", "graphair-dpah"),
        ("beyond", "tuned"),
        ("benchmark", "benchmark"),
        ("newer", "newer"),
        ("links", "links-frontier"),
        ("regression", "regression"),
        ("leakage", "leakage-settings"),
    ],
)
def test_the_experiments_in_quick_mode(script, table, run_study, tmp_path):
    run_study(script)
    assert "±" in (tmp_path / f"build/results/{table}.md").read_text("utf-8")
    if script == "beyond":  # a second run resumes, and so stores nothing new
        stores = {file: file.read_text() for file in tmp_path.glob("build/runs/*")}
        run_study(script)
        assert {file: file.read_text() for file in stores} == stores


@pytest.mark.parametrize(
    ("script", "table", "text"),
    [("intervals", "coverage", "Unseen: A cubic lattice"), ("bounds", "both", "| Income |")],
)
def test_the_studies_without_spreads_in_quick_mode(script, table, text, run_study, tmp_path):
    run_study(script)
    assert text in (tmp_path / f"build/results/{table}.md").read_text("utf-8")


def test_a_study_replaces_its_own_table_and_nothing_else(tmp_path):
    page = tmp_path / "page.md"
    text = "<!-- table: a -->\n\n{}\nWords.\n\n<!-- table: ab -->\n\n| other |\n"
    page.write_text(text.format("| old |\n| --- |\n"))
    replace_table(tmp_path, "a", "| new |\n")
    assert page.read_text() == text.format("| new |\n")
    with pytest.raises(ValueError, match="table: b"):
        replace_table(tmp_path, "b", "| new |\n")


def test_the_benchmark_chooses_by_the_validation_nodes_and_shuns_constants():
    def model(accuracy, gap, selected=0.5):  # it has no test scores to read
        return {"set_for": None, "val_accuracy": accuracy, "val_gap": gap, "val_selected": selected}

    models = [model(90, 8), model(85, 4), model(80, 3), model(86, 0, selected=1)]
    chosen = [benchmark.choose(models, bound)["val_accuracy"] for bound in (0.1, 0.05, 0.02)]
    assert chosen == [90, 85, 80]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("method", ["Search", "Penalty", "EDITS", "fairlearn", "OxonFair"])
def test_the_benchmark_hides_the_labels_and_groups_of_the_test_nodes(method):
    data = benchmark.make_split("German", seed=0, quick=True)
    assert not data.graph[data.test].groups.known.any()
    _, before = next(benchmark.METHODS[method](data))
    is_test = np.isin(np.arange(len(data.target)), data.test)
    data.update(target=data.target ^ is_test, s=data.s ^ is_test, with_groups=None)
    assert_array_equal(next(benchmark.METHODS[method](data))[1], before)
