"""The commands and their options."""

import argparse
from typing import Any, NoReturn

from .. import __version__
from .._methods import modules_by_name

METHODS = ["plain", *modules_by_name()]
NOT_MET = 3  # the exit status of fit --strict; 1 is an error, and 2 a wrong option
# The options of fit that are about decisions, and so mean nothing for a numeric label.
FOR_CLASSES = [
    *("positive", "max_gap", "constraint", "min_ratio", "selection_rate", "costs", "scoring"),
    *("strict", "thresholds", "infer_groups", "neighbour_labels"),
]


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"skfairgraph: error: {message}. See {self.prog} --help.\n")


def fraction(text: str) -> float:
    if not 0 <= float(text) <= 1:
        raise argparse.ArgumentTypeError(f"{text} is not between 0 and 1; two points are 0.02")
    return float(text)


def weight(text: str) -> float:
    if not 0 <= float(text) < float("inf"):
        raise argparse.ArgumentTypeError(f"{text} is not a number of at least 0")
    return float(text)


def count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is less than 1")
    return int(text)


def _add_files(command: Any, *, is_new: bool = False) -> None:
    add = command.add_argument
    add(
        "nodes",
        metavar="NODES",
        help="a row for each person (CSV, Excel, Parquet, JSON), or a graph file such as GraphML",
    )
    add("--edges", help="the links: a list of them, lists of neighbours, a matrix or a graph file")
    if is_new:
        add("--allow-empty", action="store_true", help="accept columns that have become blank")
        add("--context", metavar="FILE", help="the people known already, whom --edges may name")
        add("--context-edges", metavar="FILE", help="the links among those")
    add = command.add_argument_group("where a file leaves doubt").add_argument
    add("--source", metavar="COLUMN", help="a link's first end, by name or by number from 1")
    add("--target", metavar="COLUMN", help="its second end")
    add("--weight", metavar="COLUMN", help="its weight")
    add("--no-weight", dest="weight", action="store_false", default=None, help="read no weights")
    add("--layout", choices=["list", "neighbours", "matrix"], help="what the rows of --edges are")
    add(
        "--missing",
        metavar="TEXT",
        action="append",
        help="a spelling of an empty cell, in place of NA and the like; may be repeated",
    )
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark")
    add("--date-order", choices=["dmy", "mdy", "ymd"], help="the order of day, month and year")
    add("--encoding", help="if it is neither Unicode nor Windows-1252")
    add("--sheet", help="the workbook's sheet of people")
    add("--edge-sheet", metavar="SHEET", help="the workbook's sheet of links")


def _add_unlabelled(add: Any) -> None:
    add("--unlabelled", metavar="LABEL", help="a label that means unlabelled, such as -1")


def _add_trust(command: Any) -> None:
    command.add_argument(
        "--trusted",
        metavar="TYPE",
        action="extend",
        nargs="+",
        default=[],
        help="further types that the model file may build, by their full names",
    )


def _add_columns(command: Any, *, trains: bool, has_label: bool = True) -> None:
    """A command that ``trains`` must be told the columns' roles, and also reads the features."""
    add = command.add_argument_group("columns").add_argument
    several = {"metavar": "COLUMN", "action": "append", "default": []}
    if has_label:
        add("--label", metavar="COLUMN", required=trains, help="what to predict")
        add(
            "--task",
            choices=["classification", "regression"],
            help="whether the label is a class or a number, where its values leave doubt",
        )
        add("--positive", metavar="LABEL", help="the outcome that the gaps are about")
        _add_unlabelled(add)
        add(
            "--cluster",
            metavar="COLUMN",
            help="what ties rows together, such as a household; by default a customer_id or the "
            "like that repeats",
        )
        add(
            "--no-cluster",
            dest="cluster",
            action="store_false",
            default=None,
            help="take each row for a separate person",
        )
    else:
        command.set_defaults(label=None, task=None, unlabelled=None, cluster=None)
    add(
        "--sensitive",
        **several,
        required=trains,
        help="the groups; age:40 cuts a number; repeat it for intersections",
    )
    add("--id", metavar="COLUMN", help="what the edges refer to; by default, row numbers from 0")
    add("--categorical", **several, help="read numbers as levels; may be repeated")
    if trains:
        add("--drop", **several, help="leave a column out; may be repeated")
        add("--include-sensitive", action="store_true", help="let the model see the groups")
        add("--numeric", **several, help="read codes such as 02139 as numbers; may be repeated")
        add("--min-count", type=int, metavar="N", help="pool the levels in fewer rows (default 5)")
        add(
            "--repeats",
            choices=["sum", "max"],
            default="sum",
            help="the weight of a link that is listed again (default sum)",
        )
        add(
            "--directed",
            action=argparse.BooleanOptionalAction,
            help="a link runs from its first end only (by default, if a graph file says so)",
        )
        add(
            "--similarity",
            type=float,
            metavar="T",
            help="without --edges, link similar rows (try 0.9)",
        )


def _add_bound(add: Any) -> None:
    add("--max-gap", type=fraction, help="the bound on each gap (default 0.02)")
    add(
        "--constraint",
        choices=["both", "delta_sp", "delta_eo", "delta_odds"],
        help="the gaps to bound: in selection, in opportunity, or in error rates (default both)",
    )


def _add_lists(command: Any) -> None:
    add = command.add_argument_group("the lists").add_argument
    add("-k", "--k", type=count, default=10, help="recommendations for each person (default 10)")
    add(
        "--shares",
        nargs="+",
        metavar="GROUP=SHARE",
        help="the mix of each list, as in within=0.7 between=0.3; or 'edges' for that of the links",
    )
    add(
        "--level",
        choices=["mixed", "subgroup"],
        default="mixed",
        help="a pair's group is within or between (the default), or such as 'a with b'",
    )
    add = command.add_argument_group("which pairs are taken for links").add_argument
    _add_bound(add)
    add("--drop-bias", type=fraction, help="train with FairDrop at this δ, from 0 to 0.5")
    add(
        "--non-edges",
        choices=["uniform", "matched"],
        default="uniform",
        help="draw the pairs without a link uniformly (the default), or with the links' groups",
    )


def _add_goal(command: Any) -> None:
    add = command.add_argument_group("what to aim for").add_argument
    _add_bound(add)
    add("--min-ratio", type=fraction, help="the least ratio of selection rates, such as 0.8")
    add("--selection-rate", type=fraction, help="the share of the rows to select, such as 0.7")
    add(
        "--costs",
        type=float,
        nargs=2,
        metavar=("FP", "FN"),
        help="minimise these costs of a false positive and a false negative",
    )
    add(
        "--scoring",
        choices=["accuracy", "balanced_accuracy", "f1"],
        help="what to maximise (default accuracy)",
    )
    add("--strict", action="store_true", help=f"exit with {NOT_MET} unless the bound is met")
    add(
        "--lam",
        type=weight,
        help="for a numeric label, in place of the above: the weight of the gap in means. "
        "0 ignores it, 0.05 halves it, and the default, 1, nearly closes it",
    )
    add(
        "--keep-wild-labels",
        action="store_true",
        help="learn from numeric labels that are far beyond all others too",
    )
    add = command.add_argument_group("what the model may do").add_argument
    add("--thresholds", action="store_true", help="decide by group; unlawful in some settings")
    add(
        "--infer-groups",
        action=argparse.BooleanOptionalAction,
        help="move thresholds by the group that a row's columns and links suggest (default on)",
    )
    add(
        "--neighbour-labels",
        action="store_true",
        help="use the neighbours' labels, which the model file then holds",
    )


def make_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="skfairgraph", description="Fair machine learning on graphs.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(
        name: str, purpose: str, *, output: str | None = None, required: bool = False
    ) -> Any:
        each = commands.add_parser(name, help=purpose, description=purpose)
        each.add_argument("--json", action="store_true", help="print the result as JSON")
        each.add_argument("--quiet", action="store_true", help="show no progress bars")
        if output:
            each.add_argument("--out", metavar=output, required=required, help="where to write")
            each.add_argument("--overwrite", action="store_true", help="replace an earlier result")
        if name in ("fit", "recommend", "compare", "demo"):
            each.add_argument("--seed", type=int, default=0, help="fixes the result (default 0)")
        return each

    fit = command(
        "fit",
        "train a fair model; write it, its predictions and a report",
        output="FOLDER",
        required=True,
    )
    _add_files(fit)
    _add_columns(fit, trains=True)
    fit.add_argument(
        "--split",
        metavar="COLUMN",
        help="hold out the latest rows by this column, or those it marks as test, or COLUMN=VALUE",
    )
    _add_goal(fit)

    predict = command(
        "predict", "predict for new tables with a saved model", output="FILE", required=True
    )
    predict.add_argument(
        "model", metavar="MODEL", help="the folder that fit wrote, or its model.skops"
    )
    _add_files(predict, is_new=True)
    predict.add_argument("--reasons", type=count, metavar="N", help="add each row's N main reasons")
    _add_unlabelled(predict.add_argument)
    _add_trust(predict)

    audit = command(
        "audit", "measure the gaps of a saved model, or of any predictions", output="HTML"
    )
    _add_files(audit, is_new=True)
    _add_columns(audit, trains=False)
    _add_trust(audit)
    source = audit.add_mutually_exclusive_group()
    source.add_argument("--model", help="the folder that fit wrote, or its model.skops")
    source.add_argument(
        "--predictions", metavar="FILE", help="matched to NODES by --id, or else row by row"
    )
    audit.add_argument(
        "--column", default="prediction", help="the predictions' column, in that file or in NODES"
    )
    audit.add_argument("--scores", metavar="COLUMN", help="their scores' column, beside it")

    recommend = command(
        "recommend", "recommend new links for everyone", output="CSV", required=True
    )
    _add_files(recommend)
    _add_columns(recommend, trains=True, has_label=False)
    _add_lists(recommend)

    compare = command("compare", "cross-validate several methods", output="CSV")
    _add_files(compare)
    _add_columns(compare, trains=True)
    compare.add_argument(
        "--methods",
        nargs="+",
        choices=METHODS,
        default=["plain", "fair", "fairest"],
        metavar="METHOD",
        help=", ".join(METHODS),
    )
    compare.add_argument(
        "--encoder",
        choices=["gcn", "gin", "sage"],
        help="the backbone; by default sage, and the paper's for fairgb. fairsad has its own",
    )
    compare.add_argument("--folds", type=int, default=5, help="the number of folds (default 5)")
    compare.add_argument("--jobs", type=int, default=1, help="fits to run in parallel")

    command("demo", "a plain and a fair GNN side by side, on a synthetic graph")
    return parser
