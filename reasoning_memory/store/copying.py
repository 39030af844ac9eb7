"""Copies everything of one store into another."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from datetime import datetime
from itertools import islice
from typing import TypeVar

from sqlalchemy import delete, insert, select

from reasoning_memory.store import index, pgvectors
from reasoning_memory.store.database import Transaction, sql
from reasoning_memory.store.schema import METADATA

T = TypeVar("T")

_DERIVED = ("document", "term", "change")
_STAYING = ("copy", "purge", "unmirrored", "token", "secret")  # which belong to the place
_COPIED = [table for table in METADATA.sorted_tables if table.name not in _DERIVED + _STAYING]


def replace_contents(target: Transaction, source: Transaction, *, tokens: bool = False) -> None:
    """Running servers see this as they would any other write."""
    index.clear(target)
    tables = [*_COPIED, METADATA.tables["token"]] if tokens else _COPIED
    for table in reversed(tables):
        target.connection().execute(delete(table))
    for table in tables:
        rows = source.connection().execute(select(table).execution_options(yield_per=500))
        for batch in rows.mappings().partitions():
            target.connection().execute(insert(table), [dict(row) for row in batch])
        if target.db.is_postgres and table.autoincrement_column is not None:
            following = f'(SELECT coalesce(max(id), 0) + 1 FROM "{table.name}")'
            sql(target, f"SELECT setval('{table.name}_id_seq', {following}, false)")
    with pgvectors.loading(target) if target.db.is_postgres else nullcontext():
        for entries in batched(index.everything(source), 1_000):
            index.add_new(target, entries)


def checksums(tx: Transaction) -> dict[str, tuple[int, int]]:
    """For each table, its number of rows and a sum of their digests, which no order changes."""

    def summed(rows: Iterable[Iterable[object]]) -> tuple[int, int]:
        count = total = 0
        for row in rows:
            count += 1
            total += int.from_bytes(
                hashlib.sha256(repr([_plain(value) for value in row]).encode()).digest()[:16]
            )
        return count, total

    read = tx.connection().execute
    sums = {t.name: summed(read(select(t).execution_options(yield_per=500))) for t in _COPIED}
    return sums | {"document": summed(index.everything(tx))}


def _plain(value: object) -> object:
    return value.timestamp() if isinstance(value, datetime) else value


def batched(items: Iterable[T], size: int) -> Iterator[list[T]]:
    rest = iter(items)
    while batch := list(islice(rest, size)):
        yield batch
