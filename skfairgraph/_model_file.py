"""The command line's model file: skops, so that loading one runs no code, with a version."""

import os
from dataclasses import asdict
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, BadZipFile

import skops.io
from sklearn.utils import Bunch

import skfairgraph

from ._tables.encoder import ColumnEncoder

FORMAT_VERSION = 1
FILE_NAME = "model.skops"


def save_model(path: str | os.PathLike[str], model: Any, encoder: ColumnEncoder) -> None:
    """Save a fitted model with the encoder of its table, for the command line to use.

    Parameters
    ----------
    path : path
        The file to write.
    model : classifier
        One of ours, or a Pipeline of ours and scikit-learn's.
    encoder : ColumnEncoder
        From :func:`~skfairgraph.datasets.read_graph`.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> import pandas as pd
    >>> from skfairgraph import FairGNNClassifier, load_model, save_model
    >>> from skfairgraph.datasets import read_graph
    >>> table = pd.DataFrame({"x": range(8), "s": list("ab") * 4, "y": [0] * 4 + [1] * 4})
    >>> data = read_graph(table, label="y", sensitive="s")
    >>> model = FairGNNClassifier(random_state=0).fit(data.graph, data.target)
    >>> with TemporaryDirectory() as folder:
    ...     save_model(f"{folder}/model.skops", model, data.encoder)
    ...     saved = load_model(folder)
    >>> saved.model.predict(read_graph(table[["x"]][6:], encoder=saved.encoder).graph).tolist()
    [1, 1]
    """
    content = {"format_version": FORMAT_VERSION, "model": model, "encoder": asdict(encoder)}
    Path(path).write_bytes(skops.io.dumps(content, compression=ZIP_DEFLATED))


def load_model(path: str | os.PathLike[str]) -> Bunch:
    """Load a model file. Only the types of skfairgraph and those that skops trusts are built.

    Parameters
    ----------
    path : path
        The file, or the folder that ``skfairgraph fit`` wrote.

    Returns
    -------
    Bunch
        The ``model``, and the ``encoder`` for ``read_graph(..., encoder=)``.

    Examples
    --------
    >>> from skfairgraph import load_model
    >>> load_model("no such run")
    Traceback (most recent call last):
    FileNotFoundError: [Errno 2] No such file or directory: 'no such run'

    :func:`save_model` shows a round trip.
    """
    file = Path(path) / FILE_NAME if Path(path).is_dir() else Path(path)
    data = file.read_bytes()
    public = (getattr(skfairgraph, name) for name in skfairgraph.__all__)
    ours = {f"{kind.__module__}.{kind.__name__}" for kind in public if hasattr(kind, "fit")}
    try:
        needed = skops.io.get_untrusted_types(data=data)
        strangers = sorted(set(needed) - ours - {"numpy.dtype"})
        content = None if strangers else skops.io.loads(data, trusted=needed)
    except (BadZipFile, KeyError, ValueError, TypeError) as error:
        raise ValueError(f"{file} is not a skfairgraph model, or is damaged: {error}") from error
    if strangers:
        raise ValueError(f"{file} holds types that are not safe to load: {strangers}.")
    if not isinstance(content, dict) or "format_version" not in content:
        raise ValueError(f"{file} is not a skfairgraph model: it has no format version.")
    if content["format_version"] != FORMAT_VERSION:
        raise ValueError(
            f"{file} has the format version {content['format_version']}, and this release reads "
            f"version {FORMAT_VERSION}. Upgrade skfairgraph."
        )
    return Bunch(model=content["model"], encoder=ColumnEncoder(**content["encoder"]))
