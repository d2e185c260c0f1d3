"""A node's features as a short dense embedding, in which alike nodes are near each other."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from .._graph.arrays import is_wide_and_sparse, row_slices
from .._utils.seeds import private_generator
from ..nn._scaling import fit_scaling, scale

# How features become embeddings, in plain arrays that a model file can hold.
Coding = dict[str, Any]

_MAX_WIDTH = 128  # more columns are reduced to this many components
_MAX_WORDS = 16_384  # the commonest; the model holds a row of components for each
_MOST_FILLED = 0.1  # a wide X with more of its cells filled is no bag of words
_NODES_FOR_COMPONENTS = 20_000  # a sample, so that the SVD's time does not grow with the graph


def fit_coding(X: Any, seed: int) -> Coding:
    """What ``encode`` needs. Wide X that is mostly zeros is weighted as words are, by TF-IDF."""
    n_nodes, n_columns = X.shape
    counts = np.asarray((X != 0).sum(axis=0))
    is_words = n_columns > _MAX_WIDTH and counts.mean() < _MOST_FILLED * n_nodes
    if is_words or is_wide_and_sparse(X):
        words = np.sort(np.argsort(-counts, kind="stable")[:_MAX_WORDS])
        peaks = abs(sparse.csr_array(X)[:, words]).max(axis=0).toarray()
        rarities = np.log((1 + n_nodes) / (1 + counts[words]))
        coding = {"words": words, "weights": rarities / np.where(peaks > 0, peaks, np.inf)}
    else:
        coding = {"scaling": fit_scaling(X)}
    if n_columns > _MAX_WIDTH:
        rows = np.sort(private_generator(seed).permutation(n_nodes)[:_NODES_FOR_COMPONENTS])
        sample = _scaled(X[rows], coding)
        *_, components = randomized_svd(sample, _MAX_WIDTH, n_iter=3, random_state=seed % 2**32)
        coding["components"] = np.ascontiguousarray(components.T, np.float32)
    return coding


def encode(X: Any, coding: Coding) -> np.ndarray:
    """The embeddings, of shape (n_nodes, width), in float32."""
    if "components" not in coding:
        return _scaled(X, coding)
    components = coding["components"]
    parts = row_slices(X.shape[0], _MAX_WIDTH if is_wide_and_sparse(X) else X.shape[1])
    embeddings = np.vstack([_scaled(X[rows], coding) @ components for rows in parts])
    return normalize(embeddings) if "words" in coding else embeddings


def _scaled(X: Any, coding: Coding) -> Any:
    if "scaling" in coding:
        return scale(X, coding["scaling"])
    weighted = sparse.csr_array(X)[:, coding["words"]] @ sparse.diags_array(coding["weights"])
    return normalize(weighted).astype(np.float32)
