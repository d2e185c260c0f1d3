"""Makes the pages' links to source files, which a code host follows, work in the built site too.

A link to an example leads to its page in the gallery. MyST makes a link to any other file a
download, but cannot do so for a folder or for Markdown, so those become plain text.
"""

import re
from pathlib import Path

GALLERY = re.compile(r"\]\(\.\./examples/gallery/?(README\.rst)?\)")
EXAMPLE = re.compile(r"\]\(\.\./examples/gallery/(plot_\w+)\.py\)")
OUTSIDE = re.compile(r"\[(?P<text>[^\[\]]+)\]\((?P<path>\.\./[^)]*)\)")


def rewrite_links(app, docname, source):
    def keep_if_download(link):
        path = Path(app.srcdir, link["path"])
        return link["text"] if path.is_dir() or path.suffix == ".md" else link[0]

    text = GALLERY.sub("](auto_examples/index.rst)", source[0])
    text = EXAMPLE.sub(r"](auto_examples/\1.rst)", text)
    source[0] = OUTSIDE.sub(keep_if_download, text)


def setup(app):
    app.connect("source-read", rewrite_links)
    return {"parallel_read_safe": True}
