"""What the audits of classes and of numbers share."""

import os
from dataclasses import replace
from html import escape
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._compose.wrapped import estimators_within, reads_links
from .._graph import Graph, is_plain
from .._graph.arrays import check_length
from .._graph.categories import Categories
from .._graph.pairs import NodePairs, PairData, as_cases
from .._utils.files import replacing
from .._utils.params import check_values, real
from .._utils.text import printable
from ._ties import Ties, read_clusters

_IN_SAMPLE = (
    "This model was fitted to close the gaps over all nodes whose groups it saw. If it saw those "
    "of the audited nodes, these gaps are in-sample: true of these predictions, but likely smaller "
    "than for new nodes. Fitting on G.hide_groups(test)[train] or G.subgraph(train) avoids that."
)


class Subject(NamedTuple):
    """What was audited, which the report looks into."""

    estimator: Any
    graph: Graph | None
    outcomes: Any  # the Outcomes of classes, or the Numbers of a regression
    label: Any  # the name of y
    is_one_attribute: bool = False  # of several, whose intersections a verdict is about

    @classmethod
    def of_predictions(cls, outcomes: Any, graph: Any, y_true: Any) -> "Subject":
        if graph is not None:
            if is_plain(graph):
                raise ValueError("graph must be a Graph. For an adjacency A, pass Graph(X, A).")
            graph = as_cases(graph).observed
            check_length("graph", len(graph), "y_pred", len(outcomes.true))
        return cls(None, graph, outcomes, getattr(y_true, "name", None))

    @property
    def pairs(self) -> NodePairs | None:
        """The pairs that the graph's nodes stand for, where pairs were audited."""
        if self.graph is None or not isinstance(self.graph.data, PairData):
            return None
        return self.graph.data.pairs[self.graph.nodes]

    @property
    def has_links(self) -> bool:
        return self.graph is not None and bool(self.graph.data.A.nnz or self.pairs)

    def ties(self, clusters: Any) -> tuple[Ties, np.ndarray]:
        """What ties the graph's nodes together, and which of them were audited."""
        view = Graph(np.zeros((len(self.outcomes.true), 1))) if self.graph is None else self.graph
        clusters = read_clusters(clusters, view)
        ties = Ties.of(view.data, clusters, model_reads_links=reads_links(self.estimator))
        return ties, view.nodes

    def notes(self, groups: Categories) -> tuple[str, ...]:
        """What a reader must know before trusting the gaps between these groups."""
        parts, notes = estimators_within(self.estimator), []
        if len(np.unique(self.outcomes.predicted)) == 1:
            notes.append("Everyone gets the same prediction, so gaps of zero mean nothing.")
        if any(getattr(each, "gaps_in_sample_", False) for each in parts):
            notes.append(_IN_SAMPLE)
        if n_unknown := (~groups.known).sum():
            notes.append(f"{n_unknown:,} rows of unknown group count in no gap.")
        return tuple(notes)


def check_confidence(confidence: float) -> None:
    check_values("audit", {"confidence": real(0, 1, ends="()")}, {"confidence": confidence})


class AuditBase:
    """How an audit is shown, written and stored."""

    by_group: pd.DataFrame
    notes: tuple[str, ...]

    def _summary(self) -> str:
        raise NotImplementedError

    def _main_columns(self) -> list[str]:
        """The columns of ``by_group`` that are printed, so that it fits a terminal."""
        raise NotImplementedError

    def _tables(self) -> list[pd.DataFrame]:
        """The tables that are shown after ``by_group``."""
        raise NotImplementedError

    def _rounded(self, table: pd.DataFrame) -> pd.DataFrame:
        return table.round(3)

    def to_html(
        self, path: str | os.PathLike[str], *, encoder: Any = None, label: str | None = None
    ) -> None:
        """Write the report: one page for a reader who does not know the code.

        For an audit of a classifier it also explains some nodes, to show what drives the gap, which
        takes a few seconds. A pickled audit has no model and no nodes, and says nothing of them.

        Parameters
        ----------
        path : path
            The file to write. An earlier one is replaced.
        encoder : ColumnEncoder, default=None
            From :func:`~skfairgraph.datasets.read_graph`, to name the table's own columns.
        label : str, default=None
            What is predicted. By default the encoder's label, or the name of y.
        """
        from .._report.render import render_report  # which builds on this module

        with replacing(Path(path).expanduser()) as draft:
            draft.write_text(render_report(self, encoder, label=label), "utf-8")

    @property
    def _is_in_sample(self) -> bool:
        """Whether the model may have closed the gaps of these very nodes."""
        return _IN_SAMPLE in self.notes

    def _out_of_sample(self: Any) -> Any:
        """This audit, of nodes whose groups are known to have been hidden from the fit."""
        return replace(self, notes=tuple(each for each in self.notes if each != _IN_SAMPLE))

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_subject": None}  # it has people's rows

    def __repr__(self) -> str:
        tables = [self.by_group[self._main_columns()], *self._tables()]
        texts = [self._rounded(table).rename(index=printable).to_string() for table in tables]
        return "\n\n".join([self._summary(), *texts, *self.notes])

    def _repr_html_(self) -> str:
        tables = [self._rounded(each) for each in (self.by_group, *self._tables())]
        summary, *notes = (f"<p>{escape(text)}</p>" for text in (self._summary(), *self.notes))
        return "\n".join([summary, *(each.to_html(escape=True) for each in tables), *notes])
