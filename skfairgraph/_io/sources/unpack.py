"""The bytes of a file that may be compressed, or alone in an archive."""

import lzma
import re
import tarfile
import zlib
from io import BytesIO
from pathlib import Path, PurePosixPath
from typing import IO
from zipfile import BadZipFile, ZipFile

import pyarrow as pa

from ..._utils.text import listed

_MAX_UNPACKED_BYTES = 2**32  # twice an edge list of a hundred million rows
_BLOCK = 2**24  # bytes that are unpacked between two checks of that limit
_CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}
_FORMAT_ERRORS = BadZipFile, lzma.LZMAError, tarfile.TarError, zlib.error
# What macOS and KONECT put beside the data.
_NOT_DATA = re.compile(r"(^|/)(__MACOSX/|(\.[^/]|readme|licen[sc]e|meta\.|ent\.)[^/]*$)", re.I)


def unpack(path: Path) -> tuple[bytes, str]:
    """The content, and the suffix of the file that it belongs to."""
    spelled_out = path.name.lower().replace(".tgz", ".tar.gz").replace(".graphmlz", ".graphml.gz")
    content, name = path.read_bytes(), PurePosixPath(spelled_out)
    try:
        if name.suffix in _CODECS:
            stream = pa.input_stream(pa.py_buffer(content), _CODECS[name.suffix])
            content, name = _read_all(stream, path), name.with_suffix("")
        elif name.suffix == ".xz":
            with lzma.LZMAFile(BytesIO(content)) as stream:
                content, name = _read_all(stream, path), name.with_suffix("")
        if name.suffix == ".zip":
            with ZipFile(BytesIO(content)) as zipped:
                member = _the_data([each for each in zipped.namelist() if each[-1] != "/"], path)
                content, name = _read_all(zipped.open(member), path), PurePosixPath(member)
        elif name.suffix == ".tar":
            with tarfile.open(fileobj=BytesIO(content), mode="r:") as tar:
                member = _the_data([each.name for each in tar if each.isfile()], path)
                content, name = _read_all(tar.extractfile(member), path), PurePosixPath(member)  # type: ignore[arg-type]
    # zipfile raises a RuntimeError for a password, and for a method that it lacks.
    except (OSError, EOFError, RuntimeError, *_FORMAT_ERRORS) as error:
        raise ValueError(f"{path} cannot be unpacked: {error}") from error
    return content, name.suffix.lower()


def _the_data(members: list[str], path: Path) -> str:
    members = [each for each in members if not _NOT_DATA.search(each)]
    if len(members) != 1:
        raise ValueError(
            f"{path} holds {len(members)} files ({listed(list(map(repr, members)))}), and one is "
            "needed. Unpack it, and pass that file."
        )
    return members[0]


def _read_all(stream: IO[bytes] | lzma.LZMAFile, path: Path) -> bytes:
    content = BytesIO()
    while content.write(stream.read(_BLOCK)):
        if content.tell() > _MAX_UNPACKED_BYTES:
            raise ValueError(
                f"{path} unpacks to over {_MAX_UNPACKED_BYTES:,} bytes, which is the limit. "
                "Unpack it yourself, or save it as Parquet."
            )
    return content.getvalue()
