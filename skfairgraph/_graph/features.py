"""X in any form, as a read-only float array or CSR array."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import check_array

from .arrays import freeze, from_tensor


def read_features(X: Any) -> Any:
    """Check X, and copy it so that the caller cannot change the graph afterwards."""
    if isinstance(X, pd.DataFrame):
        X = _numeric_frame(X)
    X = from_tensor(X)
    on_disk = isinstance(X, np.memmap)
    X = check_array(
        X,
        accept_sparse="csr",
        dtype=[np.float64, np.float32],
        order=None if on_disk or sparse.issparse(X) else "C",
        copy=not on_disk,
        ensure_all_finite="allow-nan",
        input_name="X",
    )
    if sparse.issparse(X):
        X = sparse.csr_array(X)
        X.sum_duplicates()
        return freeze(X)
    return freeze(X.view())


def _numeric_frame(X: pd.DataFrame) -> pd.DataFrame:
    X = X.infer_objects()
    for position, dtype in enumerate(X.dtypes):
        if dtype.kind in "biufc":
            continue
        try:
            if dtype.kind in "mM":
                raise TypeError(f"it holds {dtype} values")
            X.isetitem(position, X.iloc[:, position].astype("Float64"))
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"X's column {X.columns[position]!r} is not numeric ({error}). Encode it first, "
                "for example with pandas.get_dummies, or use skfairgraph.datasets.read_graph."
            ) from error
    return X


def column_names(X: Any) -> np.ndarray | None:
    """A data frame's column names, where they are all text as scikit-learn requires."""
    if isinstance(X, pd.DataFrame) and all(isinstance(name, str) for name in X.columns):
        return freeze(np.array(X.columns, dtype=object))
    return None


def row_ids(X: Any) -> np.ndarray | None:
    return freeze(X.index.to_numpy(copy=True)) if isinstance(X, pd.DataFrame) else None
