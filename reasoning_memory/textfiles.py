"""Reads text files as people's editors really save them, and replaces a file in one step."""

import codecs
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}


def read_text(file: Path) -> str:
    """UTF-8 or UTF-16, with or without a byte order mark, and with any kind of line end."""
    raw = file.read_bytes()
    mark, encoding = encoding_of(raw)
    return raw[len(mark) :].decode(encoding).replace("\r\n", "\n").replace("\r", "\n")


def encoding_of(start: bytes) -> tuple[bytes, str]:
    """The byte order mark, if any, and the encoding of a file that starts so."""
    for mark, encoding in _MARKS.items():
        if start.startswith(mark):
            return mark, encoding
    if b"\0" in start[:2]:
        return b"", "utf-16-le" if start[0] else "utf-16-be"
    return b"", "utf-8"


def write_atomically(file: Path, data: bytes) -> None:
    with replacing(file) as draft:
        draft.write_bytes(data)


@contextmanager
def replacing(file: Path) -> Iterator[Path]:
    """A private draft, which takes the file's place and permissions if all goes well."""
    descriptor, name = tempfile.mkstemp(prefix=f".{file.name[:100]}.", dir=file.parent)
    os.close(descriptor)
    draft = Path(name)
    try:
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        if file.exists():
            shutil.copymode(file, draft)
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)
