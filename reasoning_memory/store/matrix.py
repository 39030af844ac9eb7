"""One process's copy of a model's vectors, kept level with the store and scanned exactly."""

import threading
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from reasoning_memory.store.database import Transaction, sql

_ROWS_AT_ONCE = 2_000
_FLAGS = ("exists", "embedded", "is_memory", "is_captured", "has_target", "to_memory")
_TRAITS = np.dtype([*((flag, "?") for flag in _FLAGS), ("project", "i4"), ("audience", "i8")])

Traits = NDArray[Any]


class Matrix:
    """Row `i` belongs to document `i`."""

    def __init__(self, model: str, width: int, on_removal: Callable[[], None]) -> None:
        self.model = model
        self._on_removal = on_removal
        self._vectors = np.zeros((0, width), np.float32)
        self._traits = np.zeros(0, _TRAITS)
        self._rows = 0
        self._sequence = 0
        self._lock = threading.Lock()

    def scan(
        self, tx: Transaction, queries: NDArray[np.float32]
    ) -> tuple[list[NDArray[np.float32]], Traits]:
        """Each query's cosine with every document, and the documents' traits to filter them by."""
        with self._lock:
            self._catch_up(tx)
            vectors = self._vectors[: self._rows]
            return [vectors @ query for query in queries], self._traits[: self._rows].copy()

    def pending(
        self, tx: Transaction, among: Callable[[Traits], NDArray[np.bool_]] | None = None
    ) -> list[int]:
        """The documents that have no vector yet, oldest first."""
        with self._lock:
            self._catch_up(tx)
            traits = self._traits[: self._rows]
            wanted = among(traits) if among else True
            ids: list[int] = np.flatnonzero(
                traits["exists"] & ~traits["embedded"] & wanted
            ).tolist()
            return ids

    def _catch_up(self, tx: Transaction) -> None:
        changes = sql(
            tx,
            """
            SELECT sequence, document_id, vector, id IS NOT NULL, vector IS NOT NULL,
                   coalesce(is_memory, 0), coalesce(is_captured, 0), target_id IS NOT NULL,
                   coalesce(target_id GLOB 'mem_*', 0), coalesce(project_id, 0),
                   coalesce(audience, 0)
            FROM change
            LEFT JOIN document ON id = document_id
            LEFT JOIN embedding ON embedding.digest = document.digest AND model = ?
            WHERE sequence > ? ORDER BY sequence
            """,
            self.model,
            self._sequence,
        )
        while rows := changes.fetchmany(_ROWS_AT_ONCE):
            self._grow(sql(tx, "SELECT max(document_id) + 1 FROM change").fetchone()[0])
            if gone := [row[1] for row in rows if not row[2] and self._traits[row[1]]["embedded"]]:
                self._vectors[gone] = 0
                self._on_removal()
            self._traits[[row[1] for row in rows]] = np.array([row[3:] for row in rows], _TRAITS)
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
            self._traits = np.append(self._traits, np.zeros(rows * 2 - len(self._traits), _TRAITS))
        self._rows = max(self._rows, rows)
