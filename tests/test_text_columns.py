"""A Graph of a data frame with text, encoded by OnFeatures."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler, TargetEncoder

from skfairgraph import (
    FairESTTransformer,
    FairGNNClassifier,
    FairThresholdClassifier,
    Graph,
    NeighbourLabels,
    NodeFeatures,
    OnFeatures,
)
from skfairgraph.datasets import make_biased_graph
from skfairgraph.metrics import attribute_bias, instability

BASE, y = make_biased_graph(200, n_features=2, random_state=0)
FRAME = pd.DataFrame(
    {
        "job": np.array(["cook", "vet"])[y],
        "age": BASE.X[:, 0].astype(float),
        "town": pd.Categorical(["Bern", "Chur", None, "Sion"] * 50),
    }
).set_axis(np.arange(200)[::-1] + 1000)
G = Graph(FRAME, BASE.A, BASE.s)


def encoder(inner=None):
    inner = inner or OneHotEncoder(handle_unknown="ignore")
    text = make_column_selector(dtype_exclude="number")
    return ColumnTransformer([("text", inner, text)], remainder=StandardScaler())


@pytest.mark.parametrize("graph", [G, pickle.loads(pickle.dumps(G))], ids=["new", "pickled"])
def test_the_transformer_gets_the_frame_as_it_was(graph):
    expected = encoder().fit(FRAME[:120])
    result = OnFeatures(encoder()).fit(graph[:120]).transform(graph)
    assert_allclose(result.X, expected.transform(FRAME))
    assert_array_equal(result.feature_names, expected.get_feature_names_out())
    assert (result.A != BASE.A).nnz == 0


def test_views_and_subgraphs_keep_their_text():
    for part in (G[[5, 2]], G.subgraph([5, 2])):
        pd.testing.assert_frame_equal(part.X, FRAME.iloc[[5, 2]])


def test_the_graph_keeps_its_own_copy():
    frame = FRAME.copy()
    graph = Graph(frame)
    frame.iloc[0, 0] = "changed"
    shown = graph.X
    shown.iloc[1, 0] = "changed"
    pd.testing.assert_frame_equal(graph.X, FRAME)


@pytest.mark.parametrize("inner", [None, TargetEncoder()], ids=["one-hot", "target"])
def test_a_pipeline_learns_from_the_text(inner):
    model = make_pipeline(OnFeatures(encoder(inner)), NodeFeatures(1), LogisticRegression())
    assert cross_val_score(model, G, y, cv=3, error_score="raise").min() > 0.95
    assert instability(model.fit(G, y), G, noise_scale=0) == 0


def test_polars_and_an_inner_model_without_graphs():
    graph = Graph(pl.from_pandas(FRAME), BASE.A, BASE.s)
    model = FairThresholdClassifier(make_pipeline(encoder(), LogisticRegression()), max_gap=1)
    assert model.fit(graph, y).score(graph, y) == 1


def test_text_that_looks_like_numbers_is_still_text():
    step = OnFeatures(OneHotEncoder(sparse_output=False))
    step.fit(Graph(pd.DataFrame({"zip": ["02139", "2139", "SW1"]})))
    batch = Graph(pd.DataFrame({"zip": ["02139"]}))
    assert batch.X.tolist() == [[2139]]
    assert step.transform(batch).X.tolist() == [[1, 0, 0]]
    doubled = batch.derive(lambda data: data.with_features(2 * data.X))
    assert OnFeatures(FunctionTransformer()).fit_transform(doubled).X.tolist() == [[4278]]


@pytest.mark.parametrize(
    "use",
    [FairGNNClassifier().fit, FairESTTransformer().fit, NeighbourLabels().fit],
)
def test_an_estimator_that_needs_numbers_names_the_column(use):
    with pytest.raises(ValueError, match=r"column 'job' is not numeric.*OnFeatures"):
        use(G, y)


@pytest.mark.parametrize("use", [attribute_bias, Graph.to_pyg, Graph.to_networkx])
def test_so_does_a_function(use):
    with pytest.raises(ValueError, match="column 'job' is not numeric"):
        use(G)
