import io

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy.stats import pearsonr, spearmanr
from sklearn.model_selection import GridSearchCV

from skfairgraph import FairESTTransformer, FairGNNClassifier, FairGNNClassifierCV, Graph, plot
from skfairgraph.datasets import make_biased_graph
from skfairgraph.metrics import fairness_scores

G, y = make_biased_graph(400, random_state=0)


@pytest.fixture
def ax():
    ax = Figure().subplots()
    yield ax
    ax.figure.savefig(io.BytesIO())  # a label that is a broken formula fails only here


def test_group_rates(ax):
    graph = Graph(G.X, G.A, np.array(["$5 to $_", "more"])[G.s])
    model = FairGNNClassifier(max_epochs=5, random_state=0).fit(graph, y)
    plot.GroupRatesDisplay.from_estimator(model, graph, y, ax=ax)
    rates = [model.predict(graph)[G.s == group].mean() for group in (0, 1)]
    assert_allclose(ax.containers[0].lines[0].get_xdata().astype(float), rates)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_frontier_of_either_search(ax):
    grid = GridSearchCV(
        FairGNNClassifier(max_epochs=10, random_state=0),
        {"lam": [0, 1, 5]},
        scoring=fairness_scores,
        refit="tradeoff",
        cv=2,
    )
    for search, count in [
        (grid, 3),
        (FairGNNClassifierCV(encoders=["gcn"], max_epochs=5, random_state=0), 4),
    ]:
        display = plot.FrontierDisplay.from_estimator(search.fit(G, y), ax=ax)
        assert len(display.scores) == count
        assert display.selected.any()
        assert display.gaps[display.frontier_[0]] == display.gaps.min()
        assert display.scores[display.frontier_[-1]] == display.scores.max()


def test_before_and_after(ax):
    edited = FairESTTransformer(random_state=0).fit_transform(G)
    homophily = plot.HomophilyDisplay.from_graphs(edited, ax=ax).homophily
    assert_allclose(
        [np.nanmean(each) for each in homophily.values()], edited.edit.homophily[[0, -1]]
    )
    for method, reference in [("pearson", pearsonr), ("spearman", spearmanr)]:
        table = plot.CorrelationDisplay.from_graphs(edited, method=method, ax=ax).correlations
        for name, X in [("before", G.X), ("after", edited.X)]:
            assert_allclose(
                table[name], [abs(reference(column, G.s)[0]) for column in X.T], atol=1e-5
            )


def test_the_heat_map_has_a_row_for_each_h_y(ax):
    runs = {"h_y": [0.1, 0.1, 0.9, 0.9], "h_s": [0.2, 0.8] * 2, "gap": [1, 2, 3, 4]}
    plot.HomophilyHeatmapDisplay.from_frame(runs, "gap", ax=ax)
    assert ax.images[0].get_array().tolist() == [[1, 2], [3, 4]]
    assert [label.get_text() for label in ax.get_yticklabels()] == ["0.1", "0.9"]
