"""A command's files are written by one run, all or nothing, and leave no draft."""

import signal
import subprocess
import sys
from itertools import count
from pathlib import Path

import pytest

from skfairgraph._cli.staging import staged

NAMES = ["model.skops", "predictions.csv", "report.html"]
SAVED = Path(__file__).parent / "saved"


def write(out, text, overwrite=True):
    with staged(str(out), overwrite, NAMES) as draft:
        for name in NAMES:
            (draft / name).write_text(text)


def contents(folder):
    return {str(each.relative_to(folder)): each.read_text() for each in folder.rglob("*")}


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_second_run_is_refused_while_the_first_works(tmp_path, overwrite):
    with staged(str(tmp_path / "run"), False, NAMES) as draft:
        with pytest.raises(ValueError, match="Another run is writing"):
            write(tmp_path / "run", "second", overwrite)
        for name in NAMES:
            (draft / name).write_text("first")
    assert contents(tmp_path / "run") == dict.fromkeys(NAMES, "first")


@pytest.mark.parametrize("failing", range(6))
@pytest.mark.parametrize("fault", [OSError, KeyboardInterrupt])
def test_a_failed_rename_keeps_the_whole_earlier_run(tmp_path, monkeypatch, failing, fault):
    write(tmp_path, "earlier")
    (tmp_path / "notes.txt").write_text("the user's")
    before, calls, replace = contents(tmp_path), count(), Path.replace

    def unreliable(source, target):
        if next(calls) == failing:
            raise fault
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", unreliable)
    with pytest.raises(fault):
        write(tmp_path, "later")
    assert contents(tmp_path) == before
    write(tmp_path, "later")
    assert contents(tmp_path) == {**before, **dict.fromkeys(NAMES, "later")}


def test_a_folder_in_the_place_of_a_file_is_kept(tmp_path):
    (tmp_path / "report.html").mkdir()
    with pytest.raises(ValueError, match=r"report\.html is a folder"):
        write(tmp_path, "new")
    assert [each.name for each in tmp_path.iterdir()] == ["report.html"]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such signals")
@pytest.mark.parametrize("name", ["SIGTERM", "SIGKILL"])
def test_a_run_that_is_killed_while_writing(tmp_path, name):
    script = (
        "import os, signal, sys; from skfairgraph._cli import fitting, main\n"
        f"fitting.render_report = lambda *_: os.kill(os.getpid(), signal.{name})\n"
        "main(sys.argv[1:])"
    )
    options = [
        "--label",
        "hired",
        "--sensitive",
        "sex",
        "--id",
        "id",
        "--max-gap",
        "1",
        "--quiet",
        "--out",
        "new/run",
    ]
    command = [sys.executable, "-c", script, "fit", SAVED / "nodes.csv", *options]
    status = subprocess.run(command, cwd=tmp_path).returncode
    if name == "SIGTERM":
        assert (status, list(tmp_path.iterdir())) == (128 + signal.SIGTERM, [])
    else:  # nothing can catch this one, so the next run clears up
        assert list(tmp_path.rglob("predictions.csv"))
        write(tmp_path / "new/run", "next", overwrite=False)
        assert contents(tmp_path / "new/run") == dict.fromkeys(NAMES, "next")
