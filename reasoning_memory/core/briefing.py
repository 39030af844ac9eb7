"""What an agent is told, unasked, when a session starts and as it goes on."""

from collections.abc import Collection, Mapping, Sequence
from datetime import timedelta
from typing import NamedTuple

from sqlalchemy import Integer, bindparam
from sqlmodel import col, select

from reasoning_memory.core import projects, records, searches, usage, views
from reasoning_memory.core.call import Call
from reasoning_memory.core.contract.requests import NewStep
from reasoning_memory.core.contract.results import (
    OpenSession,
    RecalledMemory,
    SessionStart,
    Standing,
)
from reasoning_memory.core.conversation import ledgers
from reasoning_memory.core.curation import briefs, links, proposals
from reasoning_memory.core.searches import Ranked
from reasoning_memory.recall import tuning
from reasoning_memory.recall.analysis import is_small_talk, is_vague
from reasoning_memory.recall.query import first_line_and_rest
from reasoning_memory.recall.search import PATIENT, Findings
from reasoning_memory.recall.snippets import shorten
from reasoning_memory.store import candidates
from reasoning_memory.store.database import Transaction
from reasoning_memory.store.scopes import Scope
from reasoning_memory.store.tables import Memory, Session, Step, Usage

_RELATED_SESSIONS = 2
_NEW_MEMORIES = 2
_OPEN_SESSIONS = 5
_RESUMABLE = timedelta(days=7)
_LIVE = timedelta(minutes=15)
_STANDING_CHARACTERS = 600
_STANDING_LINE = 300

# Built once: at every session start, making a statement would cost more than running it.
_UNFINISHED = (
    select(Session)
    .where(
        bindparam("project", type_=Integer).is_(None) | (Session.project_id == bindparam("project"))
    )
    .where(Session.id != bindparam("but"), Session.origin == "started", ~col(Session.archived))
    .where(col(Session.subject).is_(None) | (col(Session.subject) == bindparam("subject")))
    .order_by(col(Session.last_active_at).desc())
    .limit(_OPEN_SESSIONS)
)
_IN_PROGRESS = _UNFINISHED.where(Session.status == "in_progress")
_PAUSED = _UNFINISHED.where(Session.status == "paused")
_TIMED_OUT = _UNFINISHED.where(
    Session.status == "abandoned", Session.timed_out, Session.last_active_at >= bindparam("oldest")
)
_STANDING = (
    select(Memory.id, Memory.summary, Memory.fingerprint)
    .filter_by(standing=True)
    .where(col(Memory.subject).is_(None) | (col(Memory.subject) == bindparam("subject")))
    .where((col(Memory.project_id) == bindparam("project")) | (col(Memory.scope) == "global"))
    .order_by(col(Memory.pinned).desc(), col(Memory.scope).desc(), col(Memory.confirmed_at).desc())
)


class Related(NamedTuple):
    """Ledgers are searched apart, so that they never take a memory's place."""

    saved: Findings
    captured: Findings


def search(
    call: Call,
    title: str,
    context: str,
    project_id: int,
    strictness: tuple[float, float] = tuning.UNASKED,
    patience: float = PATIENT,
) -> Related:
    """Runs before the session's transaction begins, so that no lock waits for the model."""
    names_no_subject = is_vague(title) and is_vague(context[:2_000] + context[-2_000:])
    if names_no_subject or not call.settings.auto_recall_limit:
        return Related(Findings(), Findings())

    def within(scope: Scope, seconds: float) -> Findings:
        return call.searcher.search(title, scope, strictness, detail=context, patience=seconds)

    saved = within(call.scope(project_id), patience)
    call.warn(*saved.warnings)
    captured = call.scope(project_id, captured=True)
    with call.db.read() as tx:
        has_ledgers = candidates.records_in_reach(tx, captured, 1)
    return Related(saved, within(captured, patience / 4) if has_ledgers else Findings())


def compose(
    call: Call, tx: Transaction, session: Session, related: Related, abandoned: int
) -> SessionStart:
    home, weights = session.project_id, related.saved.weights
    ranked = searches.order(call, tx, related.saved.passed, home)
    shown = _show(call, tx, session, ranked[: call.settings.auto_recall_limit], weights)
    # We cannot tell which conversation is calling, but it is one of those that are mid-turn.
    hidden = {session.id, *ledgers.mid_turn(call, tx)} if related.captured.passed else {session.id}
    others = unfinished(call, tx, home, but=session.id)
    always, omitted = standing(call, tx, home)
    return SessionStart(
        session_id=session.id,
        status=session.status,
        project=projects.label(tx, home),
        related_memories=shown,
        related_sessions=[
            views.session_view(tx, other, home, weights, steps)
            for other, steps in related_sessions(tx, related, ranked[: len(shown)], hidden)
        ],
        open_sessions=[open_session(call, tx, other) for other in others],
        auto_abandoned_sessions=abandoned,
        standing=always,
        standing_omitted=omitted or None,
        brief=briefs.short(tx, home),
        awaiting_confirmation=proposals.count(call, tx, home) or None,
    )


def search_steps(call: Call, steps: Sequence[NewStep], project_id: int) -> list[Findings]:
    """What each step matches strongly."""
    scope = call.scope(project_id, memories_only=True)
    texts = ("\n".join(filter(None, (s.thought, s.action, s.observation))) for s in steps)
    return [
        call.searcher.search(title, scope, tuning.PUSHED, detail=detail, patience=PATIENT / 4)
        for title, detail in map(first_line_and_rest, texts)
        if call.settings.auto_recall_limit and not is_small_talk(f"{title} {detail[:2_000]}")
    ]


def new_memories(
    call: Call, tx: Transaction, session: Session, searched: Sequence[Findings]
) -> list[RecalledMemory]:
    """The best matches that the session has neither been shown nor written itself."""
    best = [
        one
        for findings in searched
        for one in searches.order(call, tx, findings.passed, session.project_id)[:_NEW_MEMORIES]
        if one.memory.session_id != session.id
    ]
    if not best:
        return []
    seen = set(tx.exec(select(Usage.memory_id).filter_by(session_id=session.id)))
    best.sort(key=lambda one: -one.score)
    new = {one.memory.id: one for one in best if one.memory.id not in seen}
    if new:
        call.warn(*searched[0].warnings)
    weights = {term: weight for findings in searched for term, weight in findings.weights.items()}
    return _show(call, tx, session, list(new.values())[:_NEW_MEMORIES], weights)


def unfinished(
    call: Call, tx: Transaction, project_id: int | None, but: str = ""
) -> Sequence[Session]:
    """The sessions that someone may want to go on with: the paused ones, then the latest."""
    oldest = call.now - _RESUMABLE - timedelta(hours=call.settings.session_ttl_hours)
    values = {"project": project_id, "but": but, "oldest": oldest, "subject": call.subject}
    found: list[Session] = []
    for query in (_PAUSED, _IN_PROGRESS, _TIMED_OUT):
        if len(found) < _OPEN_SESSIONS:
            found += tx.exec(query, params=values)
    return found[:_OPEN_SESSIONS]


def related_sessions(
    tx: Transaction, related: Related, shown: Sequence[Ranked], hidden: Collection[str]
) -> list[tuple[Session, list[int]]]:
    """Relevant sessions that left no memory, each with the steps to quote. Ledgers come last."""
    told = {*hidden, *(one.memory.session_id for one in shown)}
    saved_at = [one.memory.created_at for one in shown if one.memory.session_id]
    found: list[tuple[Session, list[int]]] = []
    for match in (*related.saved.passed, *related.captured.passed):
        is_new = match.id.startswith(records.SESSION_PREFIX) and match.id not in told
        if is_new and len(found) < _RELATED_SESSIONS and (session := tx.get(Session, match.id)):
            if not session.is_ledger:
                # Where only the title matched, the last step shows how far the work got.
                steps = dict.fromkeys([*match.steps[:2], session.step_count])
                found.append((session, [number for number in steps if number]))
            elif turn := ledgers.excerpts(tx, session, match.best.step_number, saved_at):
                found.append((session, turn))
    return found


def open_session(call: Call, tx: Transaction, session: Session) -> OpenSession:
    last = tx.get(Step, (session.id, session.step_count)) if session.step_count else None
    title = shorten(session.title, 200)
    return OpenSession(
        session_id=session.id,
        title=title,
        status=session.status,
        agent=session.agent,
        branch=session.branch,
        last_active_at=session.last_active_at,
        last_step=views.line(last) if last else "",
        live=session.status == "in_progress" and call.now - session.last_active_at <= _LIVE,
        truncated=title != session.title or None,
    )


def standing(call: Call, tx: Transaction, project_id: int) -> tuple[list[Standing], int]:
    """Pinned memories and preferences, and how many of them did not fit."""
    rows = tx.exec(_STANDING, params={"project": project_id, "subject": call.subject})
    # The same preference, told in two projects, is said once.
    distinct: dict[str, tuple[str, str]] = {}
    for id, summary, fingerprint in rows:
        distinct.setdefault(fingerprint, (id, summary))

    shown, room = [], _STANDING_CHARACTERS
    for id, summary in distinct.values():
        text = shorten(summary, _STANDING_LINE)
        if (cost := max(len(text), 30)) <= room:  # even the shortest comes with its id
            shown.append(Standing(id=id, summary=text, truncated=text != summary or None))
            room -= cost
    disputed = links.disputed(tx, [one.id for one in shown]) if shown else set()
    for one in (one for one in shown if one.id in disputed):
        one.conflicts_with = [m.id for m in links.conflicts(call, tx, tx.get_one(Memory, one.id))]
    return shown, len(distinct) - len(shown)


def _show(
    call: Call,
    tx: Transaction,
    session: Session,
    ranked: Sequence[Ranked],
    weights: Mapping[str, float],
) -> list[RecalledMemory]:
    for one in ranked if session in tx else ():  # a preview's session is never stored
        usage.note(call, tx, one.memory.id, "shown", session.id)
    return [
        views.memory_view(call, tx, one.memory, session.project_id, weights, one.score)
        for one in ranked
    ]
