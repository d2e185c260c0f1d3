"""A command's output files: claimed before the work, and written all together or not at all."""

import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from .._utils.files import prepare_replacement


def out_path(out: str) -> Path:
    return Path(out).expanduser().resolve()


def staged_if_given(out: str | None, overwrite: bool) -> AbstractContextManager[Path | None]:
    """``staged`` for a command whose ``--out`` is optional. Without it, the draft is None."""
    return staged(out, overwrite) if out else nullcontext()


@contextmanager
def staged(out: str, overwrite: bool, names: list[str] | None = None) -> Iterator[Path]:
    """A draft of the file ``out`` or, with ``names``, of the folder that will hold those files.

    What is written there moves into place if the block ends without an error.
    """
    path = out_path(out)
    if path.exists() and path.is_dir() != (names is not None):
        kind = "folder" if path.is_dir() else "file"
        raise ValueError(f"--out {out} is a {kind}. Choose another.")
    folder = path if names else path.parent
    files = [folder / name for name in names or [path.name]]
    with ExitStack() as stack:
        for each in reversed([folder, *folder.parents]):
            if not each.exists():
                each.mkdir(exist_ok=True)
                stack.callback(_remove_if_empty, each)
        for file in files:
            stack.enter_context(_claimed(file, overwrite))
        drafts = _hidden(files[0], "draft")
        shutil.rmtree(drafts, ignore_errors=True)  # that of a run which was killed
        stack.callback(shutil.rmtree, drafts, ignore_errors=True)
        drafts.mkdir()
        yield drafts if names else drafts / path.name
        _move_in(drafts, files)


@contextmanager
def _claimed(file: Path, overwrite: bool) -> Iterator[None]:
    """Keep other runs from this file, and check that it may be written."""
    lock = FileLock(_hidden(file, "lock"), timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise ValueError(f"Another run is writing {file}. Wait, or choose another --out.") from None
    try:
        if file.exists() and not file.is_file():
            raise ValueError(f"{file} is a folder or a device. Choose another --out.")
        if file.exists() and not overwrite:
            raise ValueError(f"{file} exists already. Pass --overwrite, or choose another --out.")
        yield
    finally:
        with suppress(OSError):  # Windows refuses, and removes it on release
            _hidden(file, "lock").unlink()
        lock.release()


def _move_in(drafts: Path, files: list[Path]) -> None:
    for file in files:
        prepare_replacement(drafts / file.name, file)
    # One rename is atomic. Of several files, all the earlier ones step aside first, so that even
    # a power cut cannot leave a new report beside an old model.
    aside = [(file, _hidden(file, "earlier")) for file in files if file.exists() and len(files) > 1]
    moves = aside + [(drafts / file.name, file) for file in files]
    try:
        for source, target in moves:
            source.replace(target)
    except BaseException:
        for source, target in reversed(moves if len(files) > 1 else []):
            if target.exists() and not source.exists():
                shutil.move(target, source)
        raise
    for file in files:
        _hidden(file, "earlier").unlink(missing_ok=True)


def _hidden(file: Path, role: str) -> Path:
    return file.with_name(f".{file.name}.{role}")


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
