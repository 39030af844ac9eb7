"""Which documents a search may return, as SQL and as a mask over the matrix."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray

from reasoning_memory.store.database import Transaction
from reasoning_memory.store.index_tables import EVERYWHERE
from reasoning_memory.store.tables import tag_key

_FLAGS = ("exists", "embedded", "is_memory", "is_captured", "has_target", "to_memory")
TRAITS = np.dtype([*((flag, "?") for flag in _FLAGS), ("project", "i4"), ("audience", "i8")])
Traits = NDArray[Any]

_TO_MEMORY = "d.target_id < 'n'"  # mem_, not sess_
# All of a document's traits but the first two. `d` may be the empty side of a join.
TRAIT_COLUMNS = (
    "coalesce(d.is_memory, false), coalesce(d.is_captured, false), d.target_id IS NOT NULL,"
    f" coalesce({_TO_MEMORY}, false), coalesce(d.project_id, 0), coalesce(d.audience, 0)"
)


@dataclass(frozen=True)
class Scope:
    """Which documents a search may return."""

    project_id: int | None  # None: every project
    sessions: bool = False  # search sessions as such, not for what they bring up in recall
    memories_only: bool = False
    captured: bool | None = False  # ledgers' steps: none, only those, or (None) those too
    within: Sequence[int] | None = None  # the only projects that the caller may see
    elsewhere: Sequence[int] = ()  # these projects instead
    keys: Sequence[int] = ()  # the audiences that the caller is in
    any_subject: bool = False
    ids: Sequence[str] | None = None  # of the only memories to consider
    category: str | None = None
    tags: Sequence[str] = ()
    agent: str | None = None
    status: str | None = None
    since: datetime | None = None
    until: datetime | None = None

    @property
    def is_filtered(self) -> bool:
        filters = (self.category, self.tags, self.agent, self.status, self.since, self.until)
        return self.ids is not None or any(filters)

    def kinds(self, traits: Traits) -> NDArray[np.bool_]:
        """The documents of the right kind, whatever their project and the filters."""
        mask: NDArray[np.bool_] = ~traits["is_memory"] if self.sessions else traits["has_target"]
        if self.memories_only:
            mask = mask & traits["to_memory"]
        return mask if self.captured is None else mask & (traits["is_captured"] == self.captured)

    @property
    def projects(self) -> Sequence[int] | None:
        own = self.within if self.project_id is None else [self.project_id]
        return self.elsewhere or (None if own is None else [*own, EVERYWHERE])

    def mask(self, traits: Traits) -> NDArray[np.bool_]:
        """The documents in scope, but for the filters, which need the records."""
        mask, audience = self.kinds(traits).copy(), traits["audience"]
        if (restricted := np.flatnonzero(audience < 0 if self.any_subject else audience)).size:
            mask[restricted] &= np.isin(audience[restricted], self.keys)
        return mask if self.projects is None else mask & np.isin(traits["project"], self.projects)

    def where(self, tx: Transaction, *, few: bool = False) -> tuple[str, list[object]]:
        """The condition on a document `d`. With `few`, something else has narrowed those down."""
        anyone = "d.audience >= 0" if self.any_subject else "d.audience = 0"
        tests = [f"({anyone} OR d.audience IN ({', '.join(map(str, self.keys or [0]))}))"]
        values: list[object] = []
        if self.sessions:
            tests.append("NOT d.is_memory")
        else:
            tests.append(_TO_MEMORY if self.memories_only else "d.target_id IS NOT NULL")
        if self.captured is not None:
            tests.append(f"d.is_captured = {self.captured}")
        if self.projects is not None:
            column = "d.project_id + 0" if few else "d.project_id"  # or the index would be scanned
            tests.append(f"{column} IN ({', '.join(map(str, self.projects))})")
        if self.is_filtered:
            condition, values = self._filters(tx)
            table, key = ("session", "d.record_id") if self.sessions else ("memory", "d.target_id")
            each = f"EXISTS (SELECT 1 FROM {table} r WHERE r.id = {key} AND {condition})"
            tests.append(
                each if few else f"{key} IN (SELECT r.id FROM {table} r WHERE {condition})"
            )
        return " AND ".join(tests), values

    def _filters(self, tx: Transaction) -> tuple[str, list[object]]:
        def stored(time: datetime | None) -> object:
            if time and not tx.db.is_postgres:
                return time.replace(tzinfo=None).isoformat(" ", "microseconds")
            return time

        among, ids = tx.db.among(self.ids or ())
        filters = [
            ("r.category = ?", self.category),
            ("lower(r.agent) = lower(?)", self.agent),
            ("r.status = ?", self.status if self.sessions else "active"),
            ("r.created_at >= ?", stored(self.since)),
            ("r.created_at <= ?", stored(self.until)),
            (f"r.id {among}", None if self.ids is None else ids),
            *(("replace(r.tag_keys, ?, '') != r.tag_keys", tag_key(tag)) for tag in self.tags),
        ]
        given = [(test, value) for test, value in filters if value is not None]
        return " AND ".join(test for test, _ in given) or "true", [value for _, value in given]
