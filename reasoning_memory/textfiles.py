"""Reads text files as people's editors really save them."""

import codecs
from pathlib import Path


def read_text(file: Path) -> str:
    """UTF-8 or UTF-16, with or without a byte order mark, and with any kind of line end."""
    raw = file.read_bytes()
    if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-16"
    elif b"\0" in raw[:2]:
        encoding = "utf-16-le" if raw[0] else "utf-16-be"
    else:
        encoding = "utf-8-sig"
    return raw.decode(encoding).replace("\r\n", "\n").replace("\r", "\n")
