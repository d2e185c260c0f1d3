"""The fitted recipe by which tables are read."""

from dataclasses import dataclass, field
from typing import Any

from ..edges.positions import POSITION_NAMES
from .styles import KnownStyles


@dataclass
class ColumnEncoder:
    """How :func:`read_graph` read a table, so that it can read the next one in the same way.

    A number column is kept, with its median for empty cells and, if it had any, an indicator for
    them. A text column becomes an indicator for each common level, one for all others and one for
    empty cells. It holds only plain values, and no rows.

    Attributes
    ----------
    label, sensitive, id, unlabelled, similarity, missing, repeats, encoding
        The arguments that were given to :func:`read_graph`.
    directed, weight, source, target, layout
        How the edges were read. Unless it was named, ``weight`` says whether they had any.
    has_usual_ends, first_row_number
        Whether the ends were the first two columns, and what edges called the first row.
    columns : list of dict
        For each feature column, its ``name`` and the share of its cells that were ``empty``.
        ``fill`` is what an empty cell gets: the median of a number column, or the position of an
        indicator (-1 for none). Text also has its ``levels`` and the share of ``other`` ones, and
        dates are marked ``is_date``.
    cuts : dict
        Where each numeric sensitive column is cut into groups.
    spellings : dict
        For the label and each sensitive column, the spelling that stands for each level.
    task : {"classification", "regression"}
        Whether the label is a class or a number.
    classes : list of str
        The labels that were common enough to keep.
    delimiter, styles, edge_styles
        The table's delimiter, if it was a text file; the decimal marks and the orders of dates.
    scales : list of float
        What each column of X is divided by to measure similarity.
    is_sparse, has_positions : bool
        Whether X was sparse, and whether it came from the links for lack of any column.
    profiles : dict
        For each column, the counts of a sample of its rows in a few ranges or levels. A later
        table is compared with them to detect drift.
    cluster : list of str or None
        The columns that tied rows together. It is empty after ``cluster=False``.
    is_before_format_4 : bool
        Whether it comes from a model file of the formats 1 to 3, and so reads tables as those
        releases did. An edge's ends are then its first two columns unless they are named, and
        without a header the third is its weight. Labels stay as they are, and 45.000 is 45.

    Examples
    --------
    >>> import pandas as pd
    >>> from skfairgraph.datasets import read_graph
    >>> people = pd.DataFrame({"age": [30, None, 50, 60], "sex": list("fmfm"), "hired": [1, 0] * 2})
    >>> encoder = read_graph(people, label="hired", sensitive="sex").encoder
    >>> encoder.columns, encoder.feature_names()
    ([{'name': 'age', 'fill': 50.0, 'empty': 0.25}], ['age', 'age (empty)'])
    """

    label: str | None
    sensitive: list[str]
    id: str | None = None
    unlabelled: list[str] | None = None
    directed: bool = False
    similarity: float | None = None
    weight: str | int | None = None
    columns: list[dict[str, Any]] = field(default_factory=list)
    spellings: dict[str, dict[str, str]] = field(default_factory=dict)
    scales: list[float] = field(default_factory=list)
    source: str | int | None = None
    target: str | int | None = None
    has_usual_ends: bool = True
    first_row_number: int = 0
    layout: str | None = None
    repeats: str = "sum"
    missing: list[str] | None = None
    encoding: str | None = None
    cuts: dict[str, list[float]] = field(default_factory=dict)
    classes: list[str] | None = None
    delimiter: str | None = None
    styles: KnownStyles = field(default_factory=dict)
    edge_styles: KnownStyles = field(default_factory=dict)
    is_sparse: bool = False
    has_positions: bool = False
    is_before_format_4: bool = False
    profiles: dict[str, dict[str, Any]] = field(default_factory=dict)
    task: str | None = "classification"  # None until the label of the first table has shown it
    cluster: list[str] | None = None

    def roles(self) -> list[str]:
        """The names of the label, sensitive and id columns."""
        return [each for each in [self.label, *self.sensitive, self.id] if each is not None]

    def column_names(self) -> list[str]:
        """The names of the table's columns that X is made from."""
        return [each["name"] for each in self.columns]

    def feature_names(self) -> list[str]:
        """The names of the columns of X."""
        if not self.columns:
            return list(POSITION_NAMES) if self.has_positions else ["constant"]
        return [name for column in self.columns for name in names_in_x(column)]

    def feature_sources(self) -> list[str]:
        """For each column of X, the name of the table's column that it is made from."""
        if not self.columns:
            return ["place in the network"] * len(self.feature_names())
        return [column["name"] for column in self.columns for _ in names_in_x(column)]


def check_encoder(encoder: Any) -> None:
    if not isinstance(encoder, ColumnEncoder | None):
        raise ValueError(f"encoder must be the one that read_graph returned. Got {encoder!r:.80}.")


def names_in_x(column: dict[str, Any]) -> list[str]:
    """The columns of X that one entry of ``ColumnEncoder.columns`` becomes."""
    name = column["name"]
    own = [f"{name}={level}" for level in column["levels"]] if "levels" in column else [name]
    return [*own, *(f"{name} ({extra})" for extra in ("other", "empty") if column.get(extra))]
