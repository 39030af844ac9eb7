"""Narrows the store to the few documents worth scoring. Filters apply before every cut."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from reasoning_memory.store.database import Database, Transaction, sql
from reasoning_memory.store.index import Fields
from reasoning_memory.store.matrix import Matrix
from reasoning_memory.store.pgvectors import PgVectors
from reasoning_memory.store.scopes import Scope

_FROM_ELSEWHERE = 4  # candidates from other projects, which need a nearly exact match anyway
_PER_RECORD = 3  # so that one long session cannot take every place
_OVERFETCH = 6

# BM25, as FTS5 has it built in. A term of the head counts three times; documents average 80 terms.
_BY_GIN = """
    SELECT d.id FROM term q CROSS JOIN LATERAL (
        SELECT rowid, cardinality(terms) AS length, cardinality(array_positions(terms, q.term))
            + 2 * (q.term = ANY(string_to_array(head, ' ')))::int AS often
        FROM document_terms WHERE terms @> ARRAY[q.term COLLATE "default"] OFFSET 0
    ) t JOIN document d ON d.id = t.rowid
    WHERE q.term = ANY(?) AND {where} GROUP BY d.id
    ORDER BY sum(
        ln(1 + (SELECT documents + captured FROM term WHERE term = '')::float
            / (documents + captured))
        * often / (often + 0.3 + 0.9 * length / 80.0)
    ) DESC, d.id DESC LIMIT ?
"""
_MATCHING = (
    "document_terms CROSS JOIN document d ON d.id = document_terms.rowid"
    " WHERE document_terms MATCH ?"
)


class Candidate(NamedTuple):
    id: int
    record_id: str
    step_number: int
    target_id: str | None
    project_id: int
    fields: Fields
    cosines: list[float] | None  # with each query vector; None if it has no vector yet


class Nearness(Protocol):
    """How near the documents are to some query vectors."""

    def rankings(self, scope: Scope, count: int) -> list[list[int]]: ...

    def cosines(self, ids: Collection[int]) -> dict[int, list[float]]: ...


class Vectors(Protocol):
    """One model's vectors of a store."""

    def near(self, tx: Transaction, queries: NDArray[np.float32]) -> Nearness: ...

    def pending(self, tx: Transaction, scope: Scope | None = None) -> list[int]:
        """The documents that have no vector yet, oldest first."""


def vectors_of(db: Database, model: str, width: int, on_removal: Callable[[], None]) -> Vectors:
    return PgVectors(model, on_removal) if db.is_postgres else Matrix(model, width, on_removal)


def search(
    tx: Transaction,
    scope: Scope,
    term_lists: Iterable[Sequence[str]],
    vectors: tuple[Vectors, NDArray[np.float32]] | None,
    count: int,
) -> list[Candidate]:
    """The best documents of about `count` records for each list of terms and each vector."""
    scopes = [(scope, count)]
    if others := _other_projects(tx, scope):
        scopes.append((replace(scope, elsewhere=others), _FROM_ELSEWHERE))
    term_lists = [terms for terms in term_lists if terms]
    nearness = vectors[0].near(tx, vectors[1]) if vectors else None

    ids: set[int] = set()
    for part, wanted in scopes:
        rankings = [_by_keyword(tx, part, terms, wanted * _OVERFETCH) for terms in term_lists]
        rankings += nearness.rankings(part, wanted * _OVERFETCH) if nearness else []
        for ranking in filter(None, rankings):
            ids.update(_spread(tx, ranking, wanted))

    among, listed = tx.db.among(sorted(ids))
    rows = sql(
        tx,
        "SELECT d.id, record_id, step_number, target_id, project_id, head, tags, labels, body"
        " FROM document d CROSS JOIN document_terms t"
        f" WHERE t.rowid = d.id AND d.id {among} ORDER BY d.id",
        listed,
    ).fetchall()
    cosines = nearness.cosines(ids) if nearness else {}
    return [Candidate._make((*row[:5], row[5:], cosines.get(row[0]))) for row in rows]


def frequencies(tx: Transaction, scope: Scope, terms: Collection[str]) -> dict[str, int]:
    """How many documents hold each term. Terms that none holds are left out."""
    (among, listed), count = tx.db.among(terms), _frequency(scope)
    query = f"SELECT term, {count} FROM term WHERE term {among} AND {count} > 0"
    return dict(sql(tx, query, listed).fetchall())


def completions(tx: Transaction, scope: Scope, prefix: str, count: int) -> dict[str, int]:
    """The frequencies of terms that go on from `prefix`."""
    query = (
        f"SELECT term, {_frequency(scope)} FROM term"
        f" WHERE term >= ? AND term < ? AND {_frequency(scope)} > 0 ORDER BY term LIMIT ?"
    )
    return dict(sql(tx, query, prefix + "a", prefix + "\U0010ffff", count).fetchall())


def records_in_reach(tx: Transaction, scope: Scope, at_most: int) -> int:
    """The size of a scope's project. Each step of a ledger is as good as a record."""
    plain = Scope(
        scope.project_id, captured=bool(scope.captured), keys=scope.keys, within=scope.within
    )
    where = plain.where(tx)[0] + ("" if scope.captured else " AND step_number = 0")
    query = f"SELECT count(*) FROM (SELECT 1 FROM document d WHERE {where} LIMIT ?) AS counted"
    return int(sql(tx, query, at_most).fetchone()[0])


def occurrences(tx: Transaction, scope: Scope, term: str) -> dict[str, int]:
    """For each record that holds a term, how many of its documents do."""
    where, values = scope.where(tx, few=True)
    holding, wanted = _MATCHING, _quoted([term])
    if tx.db.is_postgres:
        holding = "document_terms JOIN document d ON d.id = rowid WHERE terms @> ARRAY[?]"
        wanted = term
    query = f"SELECT record_id, count(*) FROM {holding} AND {where} GROUP BY record_id"
    return dict(sql(tx, query, wanted, *values).fetchall())


def _frequency(scope: Scope) -> str:
    return "documents" if scope.captured is False else "documents + captured"


def _other_projects(tx: Transaction, scope: Scope) -> list[int]:
    if scope.project_id is None or scope.sessions or scope.captured:
        return []
    others = sql(tx, "SELECT id FROM project WHERE id != ?", scope.project_id)
    return [id for (id,) in others if scope.within is None or id in scope.within]


def _by_keyword(tx: Transaction, scope: Scope, terms: Sequence[str], count: int) -> list[int]:
    where, values = scope.where(tx, few=True)
    if tx.db.is_postgres:
        rows = sql(tx, _BY_GIN.format(where=where), list(terms), *values, count)
    else:
        order = "bm25(document_terms, 3, 2, 1.5, 1), d.id DESC"
        query = f"SELECT d.id FROM {_MATCHING} AND {where} ORDER BY {order} LIMIT ?"
        rows = sql(tx, query, _quoted(terms), *values, count)
    return [id for (id,) in rows]


def _quoted(terms: Sequence[str]) -> str:
    """Each term is one string, so nothing that a user wrote is read as query syntax."""
    return " OR ".join('"' + term.replace('"', '""') + '"' for term in terms)


def _spread(tx: Transaction, ranking: list[int], count: int) -> list[int]:
    """The first documents of a ranking, up to `count` records and a few for each."""
    among, listed = tx.db.among(ranking)
    query = f"SELECT id, record_id FROM document WHERE id {among}"
    records = dict(sql(tx, query, listed).fetchall())
    kept: dict[str, list[int]] = {}
    for id in filter(records.__contains__, ranking):
        if records[id] not in kept and len(kept) == count:
            break
        kept.setdefault(records[id], []).append(id)
    return [id for ids in kept.values() for id in ids[:_PER_RECORD]]
