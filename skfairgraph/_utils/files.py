"""Files that are written whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft to write to. It replaces ``path`` if the block ends without an error."""
    path = path.resolve()  # a link keeps pointing to the file
    if path.exists() and not path.is_file():
        raise FileExistsError(f"{path} is a folder or a device. Name a file to write.")
    if not path.parent.is_dir():
        raise FileNotFoundError(f"{path} cannot be written: there is no folder {path.parent}.")
    with TemporaryDirectory(prefix=".skfairgraph-", dir=path.parent) as folder:
        draft = Path(folder, path.name)
        yield draft
        prepare_replacement(draft, path)
        draft.replace(path)


def prepare_replacement(draft: Path, path: Path) -> None:
    """Get a draft onto the disk, and give it the permissions of the file that it will replace."""
    with draft.open("rb+") as file:
        os.fsync(file.fileno())
    if path.is_file():
        shutil.copymode(path, draft)
