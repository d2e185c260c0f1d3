"""Plots of graphs, before and after an edit."""

from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from .._graph import Graph, as_graph
from .._graph.arrays import dense
from .._graph.group_columns import group_association
from .._utils.params import check_values, one_of
from ..metrics import node_homophily
from ._display import Display, as_percent, name_rows


def _versions(before: Any, after: Any) -> dict[str, Graph]:
    graph = as_graph(before)
    if after is not None:
        return {"before": graph, "after": as_graph(after)}
    if graph.observed is graph:
        return {"before": graph}
    return {"before": graph.observed, "after": graph}


class HomophilyDisplay(Display):
    """The distribution of the nodes' homophily in s.

    Parameters
    ----------
    homophily : dict
        From a name, such as ``"before"``, to each node's homophily.

    Examples
    --------
    >>> from skfairgraph import FairESTTransformer
    >>> from skfairgraph.datasets import make_biased_graph
    >>> from skfairgraph.plot import HomophilyDisplay
    >>> edited = FairESTTransformer().fit_transform(make_biased_graph(200)[0])
    >>> list(HomophilyDisplay.from_graphs(edited).homophily)
    ['before', 'after']
    """

    def __init__(self, homophily: dict[str, np.ndarray]) -> None:
        self.homophily = homophily

    @classmethod
    def from_graphs(cls, before: Any, after: Any = None, *, ax: Any = None) -> Self:
        """Plot the homophily of one graph, or of two.

        Parameters
        ----------
        before : Graph
            An edited graph that is passed alone is shown beside its observed version.
        after : Graph, default=None
            Another graph to compare it with.
        ax : matplotlib.axes.Axes, default=None
            Where to draw. By default a new figure is made.

        Returns
        -------
        HomophilyDisplay
        """
        homophily = {name: node_homophily(each) for name, each in _versions(before, after).items()}
        return cls(homophily).plot(ax)

    def _draw(self, ax: Any) -> None:
        for name, values in self.homophily.items():
            values = values[~np.isnan(values)]
            label = f"{name} (mean {values.mean():.0%})" if len(values) else f"{name} (no edges)"
            bins = np.linspace(-0.025, 1.025, 22)  # centred on 0, 5, …, 100 %
            ax.hist(values, bins=bins, alpha=0.6, label=label)
        ax.set(xlabel="Share of a node's neighbours in its own group", ylabel="Nodes")
        ax.margins(y=0.25)  # room for the legend
        as_percent(ax.xaxis)
        ax.legend()


class CorrelationDisplay(Display):
    """The columns that are most correlated with s, as bars.

    With two groups this is the absolute correlation, and with more the correlation ratio.

    Parameters
    ----------
    correlations : pandas.DataFrame
        A row for each column of X, and a column for each version of the graph.
    top : int, default=10
        How many rows to show.

    Examples
    --------
    >>> from skfairgraph.datasets import make_biased_graph
    >>> from skfairgraph.plot import CorrelationDisplay
    >>> G, _ = make_biased_graph(200, include_s=True, random_state=0)
    >>> CorrelationDisplay.from_graphs(G).correlations["before"].idxmax()
    's'
    """

    def __init__(self, correlations: pd.DataFrame, *, top: int = 10) -> None:
        self.correlations, self.top = correlations, top

    @classmethod
    def from_graphs(
        cls,
        before: Any,
        after: Any = None,
        *,
        method: str = "pearson",
        top: int = 10,
        ax: Any = None,
    ) -> Self:
        """Plot the correlations in one graph, or in two.

        An edited graph's columns are correlated with its observed groups, and not with edited
        ones, because the observed groups are those that a model could reveal.

        Parameters
        ----------
        before, after, ax
            As for :meth:`HomophilyDisplay.from_graphs`.
        method : {"pearson", "spearman"}, default="pearson"
            Whether to correlate the columns' values or their ranks.
        top : int, default=10
            How many columns to show.

        Returns
        -------
        CorrelationDisplay
        """
        check_values(cls.__name__, {"method": one_of("pearson", "spearman")}, {"method": method})
        columns = {}
        for name, graph in _versions(before, after).items():
            groups = graph.observed.groups
            if groups is None:
                raise ValueError("The graph has no groups to relate its columns to.")
            graph.data.refuse_words(cls.__name__)
            X = rankdata(dense(graph.X), axis=0) if method == "spearman" else graph.X
            columns[name] = pd.Series(group_association(X, groups), graph.feature_names).fillna(0)
        return cls(pd.DataFrame(columns), top=top).plot(ax)

    def _draw(self, ax: Any) -> None:
        table = self.correlations.nlargest(self.top, self.correlations.columns[0])
        height = 0.8 / table.shape[1]
        for place, (name, values) in enumerate(table.items()):
            centres = np.arange(len(table)) - 0.4 + (place + 0.5) * height
            ax.barh(centres, values, height, label=name)
        name_rows(ax, table.index)
        ax.set_xlabel("Correlation with the group")
        ax.legend()


class HomophilyHeatmapDisplay(Display):
    """A score over a grid of label homophily h_y and group homophily h_s.

    Parameters
    ----------
    values : pandas.DataFrame
        The scores, with a row for each h_y and a column for each h_s.
    name : str, default=""
        The label of the colour bar.

    Examples
    --------
    >>> from skfairgraph.plot import HomophilyHeatmapDisplay
    >>> runs = {"h_y": [0.5, 0.5, 0.9], "h_s": [0.9, 0.9, 0.9], "gap": [30, 20, 5]}
    >>> HomophilyHeatmapDisplay.from_frame(runs, "gap").values[0.9].tolist()
    [25.0, 5.0]
    """

    def __init__(self, values: pd.DataFrame, *, name: str = "") -> None:
        self.values, self.name = values, name

    @classmethod
    def from_frame(cls, runs: Any, value: str, *, ax: Any = None) -> Self:
        """Plot the mean of a score over the runs at each point of the grid.

        Parameters
        ----------
        runs : pandas.DataFrame or dict
            A row for each run, with the columns ``h_y``, ``h_s`` and the score.
        value : str
            The name of the score's column.
        ax : matplotlib.axes.Axes, default=None
            Where to draw. By default a new figure is made.

        Returns
        -------
        HomophilyHeatmapDisplay
        """
        return cls(pd.DataFrame(runs).pivot_table(value, "h_y", "h_s"), name=value).plot(ax)

    def _draw(self, ax: Any) -> None:
        image = ax.imshow(self.values, origin="lower", aspect="auto")
        ax.figure.colorbar(image, ax=ax).set_label(self.name, parse_math=False)
        ax.set_xticks(range(self.values.shape[1]), [f"{each:g}" for each in self.values.columns])
        ax.set_yticks(range(len(self.values)), [f"{each:g}" for each in self.values.index])
        ax.set(xlabel="Group homophily $h_s$", ylabel="Label homophily $h_y$")
