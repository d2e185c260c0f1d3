"""The code of the README and the manual runs. The build runs the gallery."""

import re
import runpy
from importlib import import_module
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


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
