"""Searches that a caller asks for: memories by `recall`, sessions by `find`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain, zip_longest

from sqlalchemy import bindparam, case
from sqlmodel import col, func, select
from sqlmodel.sql.expression import SelectOfScalar

from reasoning_memory.core import projects, records, views
from reasoning_memory.core.call import Call
from reasoning_memory.core.contract import budget
from reasoning_memory.core.contract.categories import categorise
from reasoning_memory.core.contract.fields import moment
from reasoning_memory.core.contract.requests import Find, ListMemories, Recall
from reasoning_memory.core.contract.results import (
    EventView,
    Explained,
    Explanation,
    Found,
    Recalled,
    StepView,
)
from reasoning_memory.core.curation import decay, links
from reasoning_memory.core.repository import citations
from reasoning_memory.recall import ranking, tuning
from reasoning_memory.recall.analysis import terms
from reasoning_memory.recall.ranking import Match, Signals
from reasoning_memory.recall.search import Findings
from reasoning_memory.recall.snippets import shorten
from reasoning_memory.store.database import Transaction
from reasoning_memory.store.scopes import Scope
from reasoning_memory.store.tables import Memory, Session, Step, tag_key

_SESSIONS = 5
_STEPS = 50
_NEAR_MISSES = 3
_MEMORIES = select(Memory).where(col(Memory.id).in_(bindparam("ids")))


@dataclass(frozen=True)
class Ranked:
    memory: Memory
    match: Match
    bonuses: Signals

    @property
    def score(self) -> float:
        return ranking.score(self.match.relevance, self.bonuses)


def order(call: Call, tx: Transaction, matches: Sequence[Match], home: int) -> list[Ranked]:
    """The active memories among the matches, with pins, recency and use counted in."""
    by_id = {match.id: match for match in matches}
    ranked = [
        Ranked(memory, by_id[memory.id], _bonuses(call, memory, home))
        for memory in (tx.exec(_MEMORIES, params={"ids": list(by_id)}) if by_id else ())
        if memory.status == "active" and call.may_see(memory)
    ]
    ranked.sort(
        key=lambda one: (not one.match.is_deep, one.score, one.memory.created_at), reverse=True
    )

    together: dict[str, Ranked] = {}  # whatever conflicts with a memory comes right behind it
    disputed = links.disputed(tx, list(by_id)) if ranked else set()
    for one in ranked:
        together.setdefault(one.memory.id, one)
        for other in links.conflicts(call, tx, one.memory) if one.memory.id in disputed else ():
            together.setdefault(other.id, replace(one, memory=other))
    return list(together.values())


def _bonuses(call: Call, memory: Memory, home: int) -> Signals:
    return ranking.bonuses(
        pinned=memory.pinned,
        half_lives=decay.half_lives(call, memory),
        uses=memory.times_used - memory.times_irrelevant,
        times_told=memory.times_told,
        same_project=memory.project_id == home,
        faded=decay.stage(call, memory) > 0,
    )


def recall(call: Call, request: Recall) -> Recalled:
    result = _recall(call, request, explains=False)
    call.recalled.update((memory.id, call.now) for memory in result.results)
    return result


def explain(call: Call, request: Recall) -> Explained:
    return _recall(call, request, explains=True)


def _recall(call: Call, request: Recall, *, explains: bool) -> Explained:
    topics = [(text, "") for text in (request.query, *request.queries) if text.strip()]
    itself: set[str | None] = set()
    place = projects.locate(call, request.project)
    with call.db.read() as tx:
        record = request.related_to and records.record(
            call, tx, request.related_to, request.project, reads=True
        )
        if record and not request.project and call.reaches(record.project_id):
            home, label = record.project_id, projects.label(tx, record.project_id)
        else:
            home, label = projects.to_search(call, tx, place)
        if isinstance(record, Memory):
            topics, itself = [(record.summary, record.context)], {record.id}
        elif isinstance(record, Session):
            topics = [(record.title, f"{record.conclusion}\n{record.context}")]
        scope = scope_of(call, tx, request, home)
        result = Explained(results=[], project=label)
        if not topics:
            _list_latest(call, tx, result, scope, "active", home, request)
            return result

    depth = request.offset + request.limit
    searches = [
        call.searcher.search(
            text, scope, tuning.ASKED, detail=detail, mode=request.mode, depth=depth
        )
        for text, detail in topics
    ]
    call.warn(*chain.from_iterable(findings.warnings for findings in searches))
    weights = {term: weight for findings in searches for term, weight in findings.weights.items()}
    with call.db.read() as tx:
        ranked = _in_turn([order(call, tx, findings.passed, home) for findings in searches])
        ranked = [one for one in ranked if one.memory.id not in itself][request.offset :]
        items = [
            views.memory_view(call, tx, one.memory, home, weights, one.score)
            for one in ranked[: request.limit + 1]
        ]
        budget.page(result, result.results, items, request.offset, request.limit)
        if explains:
            result.explanations = [explanation(one) for one in ranked[: len(result.results)]]
            result.near_misses = near_misses(call, tx, searches, home)
    return result


def list_memories(call: Call, request: ListMemories) -> Recalled:
    place = projects.locate(call, request.project)
    with call.db.read() as tx:
        home, label = projects.to_search(call, tx, place)
        result = Recalled(results=[], project=label)
        _list_latest(
            call, tx, result, _memory_scope(call, request, home), request.status, home, request
        )
        return result


def find(call: Call, request: Find) -> Found:
    if request.session_id:
        return _replay(call, request, request.session_id)
    limit = request.limit or _SESSIONS
    place = projects.locate(call, request.project)
    with call.db.read() as tx:
        home, label = projects.to_search(call, tx, place)
    project_id = None if request.all_projects else home
    scope = call.scope(
        project_id, sessions=True, captured=None, agent=request.agent, status=request.status
    )

    findings = None
    if request.query.strip():
        depth = request.offset + limit
        findings = call.searcher.search(request.query, scope, tuning.BROWSING, depth=depth)
        call.warn(*findings.warnings)
    with call.db.read() as tx:
        if findings:
            ids = [match.id for match in findings.passed]
            live = {
                s.id: s
                for s in tx.exec(select(Session).where(col(Session.id).in_(ids)))
                if not s.archived and call.may_see(s)
            }
            matches = [match for match in findings.passed if match.id in live]
            items = []
            for match in matches[request.offset :][: limit + 1]:
                view = views.session_view(tx, live[match.id], home, findings.weights, match.steps)
                view.score = round(match.relevance, 3)
                items.append(view)
        else:
            recent = _latest_sessions(call, tx, scope, request.offset, limit + 1)
            items = [views.session_view(tx, session, home) for session in recent]
    result = Found(results=[], project=label)
    budget.page(result, result.results, items, request.offset, limit)
    return result


def _replay(call: Call, request: Find, id: str) -> Found:
    """A session's steps and events in order; with a query, those that share a term with it."""
    limit = request.limit or _STEPS
    with call.db.read() as tx:
        session = records.session(call, tx, id, request.project, reads=True)
        trail = views.whole_trail(tx, session)
        view = views.session_view(tx, session, session.project_id)
        budget.fit(view, 3_000)
        result = Found(results=[], session=view, project=projects.label(tx, session.project_id))
    if wanted := set(terms(request.query)):
        trail = [one for one in trail if wanted.intersection(terms(one.text))]
    items = [
        views.step_view(one) if isinstance(one, Step) else views.event_view(one)
        for one in trail[request.offset :][: limit + 1]
    ]
    page: list[StepView | EventView] = []
    budget.page(result, page, items, request.offset, limit)
    result.steps = [one for one in page if isinstance(one, StepView)]
    result.events = [one for one in page if isinstance(one, EventView)]
    return result


def _latest_sessions(
    call: Call, tx: Transaction, scope: Scope, offset: int, count: int
) -> Sequence[Session]:
    query = select(Session).where(~col(Session.archived), call.sees(Session))
    if scope.project_id is not None:
        query = query.where(Session.project_id == scope.project_id)
    if scope.agent:
        query = query.where(func.lower(Session.agent) == func.lower(scope.agent))
    if scope.status:
        query = query.where(Session.status == scope.status)
    query = query.order_by(col(Session.last_active_at).desc(), col(Session.id))
    return tx.exec(query.offset(offset).limit(count)).all()


def scope_of(call: Call, tx: Transaction, request: Recall, home: int) -> Scope:
    return replace(
        _memory_scope(call, request, home),
        ids=citations.about(call, tx, home, request.file, mentions=True) if request.file else None,
        agent=request.agent,
        since=moment(request.since) if request.since else None,
        until=moment(request.until, day_ends=True) if request.until else None,
    )


def _memory_scope(call: Call, request: Recall | ListMemories, home: int) -> Scope:
    category = categorise(request.category)[0] if request.category else None
    project_id = None if request.all_projects else home
    return call.scope(project_id, memories_only=True, category=category, tags=request.tags)


def _list_latest(
    call: Call,
    tx: Transaction,
    result: Recalled,
    scope: Scope,
    status: str,
    home: int,
    page: Recall | ListMemories,
) -> None:
    found = tx.exec(latest(call, scope, status).offset(page.offset).limit(page.limit + 1)).all()
    items = [views.memory_view(call, tx, memory, home) for memory in found]
    budget.page(result, result.results, items, page.offset, page.limit)


def latest(call: Call, scope: Scope, status: str) -> SelectOfScalar[Memory]:
    query = select(Memory).where(Memory.status == status, records.in_reach(scope.project_id))
    query = query.where(call.sees(Memory))
    if scope.ids is not None:
        places = {id: place for place, id in enumerate(scope.ids)} or {"": 0}
        query = query.where(col(Memory.id).in_(scope.ids)).order_by(case(places, value=Memory.id))
    elif call.subject:  # all that is known of someone, the best established first
        query = query.where(Memory.subject == call.subject).order_by(col(Memory.times_told).desc())
    if scope.category:
        query = query.where(Memory.category == scope.category)
    if scope.agent:
        query = query.where(func.lower(Memory.agent) == func.lower(scope.agent))
    if scope.since:
        query = query.where(Memory.created_at >= scope.since)
    if scope.until:
        query = query.where(Memory.created_at <= scope.until)
    for tag in scope.tags:
        query = query.where(col(Memory.tag_keys).contains(tag_key(tag), autoescape=True))
    return query.order_by(col(Memory.created_at).desc(), col(Memory.id))


def _in_turn(rankings: list[list[Ranked]]) -> list[Ranked]:
    """Each topic's best, then each one's second, so that no topic crowds out another."""
    first: dict[str, Ranked] = {}
    for one in filter(None, chain.from_iterable(zip_longest(*rankings))):
        first.setdefault(one.memory.id, one)
    return list(first.values())


def near_misses(
    call: Call, tx: Transaction, searches: list[Findings], home: int
) -> list[Explanation]:
    passed = {match.id for findings in searches for match in findings.passed}
    missed = [m for findings in searches for m in findings.matches if m.id not in passed]
    closest = sorted(missed, key=lambda match: match.bar - match.relevance)[:_NEAR_MISSES]
    return [explanation(one) for one in order(call, tx, closest, home)]


def explanation(one: Ranked) -> Explanation:
    match, document = one.match, one.match.best
    if document.step_number:
        matched = f"step {document.step_number} of {document.record_id}"
    else:
        matched = (
            "the memory" if document.record_id == match.id else f"session {document.record_id}"
        )
    held = set(" ".join(document.fields).split())
    return Explanation(
        id=match.id,
        summary=shorten(one.memory.summary, 120),
        matched=matched,
        terms=[term for term in match.probe.counts if term in held][:12],
        signals={name: round(value, 3) for name, value in match.signals.items()},
        relevance=round(match.relevance, 3),
        bar=round(match.bar, 3),
        bonuses={name: round(value, 3) for name, value in one.bonuses.items() if round(value, 3)},
        score=round(one.score, 3),
    )
