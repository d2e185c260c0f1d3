"""The code of the README and the manual runs, as do the studies. The build runs the gallery."""

import re
import runpy
import sys
from importlib import import_module
from pathlib import Path

import pytest
from matplotlib import pyplot

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
STUDIES = ROOT / "examples/papers"


def python_blocks(page):
    return re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


@pytest.mark.filterwarnings("ignore::skfairgraph.exceptions.GapNotMetWarning")
@pytest.mark.parametrize("page", [*filter(python_blocks, PAGES)], ids=lambda page: page.name)
def test_the_examples_of_a_page_run_in_order(page, capsys, tmp_path):
    (tmp_path / "page.py").write_text("\n".join(python_blocks(page)), "utf-8")
    runpy.run_path(str(tmp_path / "page.py"))
    assert capsys.readouterr().out


def test_ci_calls_the_readmes_test_command():
    (command,) = re.findall(r"^.*pytest.*$", PAGES[0].read_text("utf-8"), re.MULTILINE)
    assert command in (ROOT / ".ci/run").read_text().splitlines()


@pytest.mark.parametrize(
    "name", ["", ".base", ".datasets", ".inspection", ".metrics", ".nn", ".plot", ".testing"]
)
def test_every_public_name_has_an_example_and_is_in_the_reference(name):
    module = import_module(f"skfairgraph{name}")
    assert module.__name__ in (ROOT / "docs/api.rst").read_text("utf-8").split()
    for each in module.__all__:
        assert ">>>" in getattr(module, each).__doc__, each


@pytest.fixture
def run_study(monkeypatch, tmp_path):
    """Runs a script of examples/papers with --quick. A new process would import torch again."""
    monkeypatch.syspath_prepend(STUDIES)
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
        ("bounds", "accuracy"),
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


def test_the_study_of_intervals_in_quick_mode(run_study, tmp_path):
    run_study("intervals")
    assert "Unseen: A cubic lattice" in (tmp_path / "build/results/coverage.md").read_text("utf-8")
