"""Writes the search index. A record and its keyword rows change in the same transaction."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from reasoning_memory.store import pgvectors
from reasoning_memory.store.database import Transaction, sql, sql_many

ALL_DOCUMENTS = ""  # the term that every document holds

Fields = tuple[str, str, str, str]  # space-separated terms: head, tags, labels and body


class Entry(NamedTuple):
    """A document as it should be."""

    record_id: str
    step_number: int
    is_memory: bool
    is_captured: bool
    project_id: int
    audience: int
    target_id: str | None
    digest: str
    fields: Fields


_COLUMNS = ", ".join(Entry._fields[:-1])
_FIELDS = "head, tags, labels, body"
_ADD_TERMS = f"INSERT INTO document_terms (rowid, {_FIELDS}) VALUES (?, ?, ?, ?, ?)"


def put(tx: Transaction, entries: Iterable[Entry]) -> None:
    """Add documents, or bring existing ones up to date."""
    changes: dict[bool, Counter[str]] = {False: Counter(), True: Counter()}
    for entry in entries:
        counts = changes[entry.is_captured]
        key = (entry.record_id, entry.step_number)
        state = (entry.project_id, entry.audience, entry.target_id, entry.digest)
        known = sql(
            tx, "SELECT id, digest FROM document WHERE record_id = ? AND step_number = ?", *key
        ).fetchone()
        if known:
            id = known[0]
            sql(
                tx,
                "UPDATE document SET (project_id, audience, target_id, digest) = (?, ?, ?, ?)"
                " WHERE id = ?",
                *state,
                id,
            )
            _drop_unused_vectors(tx, known[1])
            counts.subtract(_take_terms(tx, id))
        else:
            id = sql(
                tx,
                f"INSERT INTO document ({_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?) RETURNING id",
                *entry[:-1],
            ).fetchone()[0]
        sql(tx, _ADD_TERMS, id, *entry.fields)
        _changed(tx, [id])
        counts.update(_distinct(entry.fields))
    for is_captured, counts in changes.items():
        _count_terms(tx, counts, is_captured)


def add_new(tx: Transaction, entries: Sequence[Entry]) -> None:
    """`put`, in bulk, for documents that are known to be new."""
    if tx.db.is_postgres:
        reserved = sql(
            tx, "SELECT nextval('document_id_seq') FROM generate_series(1, ?::int)", len(entries)
        )
        ids = [id for (id,) in reserved]
    else:
        query = "SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = 'document'"
        last = sql(tx, query).fetchone()[0]
        ids = list(range(last + 1, last + 1 + len(entries)))
    numbered = list(zip(ids, entries, strict=True))
    sql_many(
        tx,
        f"INSERT INTO document (id, {_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
        [(id, *entry[:-1]) for id, entry in numbered],
    )
    sql_many(tx, _ADD_TERMS, [(id, *entry.fields) for id, entry in numbered])
    _changed(tx, ids)
    for is_captured in (False, True):
        held = (_distinct(entry.fields) for entry in entries if entry.is_captured == is_captured)
        _count_terms(tx, Counter(chain.from_iterable(held)), is_captured)


def everything(tx: Transaction) -> Iterator[Entry]:
    query = f"SELECT {_COLUMNS}, {_FIELDS} FROM document d JOIN document_terms t ON t.rowid = d.id"
    for row in sql(tx, query):
        yield Entry._make((*row[:2], bool(row[2]), bool(row[3]), *row[4:-4], row[-4:]))


def clear(tx: Transaction) -> None:
    _changed(tx, [id for (id,) in sql(tx, "DELETE FROM document RETURNING id").fetchall()])
    clear_keywords(tx)


def remove(tx: Transaction, record_id: str, steps: Collection[int] | None = None) -> None:
    """Take a record's documents out of the index, or only those of some of its steps."""
    query = "SELECT id, step_number, is_captured, digest FROM document WHERE record_id = ?"
    for id, number, is_captured, digest in sql(tx, query, record_id).fetchall():
        if steps is None or number in steps:
            _count_terms(tx, dict.fromkeys(_take_terms(tx, id), -1), is_captured)
            sql(tx, "DELETE FROM document WHERE id = ?", id)
            _changed(tx, [id])
            _drop_unused_vectors(tx, digest)


def retarget(tx: Transaction, record_id: str, target_id: str | None) -> None:
    """Set what the documents of one record bring up in recall."""
    stale = "record_id = ?1 AND coalesce(target_id, '') != coalesce(?2, '')"
    moved = sql(
        tx, f"UPDATE document SET target_id = ?2 WHERE {stale} RETURNING id", record_id, target_id
    )
    _changed(tx, [id for (id,) in moved.fetchall()])


def clear_keywords(tx: Transaction) -> None:
    """Blank every keyword row and count, ahead of a `put` of every document."""
    sql(tx, "DELETE FROM term")
    sql(tx, "DELETE FROM document_terms")


def save_vectors(tx: Transaction, model: str, vectors: Mapping[str, NDArray[Any]]) -> None:
    """Store vectors by the digest of their text, unless that text has gone in the meantime."""
    for digest, vector in vectors.items():
        if ids := [id for (id,) in sql(tx, "SELECT id FROM document WHERE digest = ?", digest)]:
            row = (digest, model, vector.astype(np.dtype("<f2")).tobytes())
            into = "embedding (digest, model, vector)"
            sql(tx, f"INSERT INTO {into} VALUES (?, ?, ?) ON CONFLICT DO NOTHING", *row)
            _changed(tx, ids)


def count_pending(tx: Transaction, model: str | None) -> int:
    """How many documents have no vector from a model."""
    query = (
        "SELECT count(*) FROM document d WHERE NOT EXISTS"
        " (SELECT 1 FROM embedding e WHERE e.digest = d.digest AND model = ?)"
    )
    return int(sql(tx, query, model).fetchone()[0])


def _changed(tx: Transaction, ids: Sequence[int]) -> None:
    """Move documents to the end of the log that other processes follow."""
    if not ids:
        return
    among, listed = tx.db.among(ids)
    sql(tx, f"DELETE FROM change WHERE document_id {among}", listed)
    sql_many(tx, "INSERT INTO change (document_id) VALUES (?)", [(id,) for id in ids])
    if tx.db.is_postgres:
        pgvectors.attach(tx, ids)


def _take_terms(tx: Transaction, id: int) -> set[str]:
    old = sql(tx, f"SELECT {_FIELDS} FROM document_terms WHERE rowid = ?", id).fetchone()
    sql(tx, "DELETE FROM document_terms WHERE rowid = ?", id)
    return _distinct(old)


def _distinct(fields: Sequence[str] | None) -> set[str]:
    return {ALL_DOCUMENTS, *" ".join(fields).split()} if fields else set()


def _count_terms(tx: Transaction, changes: Mapping[str, int], is_captured: bool) -> None:
    sql_many(
        tx,
        "INSERT INTO term (term, documents, captured) VALUES (?, ?, ?)"
        " ON CONFLICT (term) DO UPDATE SET documents = term.documents + excluded.documents,"
        " captured = term.captured + excluded.captured",
        [(term, 0, n) if is_captured else (term, n, 0) for term, n in changes.items() if n],
    )
    sql_many(
        tx,
        "DELETE FROM term WHERE term = ? AND documents + captured <= 0",
        [(term,) for term, change in changes.items() if change < 0],
    )


def _drop_unused_vectors(tx: Transaction, digest: str) -> None:
    sql(
        tx,
        "DELETE FROM embedding WHERE digest = ?1"
        " AND NOT EXISTS (SELECT 1 FROM document WHERE digest = ?1)",
        digest,
    )
