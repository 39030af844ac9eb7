"""Writes the search index. A record and its keyword rows change in the same transaction."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from reasoning_memory.store.database import Transaction, driver, sql

ALL_DOCUMENTS = ""  # the term that every document holds

Fields = tuple[str, str, str, str]  # space-separated terms: head, tags, labels and body


@dataclass(frozen=True)
class Entry:
    """A document as it should be."""

    record_id: str
    step_number: int
    is_memory: bool
    project_id: int
    target_id: str | None
    digest: str
    fields: Fields


def put(tx: Transaction, entries: Iterable[Entry]) -> None:
    """Add documents, or bring existing ones up to date."""
    counts: Counter[str] = Counter()
    for entry in entries:
        key = (entry.record_id, entry.step_number)
        state = (entry.project_id, entry.target_id, entry.digest)
        known = sql(
            tx, "SELECT id, digest FROM document WHERE record_id = ? AND step_number = ?", *key
        ).fetchone()
        if known:
            id = known[0]
            sql(
                tx,
                "UPDATE document SET (project_id, target_id, digest) = (?, ?, ?) WHERE id = ?",
                *state,
                id,
            )
            _drop_unused_vectors(tx, known[1])
            old = sql(tx, "SELECT * FROM document_terms WHERE rowid = ?", id).fetchone()
            counts.subtract(_distinct(old))
        else:
            id = sql(
                tx,
                "INSERT INTO document (record_id, step_number, is_memory, project_id, target_id,"
                " digest) VALUES (?, ?, ?, ?, ?, ?)",
                *key,
                entry.is_memory,
                *state,
            ).lastrowid
        sql(
            tx,
            "REPLACE INTO document_terms (rowid, head, tags, labels, body) VALUES (?, ?, ?, ?, ?)",
            id,
            *entry.fields,
        )
        sql(tx, "REPLACE INTO change (document_id) VALUES (?)", id)
        counts.update(_distinct(entry.fields))
    _count_terms(tx, counts)


def retarget(tx: Transaction, record_id: str, target_id: str | None) -> None:
    """Set what the documents of one record bring up in recall."""
    stale = "record_id = ?1 AND target_id IS NOT ?2"
    sql(
        tx,
        f"REPLACE INTO change (document_id) SELECT id FROM document WHERE {stale}",
        record_id,
        target_id,
    )
    sql(tx, f"UPDATE document SET target_id = ?2 WHERE {stale}", record_id, target_id)


def clear_keywords(tx: Transaction) -> None:
    """Blank every keyword row and count, ahead of a `put` of every document."""
    sql(tx, "DELETE FROM term")
    sql(tx, "DELETE FROM document_terms")


def save_vectors(tx: Transaction, model: str, vectors: Mapping[str, NDArray[Any]]) -> None:
    """Store vectors by the digest of their text, unless that text has gone in the meantime."""
    for digest, vector in vectors.items():
        sql(
            tx,
            "INSERT OR IGNORE INTO embedding (digest, model, vector)"
            " SELECT digest, ?, ? FROM document WHERE digest = ? LIMIT 1",
            model,
            vector.astype(np.dtype("<f2")).tobytes(),
            digest,
        )
        sql(
            tx, "REPLACE INTO change (document_id) SELECT id FROM document WHERE digest = ?", digest
        )


def count_pending(tx: Transaction, model: str | None) -> int:
    """How many documents have no vector from a model."""
    query = (
        "SELECT count(*) FROM document d WHERE NOT EXISTS"
        " (SELECT 1 FROM embedding e WHERE e.digest = d.digest AND model = ?)"
    )
    return int(sql(tx, query, model).fetchone()[0])


def _distinct(fields: Sequence[str] | None) -> set[str]:
    return {ALL_DOCUMENTS, *" ".join(fields).split()} if fields else set()


def _count_terms(tx: Transaction, changes: Mapping[str, int]) -> None:
    driver(tx).executemany(
        "INSERT INTO term (term, documents) VALUES (?, ?)"
        " ON CONFLICT (term) DO UPDATE SET documents = documents + excluded.documents",
        [(term, change) for term, change in changes.items() if change],
    )
    driver(tx).executemany(
        "DELETE FROM term WHERE term = ? AND documents <= 0",
        [(term,) for term, change in changes.items() if change < 0],
    )


def _drop_unused_vectors(tx: Transaction, digest: str) -> None:
    sql(
        tx,
        "DELETE FROM embedding WHERE digest = ?1"
        " AND NOT EXISTS (SELECT 1 FROM document WHERE digest = ?1)",
        digest,
    )
