"""Verified downloads into the data home."""

import hashlib
import os
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path

from platformdirs import user_cache_path
from sklearn.datasets import fetch_file

from .._utils.files import replacing

DataHome = str | os.PathLike[str] | None


def get_data_home(data_home: DataHome = None) -> Path:
    """The folder that holds downloaded data.

    Parameters
    ----------
    data_home : path, default=None
        By default, ``$SKFAIRGRAPH_DATA``, or else ``skfairgraph`` in the user's cache folder.

    Returns
    -------
    pathlib.Path
        The folder, which the first download creates.

    Examples
    --------
    >>> from skfairgraph.datasets import get_data_home
    >>> get_data_home("graphs").name
    'graphs'
    """
    chosen = data_home or os.environ.get("SKFAIRGRAPH_DATA") or user_cache_path("skfairgraph")
    return Path(chosen).expanduser()


@dataclass(frozen=True)
class RemoteFile:
    """A file's place in the data home, its source, and its SHA-256 or git blob id."""

    path: str
    url: str
    checksum: str

    def matches(self, file: Path) -> bool:
        content = file.read_bytes()
        if len(self.checksum) == 40:  # a git blob id
            return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest() == self.checksum
        return hashlib.sha256(content).hexdigest() == self.checksum

    def fetch(self, data_home: DataHome, download_if_missing: bool) -> Path:
        """The path of a verified copy, downloaded where there is none."""
        file = get_data_home(data_home) / self.path
        if file.exists() and self.matches(file):
            return file
        problem = f"{file} {'has the wrong checksum' if file.exists() else 'is missing'}"
        advice = f"Get {self.url} and save it, unchanged, as {file}."
        if not download_if_missing:
            raise OSError(f"{problem}, and download_if_missing is False. {advice}")
        try:
            self._download(file)
        except (OSError, HTTPException) as error:
            raise OSError(f"{problem}, and the download failed ({error}). {advice}") from error
        return file

    def _download(self, file: Path) -> None:
        file.parent.mkdir(parents=True, exist_ok=True)
        with replacing(file) as draft:
            # The checksum is ours to check, since fetch_file knows no git blob ids.
            if not self.matches(fetch_file(self.url, draft.parent, draft.name)):
                raise OSError("what arrived has the wrong checksum")
