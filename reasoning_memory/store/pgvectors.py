"""Vectors in PostgreSQL, searched there. A process keeps only the list of those still to be made.

`document_vector` is derived from `embedding`, in the form that pgvector indexes.
"""

import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from reasoning_memory.store.database import Transaction, sql, sql_many
from reasoning_memory.store.scopes import TRAIT_COLUMNS, TRAITS, Scope

_INDEXED_WIDTH = 384
_SCANNED = 2_000  # a scope of up to this many documents is compared exactly


def attach(tx: Transaction, ids: Sequence[int]) -> None:
    """Give documents the vectors that exist for their text, and no others."""
    stale = "USING document d WHERE d.id = document_id AND d.id = ANY(?) AND v.digest != d.digest"
    sql(tx, f"DELETE FROM document_vector v {stale}", list(ids))
    missing = sql(
        tx,
        "SELECT d.id, e.model, digest, e.vector FROM document d JOIN embedding e USING (digest)"
        " WHERE d.id = ANY(?) AND NOT EXISTS"
        " (SELECT FROM document_vector v WHERE document_id = d.id AND v.model = e.model)",
        list(ids),
    )
    rows = [(*row[:3], _literal(np.frombuffer(row[3], "<f2"))) for row in missing]
    sql_many(tx, "INSERT INTO document_vector VALUES (?, ?, ?, ?::halfvec)", rows)


@contextmanager
def loading(tx: Transaction) -> Iterator[None]:
    """Building the index afterwards is several times faster than adding to it row by row."""
    definition = sql(tx, "SELECT pg_get_indexdef('document_vector_near'::regclass)").fetchone()[0]
    sql(tx, "DROP INDEX document_vector_near")
    yield
    sql(tx, "SET LOCAL maintenance_work_mem = '512MB'")
    sql(tx, "SET LOCAL max_parallel_maintenance_workers = 0")  # containers lack the shared memory
    sql(tx, definition)


class PgVectors:
    def __init__(self, model: str, on_removal: Callable[[], None]) -> None:
        self._model, self._on_removal = model, on_removal
        self._waiting: dict[int, tuple[object, ...]] = {}  # each document's traits
        self._sequence: int | None = None
        self._lock = threading.Lock()

    def near(self, tx: Transaction, queries: NDArray[np.float32]) -> "Probe":
        return Probe(tx, self._model, [_literal(query) for query in queries], queries.shape[1])

    def pending(self, tx: Transaction, scope: Scope | None = None) -> list[int]:
        with self._lock:
            self._catch_up(tx)
            ids = np.array(list(self._waiting), int)
            traits = np.array(list(self._waiting.values()), TRAITS)
        return sorted((ids[scope.kinds(traits)] if scope else ids).tolist())

    def _catch_up(self, tx: Transaction) -> None:
        latest = sql(tx, "SELECT coalesce(max(sequence), 0) FROM change").fetchone()[0]
        if self._sequence is not None and latest <= self._sequence:
            return
        which = f"sequence > {self._sequence}"
        if self._sequence is None:
            which = "d.id IS NOT NULL AND v.model IS NULL"
        for id, *traits in sql(
            tx,
            f"SELECT c.document_id, d.id IS NOT NULL, v.model IS NOT NULL, {TRAIT_COLUMNS}"
            " FROM change c LEFT JOIN document d ON d.id = c.document_id"
            f" LEFT JOIN document_vector v ON v.document_id = d.id AND v.model = ? WHERE {which}",
            self._model,
        ):
            exists, is_embedded = traits[:2]
            self._waiting.pop(id, None)
            if not exists:
                self._on_removal()
            elif not is_embedded:
                self._waiting[id] = tuple(traits)
        self._sequence = latest


class Probe(NamedTuple):
    tx: Transaction
    model: str
    queries: list[str]
    width: int

    def rankings(self, scope: Scope, count: int) -> list[list[int]]:
        """The index would have to pass over most of the store to find a small scope's few."""
        where, values = scope.where(self.tx)
        some = f"SELECT count(*) FROM (SELECT FROM document d WHERE {where} LIMIT {_SCANNED + 1}) s"
        is_large = sql(self.tx, some, *values).fetchone()[0] > _SCANNED
        uses_index = is_large and self.width == _INDEXED_WIDTH
        rankings = []
        for query in self.queries:
            found = self._by_index(scope, query, count) if uses_index else []
            if len(found) < count:
                exact = (
                    "SELECT d.id FROM document d JOIN document_vector v ON document_id = d.id"
                    f" WHERE {where} AND model = ?"
                    " ORDER BY vector <#> ?::halfvec, d.id DESC LIMIT ?"
                )
                found = [id for (id,) in sql(self.tx, exact, *values, self.model, query, count)]
            rankings.append(found)
        return rankings

    def cosines(self, ids: Collection[int]) -> dict[int, list[float]]:
        products = ", ".join(["-(vector <#> ?::halfvec)"] * len(self.queries))
        query = (
            f"SELECT document_id, {products} FROM document_vector"
            " WHERE model = ? AND document_id = ANY(?)"
        )
        return {id: rest for id, *rest in sql(self.tx, query, *self.queries, self.model, list(ids))}

    def _by_index(self, scope: Scope, query: str, count: int) -> list[int]:
        where, values = scope.where(self.tx, few=True)
        kind = f"halfvec({_INDEXED_WIDTH})"
        # Written so that the planner has no way but to walk the index and test each document.
        statement = (
            f"SELECT document_id, vector::{kind} <#> ?::{kind} AS distance FROM document_vector"
            f" WHERE vector_dims(vector) = {_INDEXED_WIDTH} AND model = ?"
            f" AND (SELECT true FROM document d WHERE d.id = document_id AND {where})"
            " ORDER BY distance LIMIT ?"
        )
        rows = sql(self.tx, statement, query, self.model, *values, count).fetchall()
        return [id for id, _ in sorted(rows, key=lambda row: row[1])]


def _literal(vector: NDArray[Any]) -> str:
    return "[" + ",".join(map("{:.5g}".format, vector.tolist())) + "]"
