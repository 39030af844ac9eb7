"""One process's copy of a model's vectors, kept level with the store and scanned exactly."""

import threading
from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from reasoning_memory.store.database import Transaction, sql
from reasoning_memory.store.scopes import TRAIT_COLUMNS, TRAITS, Scope, Traits

_ROWS_AT_ONCE = 2_000
_FILTERED_FIRST = 5  # times the documents wanted: most filters keep enough of the nearest


class Matrix:
    """Row `i` belongs to document `i`."""

    def __init__(self, model: str, width: int, on_removal: Callable[[], None]) -> None:
        self.model = model
        self._on_removal = on_removal
        self._vectors = np.zeros((0, width), np.float32)
        self._traits = np.zeros(0, TRAITS)
        self._rows = 0
        self._sequence = 0
        self._lock = threading.Lock()

    def near(self, tx: Transaction, queries: NDArray[np.float32]) -> "Scan":
        with self._lock:
            self._catch_up(tx)
            vectors = self._vectors[: self._rows]
            return Scan(
                tx, [vectors @ query for query in queries], self._traits[: self._rows].copy()
            )

    def pending(self, tx: Transaction, scope: Scope | None = None) -> list[int]:
        with self._lock:
            self._catch_up(tx)
            traits = self._traits[: self._rows]
            ids = np.flatnonzero(traits["exists"] & ~traits["embedded"])
            wanted: list[int] = (ids[scope.kinds(traits[ids])] if scope else ids).tolist()
            return wanted

    def _catch_up(self, tx: Transaction) -> None:
        changes = sql(
            tx,
            f"""
            SELECT sequence, document_id, vector, id IS NOT NULL, vector IS NOT NULL,
                {TRAIT_COLUMNS}
            FROM change
            LEFT JOIN document d ON id = document_id
            LEFT JOIN embedding ON embedding.digest = d.digest AND model = ?
            WHERE sequence > ? ORDER BY sequence
            """,
            self.model,
            self._sequence,
        )
        while rows := changes.fetchmany(_ROWS_AT_ONCE):
            self._grow(sql(tx, "SELECT max(document_id) + 1 FROM change").fetchone()[0])
            bare = np.array([row[1] for row in rows if not row[2]], np.intp)
            if (gone := bare[self._traits["embedded"][bare]]).size:
                self._vectors[gone] = 0
                self._on_removal()
            self._traits[[row[1] for row in rows]] = np.array([row[3:] for row in rows], TRAITS)
            embedded = [row for row in rows if row[2]]
            vectors = np.frombuffer(b"".join(row[2] for row in embedded), "<f2")
            self._vectors[[row[1] for row in embedded]] = vectors.reshape(
                -1, self._vectors.shape[1]
            )
            self._sequence = rows[-1][0]

    def _grow(self, rows: int) -> None:
        if rows > len(self._traits):
            # Spare rows cost nothing until they are written: the system maps zeros lazily.
            vectors = np.zeros((rows * 2, self._vectors.shape[1]), np.float32)
            vectors[: self._rows] = self._vectors[: self._rows]
            self._vectors = vectors
            self._traits = np.append(self._traits, np.zeros(rows * 2 - len(self._traits), TRAITS))
        self._rows = max(self._rows, rows)


class Scan(NamedTuple):
    """Each query's cosine with every document."""

    tx: Transaction
    rows: list[NDArray[np.float32]]
    traits: Traits

    def rankings(self, scope: Scope, count: int) -> list[list[int]]:
        allowed = np.flatnonzero(self.traits["embedded"] & scope.mask(self.traits))
        if not scope.is_filtered:
            return [_highest(row, allowed, count) for row in self.rows]
        nearest = [_highest(row, allowed, count * _FILTERED_FIRST) for row in self.rows]
        passing = self._passing(scope, {id for ranking in nearest for id in ranking})
        rankings = [[id for id in ranking if id in passing][:count] for ranking in nearest]
        if all(len(ranking) == count for ranking in rankings):
            return rankings
        allowed = allowed[np.isin(allowed, list(self._passing(scope, None)))]
        return [_highest(row, allowed, count) for row in self.rows]

    def cosines(self, ids: Collection[int]) -> dict[int, list[float]]:
        embedded = self.traits["embedded"]
        known = (id for id in ids if id < len(embedded) and embedded[id])
        return {id: [float(row[id]) for row in self.rows] for id in known}

    def _passing(self, scope: Scope, ids: Collection[int] | None) -> set[int]:
        where, values = scope.where(self.tx, few=ids is not None)
        query = f"SELECT d.id FROM document d WHERE {where}"
        if ids is not None:
            among, listed = self.tx.db.among(ids)
            query, values = f"{query} AND d.id {among}", [*values, listed]
        return {id for (id,) in sql(self.tx, query, *values)}


def _highest(cosines: NDArray[np.float32], allowed: NDArray[np.intp], count: int) -> list[int]:
    if len(allowed) > count:
        allowed = allowed[np.argpartition(cosines[allowed], -count)[-count:]]
    ids: list[int] = allowed[np.lexsort((allowed, cosines[allowed]))[::-1]].tolist()
    return ids
