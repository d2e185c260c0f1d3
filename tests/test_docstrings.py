"""The examples in the docstrings run, and print what they show."""

import doctest
import pkgutil
import re
from importlib import import_module

import pytest
from helpers import make_trainer

import skfairgraph
from skfairgraph.datasets import make_biased_graph

EXAMPLES = [
    example
    for module in pkgutil.walk_packages(skfairgraph.__path__, "skfairgraph.")
    for example in doctest.DocTestFinder().find(import_module(module.name))
    if example.examples
]


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.name)
def test_docstring(example, benchmark_graph):
    if loader := re.search(r"\.fetch_(?!pokec)(\w+)$", example.name):
        benchmark_graph(loader[1])
    if re.match(r"skfairgraph\.(nn|_tasks)\.", example.name):
        example.globs["trainer"] = make_trainer(*make_biased_graph(200, random_state=0))
    assert doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example).failed == 0
