"""Remakes images/report.png, the top of the lending example's report. It needs Chromium."""

import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib
from PIL import Image

DOCS = Path(__file__).resolve().parent
GALLERY = DOCS.parent / "examples/gallery"
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-first-run",
    "--hide-scrollbars",
    # Just wider than the report's text, which can then be read where the picture is shown small.
    "--window-size=920,1200",
    "--force-device-scale-factor=1.1",
]
HEIGHT = 1180  # in pixels, down to the end of the chart of the groups' rates


def main():
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    if browser is None:
        sys.exit("Chromium is not on the PATH.")
    matplotlib.use("agg")
    sys.path.insert(0, str(GALLERY))
    example = runpy.run_path(str(GALLERY / "plot_lending.py"))

    with TemporaryDirectory() as folder:
        page, screenshot = Path(folder, "report.html"), Path(folder, "report.png")
        example["result"].to_html(page, encoder=example["known"].encoder)
        flags = [*FLAGS, f"--user-data-dir={folder}/profile", f"--screenshot={screenshot}"]
        if hasattr(os, "geteuid") and os.geteuid() == 0:  # or Chromium refuses to start
            flags.append("--no-sandbox")
        subprocess.run([browser, *flags, page.as_uri()], check=True)
        with Image.open(screenshot) as image:
            top = image.convert("RGB").crop((0, 0, image.width, HEIGHT))
    # A palette of 256 colours makes the file a third of the size.
    top.quantize(method=Image.Quantize.MAXCOVERAGE).save(DOCS / "images/report.png", optimize=True)


if __name__ == "__main__":
    main()
