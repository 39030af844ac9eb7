"""CSV with our column names, as spreadsheets save it."""

import csv
import re
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from reasoning_memory.exchange.formats import flat
from reasoning_memory.exchange.sources import Item, Source, key_of

_DELIMITERS = ",;\t|"
_TITLE_ROWS = 30
# A spreadsheet runs a cell that starts so. A leading apostrophe, which it hides, prevents that.
_FORMULA = re.compile(r"'*(?:\s*[=+@\uff1d\uff0b\uff0d\uff20-]|[\t\r])")

csv.field_size_limit(16_000_000)


def defused(cell: str) -> str:
    return f"'{cell}" if _FORMULA.match(cell) else cell


def header(file: Path, source: Source) -> tuple[int, str] | None:
    """How many lines come before the header, and its delimiter."""
    ours = {key_of(name) for name in flat.COLUMNS} | flat.SYNONYMS.keys()
    found = []
    with source.open(file) as text:
        for number, line in enumerate(islice(iter(lambda: text.readline(10_000), ""), _TITLE_ROWS)):
            for delimiter in _DELIMITERS:
                names = {key_of(cell) for cell in line.split(delimiter)}
                if names & {"summary", "content"}:
                    found.append((len(names & ours), -number, delimiter == ",", delimiter))
    return (-max(found)[1], max(found)[3]) if found else None


def read(file: Path, source: Source) -> Iterator[Item]:
    (skipped, delimiter), dates = header(file, source) or (0, ","), source.dates(file)
    with source.open(file) as text:
        rows = csv.reader(
            islice(text, skipped, None), delimiter=delimiter, skipinitialspace=True, strict=True
        )
        names: list[str] = []
        while True:
            place = f"{file}, line {skipped + rows.line_num + 1}"
            value: Any
            try:
                cells = next(rows)
            except StopIteration:
                return
            except csv.Error as error:
                value = ValueError(f"its quotes do not pair up ({error})")
            else:
                is_header = not names or key_of(cells[0] if cells else "") == names[0]
                keys = [key_of(cell) for cell in cells] if is_header else []
                names = names or keys
                if keys == names or not any(cell.strip(" -\x1a") for cell in cells):
                    continue
                value = _record(names, cells)
            yield Item(place, partial(flat.from_fields, value, source, dates))


def _record(names: list[str], cells: list[str]) -> dict[str, str] | ValueError:
    if any(cell.strip() for cell in cells[len(names) :]):
        return ValueError("it has more cells than the header. Put quotes around a text with commas")
    record: dict[str, str] = {}
    for name, cell in zip(names, cells, strict=False):
        if name and cell.strip():
            if record.get(name, cell) != cell:
                return ValueError(f"the column `{name}` is there twice, with different values")
            is_defused = cell.startswith("'") and _FORMULA.match(cell)
            record[name] = cell[1:] if is_defused else re.sub(r'^="(.*)"$', r"\1", cell)
    return record
