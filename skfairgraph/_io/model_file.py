"""The model file: skops, so that loading one runs no code, with public names and a version."""

import json
import os
from collections.abc import Iterable
from dataclasses import asdict
from io import BytesIO
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

import skops.io
from sklearn.utils import Bunch

import skfairgraph

from .._compose.wrapped import estimators_within
from .._utils.files import replacing
from .migrations import migrate, migrate_encoder
from .tables.encoder import ColumnEncoder, check_encoder

FORMAT_VERSION = 7
FILE_NAME = "model.skops"

_SCHEMA = "schema.json"  # the member of a skops archive that names every type
_BOOLEAN_TYPES = {("builtins", "bool"), ("numpy", "bool_")}
_PLAIN_TYPES = {"numpy.bool_", "numpy.dtype", "torch.device"}
# skops would write these without their values.
_TENSOR_TYPES = ("torch.Tensor", "torch.nn.parameter.")


def save_model(
    path: str | os.PathLike[str],
    model: Any,
    encoder: ColumnEncoder | None = None,
    *,
    trusted: Iterable[Any] = (),
) -> None:
    """Save a fitted model, in a file that runs no code when it is loaded.

    The file is loaded once before it is written, and an earlier one stays unless all goes well.

    Parameters
    ----------
    path : path
        The file to write.
    model : estimator
        One of ours, or a Pipeline, search or other wrapper of ours and scikit-learn's.
    encoder : ColumnEncoder, default=None
        From :func:`~skfairgraph.datasets.read_graph`. The command line needs it to read tables.
    trusted : list of classes, functions or their full names, default=()
        What else the model may hold, such as an estimator of your own. :func:`load_model` needs
        the same list. Without it, the error names what is missing.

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
    names = _full_names(trusted)
    if not list(estimators_within(model)):
        raise ValueError(f"model must be an estimator. Got {model!r:.80}.")
    check_encoder(encoder)
    _refuse_torch_modules(model)
    recipe = None if encoder is None else asdict(encoder)
    content = {"format_version": FORMAT_VERSION, "model": model, "encoder": recipe}
    try:
        data = _pack(*_unpack(skops.io.dumps(content)), ZIP_DEFLATED)
        needed = skops.io.get_untrusted_types(data=data)
        _refuse_unsaveable(needed)
        unknown = _not_trusted(needed, names)
        if not unknown:
            skops.io.loads(data, trusted=needed)
    except Exception as error:  # other libraries' objects can fail in any way
        raise ValueError(
            f"This model cannot be saved, because the file would not load ({error}). A class or a "
            "function in it must be defined at the top level of a module."
        ) from error
    if unknown:
        raise ValueError(
            f"This model holds types that load_model does not build by default. Pass "
            f"trusted={sorted({*names, *unknown})} to both save_model and load_model, or save a "
            "part that has none of them, such as a search's best_estimator_."
        )
    with replacing(Path(path).expanduser()) as draft:
        draft.write_bytes(data)


def load_model(path: str | os.PathLike[str], *, trusted: Iterable[Any] = ()) -> Bunch:
    """Load a model file of this release or an earlier one.

    Parameters
    ----------
    path : path
        The file, or the folder that ``skfairgraph fit`` wrote.
    trusted : list of classes, functions or their full names, default=()
        What may be built beside our estimators and scorers and the types that skops trusts. A
        file can run what you list here, so list only what you know. It cannot add to the list.

    Returns
    -------
    Bunch
        ``model`` is the fitted model. ``encoder`` is for ``read_graph(..., encoder=)``, and is
        None if the model was saved without one.

    Examples
    --------
    >>> from skfairgraph import load_model
    >>> load_model("no such run")
    Traceback (most recent call last):
    FileNotFoundError: [Errno 2] No such file or directory: 'no such run'

    :func:`save_model` shows a round trip.
    """
    given = Path(path).expanduser()
    file = given / FILE_NAME if given.is_dir() else given
    names, data = _full_names(trusted), file.read_bytes()
    try:
        return _load(data, names)
    except _Refusal as refusal:
        raise ValueError(f"{file} {refusal}") from None
    except ImportError as error:
        raise ValueError(f"{file} needs a module that cannot be imported: {error}.") from error
    except Exception as error:  # a damaged archive can fail in any way
        cause = " ".join(str(error).split())[:200]
        raise ValueError(f"{file} is not a skfairgraph model, or is damaged: {cause}") from error


class _Refusal(Exception):
    """What is wrong with a file that is not damaged."""


def _load(data: bytes, trusted: set[str]) -> Bunch:
    schema, members = _unpack(data)
    # The version comes first, because a later format may name types that are unknown here.
    if "format_version" not in schema["content"]:
        raise _Refusal("is not a skfairgraph model: it has no format version.")
    version = json.loads(schema["content"]["format_version"]["content"])
    if version not in range(1, FORMAT_VERSION + 1):
        raise _Refusal(
            f"has the format version {version}, and this release reads up to version "
            f"{FORMAT_VERSION}. Upgrade skfairgraph."
        )
    data = _pack(schema, members, ZIP_STORED)
    needed = skops.io.get_untrusted_types(data=data)
    if unknown := _not_trusted(needed, trusted):
        raise _Refusal(
            f"holds types that are not safe to load: {unknown}. If you know them and trust the "
            "file, pass them as trusted=[...], or after --trusted on the command line."
        )
    content = skops.io.loads(data, trusted=needed)
    migrate(content["model"], version)
    recipe = content["encoder"] and migrate_encoder(content["encoder"], version)
    return Bunch(model=content["model"], encoder=recipe and ColumnEncoder(**recipe))


def _unpack(data: bytes) -> tuple[dict[str, Any], dict[str, bytes]]:
    """An archive's schema, with our types under their public names, and its other members."""
    with ZipFile(BytesIO(data)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    return json.loads(members.pop(_SCHEMA), object_hook=_mended), members


def _pack(schema: dict[str, Any], members: dict[str, bytes], compression: int) -> bytes:
    buffer = BytesIO()
    with ZipFile(buffer, "w", compression) as archive:
        for name, content in {**members, _SCHEMA: json.dumps(schema).encode()}.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def _mended(node: dict[str, Any]) -> dict[str, Any]:
    """A node of the schema, as skops can load it whatever has moved."""
    if (node.get("__module__"), node.get("__class__")) == ("numpy", "bool"):
        node["__class__"] = "bool_"  # the name that NumPy 1 and 2 both have
    if node.get("__loader__") == "DictNode":
        _number_boolean_keys(node)
    return _named_publicly(node)


def _number_boolean_keys(node: dict[str, Any]) -> None:
    """skops would read the key False, as in a ``class_weight``, as True. 0 is the same key."""
    kinds, items = node["key_types"]["content"], list(node["content"].items())
    for place, (key, value) in enumerate(items):
        if (kinds[place]["__module__"], kinds[place]["__class__"]) in _BOOLEAN_TYPES:
            kinds[place] = {
                **kinds[place],
                "__module__": "builtins",
                "__class__": "int",
                "__id__": None,
            }
            items[place] = str(int(key == "true")), value
    node["content"] = dict(items)


def _named_publicly(node: dict[str, Any]) -> dict[str, Any]:
    """skops names a type by the module that defines it, which may move. Its public one stays."""
    if str(node.get("__module__")).startswith("skfairgraph."):
        for package in (skfairgraph, skfairgraph.metrics):
            if node.get("__class__") in vars(package)["__all__"]:
                node["__module__"] = package.__name__
    return node


def _not_trusted(needed: list[str], trusted: set[str]) -> list[str]:
    return [name for name in needed if name not in trusted | _PLAIN_TYPES and not _is_ours(name)]


def _is_ours(full_name: str) -> bool:
    """Whether this is one of our estimators or metrics. Our functions that touch files are not."""
    module, _, name = full_name.rpartition(".")
    if module == "skfairgraph":
        return hasattr(getattr(skfairgraph, name, None), "fit")
    return module == "skfairgraph.metrics" and name in skfairgraph.metrics.__all__


def _refuse_torch_modules(model: Any) -> None:
    for estimator in estimators_within(model):
        for name, value in vars(estimator).items():
            if hasattr(type(value), "state_dict"):
                raise ValueError(
                    f"The {name} of {type(estimator).__name__} is a torch module, which a model "
                    "file cannot hold. As an encoder, pass its class or a functools.partial of "
                    "that. Or use pickle, which runs code when it loads."
                )


def _refuse_unsaveable(needed: list[str]) -> None:
    """Name what no list of trusted types could make loadable."""
    for name in needed:
        if name.endswith(".<lambda>"):
            raise ValueError("it holds a lambda, where a functools.partial may do")
        is_private = name.startswith("skfairgraph.") and not _is_ours(name)
        if is_private or name.startswith(_TENSOR_TYPES):
            raise ValueError(f"it holds a {name}")


def _full_names(trusted: Iterable[Any]) -> set[str]:
    is_list = isinstance(trusted, Iterable) and not isinstance(trusted, str)
    items = list(trusted) if is_list else []
    if not is_list or not all(isinstance(each, str) or hasattr(each, "__name__") for each in items):
        raise ValueError(
            f"trusted must be a list of classes, functions or their full names. Got {trusted!r}."
        )
    return {
        each if isinstance(each, str) else f"{each.__module__}.{each.__name__}" for each in items
    }
