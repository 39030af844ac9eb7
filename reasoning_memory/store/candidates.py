"""Narrows the store to the few documents worth scoring. Filters apply before every cut."""

import json
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from reasoning_memory.store.database import Transaction, sql
from reasoning_memory.store.index import Fields
from reasoning_memory.store.index_tables import EVERYWHERE
from reasoning_memory.store.matrix import Matrix, Traits
from reasoning_memory.store.tables import tag_key

_FROM_ELSEWHERE = 4  # candidates from other projects, which need a nearly exact match anyway
_PER_RECORD = 3  # so that one long session cannot take every place
_OVERFETCH = 6


@dataclass(frozen=True)
class Scope:
    """Which documents a search may return."""

    project_id: int | None  # None: every project
    sessions: bool = False  # search sessions as such, not for what they bring up in recall
    memories_only: bool = False
    captured: bool | None = False  # ledgers' steps: none, only those, or (None) those too
    elsewhere: bool = False  # every project but `project_id`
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
        return any(
            (
                self.ids is not None,
                self.category,
                self.tags,
                self.agent,
                self.status,
                self.since,
                self.until,
            )
        )

    def kinds(self, traits: Traits) -> NDArray[np.bool_]:
        """The documents of the right kind, whatever their project and the filters."""
        mask: NDArray[np.bool_] = ~traits["is_memory"] if self.sessions else traits["has_target"]
        if self.memories_only:
            mask = mask & traits["to_memory"]
        return mask if self.captured is None else mask & (traits["is_captured"] == self.captured)


class Candidate(NamedTuple):
    id: int
    record_id: str
    step_number: int
    target_id: str | None
    project_id: int
    fields: Fields
    cosines: list[float] | None  # with each query vector; None if it has no vector yet


def search(
    tx: Transaction,
    scope: Scope,
    term_lists: Iterable[Sequence[str]],
    vectors: tuple[Matrix, NDArray[np.float32]] | None,
    count: int,
) -> list[Candidate]:
    """The best documents of about `count` records for each list of terms and each vector."""
    scopes = [(scope, count)]
    stays_home = scope.sessions or scope.captured
    if scope.project_id is not None and not stays_home and _has_others(tx, scope.project_id):
        scopes.append((replace(scope, elsewhere=True), _FROM_ELSEWHERE))
    term_lists = [terms for terms in term_lists if terms]
    cosines, traits = vectors[0].scan(tx, vectors[1]) if vectors else ([], np.zeros(0))

    ids: set[int] = set()
    for part, wanted in scopes:
        rankings = [_by_keyword(tx, part, terms, wanted * _OVERFETCH) for terms in term_lists]
        if cosines:
            allowed = np.flatnonzero(_mask(tx, part, traits))
            rankings += [_highest(row, allowed, wanted * _OVERFETCH) for row in cosines]
        for ranking in rankings:
            ids.update(_spread(tx, ranking, wanted))

    rows = sql(
        tx,
        "SELECT d.id, record_id, step_number, target_id, project_id, head, tags, labels, body"
        " FROM json_each(?) j JOIN document d ON d.id = j.value"
        " JOIN document_terms t ON t.rowid = d.id",
        json.dumps(sorted(ids)),
    )

    def cosines_of(id: int) -> list[float] | None:
        known = id < len(traits) and traits[id]["embedded"]
        return [float(row[id]) for row in cosines] if known else None

    return [Candidate._make((*row[:5], row[5:], cosines_of(row[0]))) for row in rows]


def frequencies(tx: Transaction, scope: Scope, terms: Collection[str]) -> dict[str, int]:
    """How many documents hold each term. Terms that none holds are left out."""
    query = (
        f"SELECT term, {_frequency(scope)} FROM term"
        f" WHERE term IN (SELECT value FROM json_each(?)) AND {_frequency(scope)} > 0"
    )
    return dict(sql(tx, query, json.dumps(list(terms))))


def completions(tx: Transaction, scope: Scope, prefix: str, count: int) -> dict[str, int]:
    """The frequencies of terms that go on from `prefix`."""
    query = (
        f"SELECT term, {_frequency(scope)} FROM term"
        f" WHERE term >= ? AND term < ? AND {_frequency(scope)} > 0 LIMIT ?"
    )
    return dict(sql(tx, query, prefix + "a", prefix + "\U0010ffff", count))


def records_in_reach(tx: Transaction, scope: Scope, at_most: int) -> int:
    """The size of a scope's project. Each step of a ledger is as good as a record."""
    where, values = _where(Scope(scope.project_id, captured=bool(scope.captured), keys=scope.keys))
    records = where if scope.captured else f"{where} AND step_number = 0"
    query = f"SELECT count(*) FROM (SELECT 1 {records} LIMIT ?) AS some_of_them"
    return int(sql(tx, query, *values, at_most).fetchone()[0])


def occurrences(tx: Transaction, scope: Scope, term: str) -> dict[str, int]:
    """For each record that holds a term, how many of its documents do."""
    where, values = _where(scope, matching=[term])
    return dict(sql(tx, f"SELECT record_id, count(*) {where} GROUP BY record_id", *values))


def _frequency(scope: Scope) -> str:
    return "documents" if scope.captured is False else "documents + captured"


def _has_others(tx: Transaction, project_id: int) -> bool:
    return bool(sql(tx, "SELECT 1 FROM project WHERE id != ? LIMIT 1", project_id).fetchone())


def _by_keyword(tx: Transaction, scope: Scope, terms: Sequence[str], count: int) -> list[int]:
    where, values = _where(scope, matching=terms)
    query = f"SELECT d.id {where} ORDER BY bm25(document_terms, 3, 2, 1.5, 1), d.id DESC LIMIT ?"
    return [id for (id,) in sql(tx, query, *values, count)]


def _highest(cosines: NDArray[np.float32], allowed: NDArray[np.intp], count: int) -> list[int]:
    if len(allowed) > count:
        allowed = allowed[np.argpartition(cosines[allowed], -count)[-count:]]
    ids: list[int] = allowed[np.lexsort((allowed, cosines[allowed]))[::-1]].tolist()
    return ids


def _spread(tx: Transaction, ranking: list[int], count: int) -> list[int]:
    """The first documents of a ranking, up to `count` records and a few for each."""
    query = "SELECT d.id, record_id FROM json_each(?) j CROSS JOIN document d ON d.id = j.value"
    kept: dict[str, list[int]] = {}
    for id, record_id in sql(tx, query, json.dumps(ranking)):
        if record_id not in kept and len(kept) == count:
            break
        kept.setdefault(record_id, []).append(id)
    return [id for ids in kept.values() for id in ids[:_PER_RECORD]]


def _mask(tx: Transaction, scope: Scope, traits: Traits) -> NDArray[np.bool_]:
    """The documents in scope that have a vector. The common scopes need no query."""
    mask: NDArray[np.bool_] = traits["embedded"].copy()
    if scope.is_filtered:
        where, values = _where(scope)
        listed = sql(tx, f"SELECT json_group_array(d.id) {where}", *values).fetchone()[0]
        return mask & np.isin(np.arange(len(mask)), json.loads(listed))
    mask &= scope.kinds(traits)
    audience = traits["audience"]
    if (restricted := np.flatnonzero(audience < 0 if scope.any_subject else audience)).size:
        mask[restricted] &= np.isin(audience[restricted], scope.keys)
    if scope.project_id is not None:
        here = (traits["project"] == scope.project_id) | (traits["project"] == EVERYWHERE)
        mask &= here != scope.elsewhere
    return mask


def _where(scope: Scope, matching: Sequence[str] = ()) -> tuple[str, list[object]]:
    """The FROM and WHERE clauses that select a scope's documents as `d`."""
    tables = "document d"
    tests: list[tuple[str, object]] = []
    if matching:
        tables = "document_terms CROSS JOIN document d ON d.id = document_terms.rowid"
        # Each term is one quoted string, so nothing that a user wrote is read as query syntax.
        quoted = ('"' + term.replace('"', '""') + '"' for term in matching)
        tests.append(("document_terms MATCH ?", " OR ".join(quoted)))
    if scope.sessions:
        tests.append(("d.is_memory = ?", False))
    else:
        tests.append(("d.target_id GLOB ?", "mem_*" if scope.memories_only else "*"))
    anyone = "d.audience >= 0" if scope.any_subject else "d.audience = 0"
    tests.append(
        (f"({anyone} OR d.audience IN (SELECT value FROM json_each(?)))", json.dumps(scope.keys))
    )
    if scope.ids is not None:
        tests.append(("d.target_id IN (SELECT value FROM json_each(?))", json.dumps(scope.ids)))
    if scope.captured is not None:
        tests.append(("d.is_captured = ?", scope.captured))
    if scope.project_id is not None:
        among = "NOT IN" if scope.elsewhere else "IN"
        tests.append((f"d.project_id {among} (?, {EVERYWHERE})", scope.project_id))
    if scope.is_filtered:
        record = (
            "session r ON r.id = d.record_id"
            if scope.sessions
            else "memory r ON r.id = d.target_id"
        )
        tables += f" CROSS JOIN {record}"
        filters = [
            ("r.category = ?", scope.category),
            ("lower(r.agent) = lower(?)", scope.agent),
            ("r.status = ?", scope.status),
            ("r.created_at >= ?", _stored(scope.since)),
            ("r.created_at <= ?", _stored(scope.until)),
            *(("instr(r.tag_keys, ?)", tag_key(tag)) for tag in scope.tags),
        ]
        tests += [(test, value) for test, value in filters if value]
    conditions = " AND ".join(test for test, _ in tests)
    return f"FROM {tables} WHERE {conditions}", [value for _, value in tests]


def _stored(time: datetime | None) -> str | None:
    return time.replace(tzinfo=None).isoformat(" ", "microseconds") if time else None
