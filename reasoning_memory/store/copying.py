"""Copies everything of one store into another."""

import hashlib
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

from sqlalchemy import delete, insert, select

from reasoning_memory.store import index
from reasoning_memory.store.database import Transaction
from reasoning_memory.store.schema import METADATA

T = TypeVar("T")

_DERIVED = ("document", "term", "change")
_STAYING = ("copy", "purge", "unmirrored", "token")  # which are about the place, not the contents
_COPIED = [table for table in METADATA.sorted_tables if table.name not in _DERIVED + _STAYING]


def replace_contents(target: Transaction, source: Transaction) -> None:
    """Running servers see this as they would any other write."""
    index.clear(target)
    for table in reversed(_COPIED):
        target.connection().execute(delete(table))
    for table in _COPIED:
        rows = source.connection().execute(select(table).execution_options(yield_per=500))
        for batch in rows.mappings().partitions():
            target.connection().execute(insert(table), [dict(row) for row in batch])
    for entries in batched(index.everything(source), 1_000):
        index.add_new(target, entries)


def checksums(tx: Transaction) -> dict[str, tuple[int, int]]:
    """For each table, its number of rows and a sum of their digests, which no order changes."""

    def summed(rows: Iterable[Iterable[object]]) -> tuple[int, int]:
        count = total = 0
        for row in rows:
            count += 1
            total += int.from_bytes(hashlib.sha256(repr(tuple(row)).encode()).digest()[:16])
        return count, total

    read = tx.connection().execute
    sums = {t.name: summed(read(select(t).execution_options(yield_per=500))) for t in _COPIED}
    return sums | {"document": summed(index.everything(tx))}


def batched(items: Iterable[T], size: int) -> Iterator[list[T]]:
    rest = iter(items)
    while batch := list(islice(rest, size)):
        yield batch
