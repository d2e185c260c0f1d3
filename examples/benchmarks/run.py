"""Run the benchmarks: all of them, or those named. Compare ratios, not seconds, between runs."""

import argparse
import warnings
from importlib import import_module

import pandas as pd

SUITES = {
    **dict.fromkeys(["core", "shapes", "searches", "bounds", "baselines"], "fits"),
    "deep": "deep",
    "shortcuts": "shortcuts",
    "graphair": "graphair_epochs",
    **dict.fromkeys(["reading", "reading_at_scale", "commands"], "tables"),
    "review": "review",
    "links": "link_prediction",
    **dict.fromkeys(["scale", "ten_million", "newer"], "scale_up"),
    **dict.fromkeys(["estimators", "functions", "generators"], "everything"),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=", ".join(SUITES))
    names = parser.parse_args().suites or list(SUITES)
    if unknown := set(names) - set(SUITES):
        parser.error(f"no such suite: {', '.join(sorted(unknown))}")
    warnings.simplefilter("ignore")  # searches try settings that end constant
    for name in names:
        suite = getattr(import_module(SUITES[name]), name)
        print(f"\n{name}: {suite.__doc__}")
        table = pd.DataFrame(suite())
        print(table.to_string(index=False, na_rep="", float_format="{:.4g}".format), flush=True)
