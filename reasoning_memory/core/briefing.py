"""What an agent is told, unasked, when a session starts."""

from collections.abc import Sequence
from datetime import timedelta

from sqlalchemy import bindparam
from sqlmodel import col, select

from reasoning_memory.core import memories, projects, records, searches, views
from reasoning_memory.core.call import Call
from reasoning_memory.core.results import OpenSession, SessionStart, SessionView, StandingMemory
from reasoning_memory.recall import tuning
from reasoning_memory.recall.analysis import is_vague
from reasoning_memory.recall.search import Findings
from reasoning_memory.recall.snippets import shorten
from reasoning_memory.store.candidates import Scope
from reasoning_memory.store.database import Transaction
from reasoning_memory.store.tables import Memory, Session, Step

_RELATED_SESSIONS = 2
_OPEN_SESSIONS = 5
_RESUMABLE = timedelta(days=7)
_LIVE = timedelta(minutes=15)
_STANDING_CHARACTERS = 600
_STANDING_LINE = 300

# Built once: at every session start, making a statement would cost more than running it.
_UNFINISHED = (
    select(Session)
    .where(bindparam("project").is_(None) | (Session.project_id == bindparam("project")))
    .where(Session.id != bindparam("but"), Session.origin == "started", ~col(Session.archived))
    .order_by(col(Session.last_active_at).desc())
    .limit(_OPEN_SESSIONS)
)
_IN_PROGRESS = _UNFINISHED.where(Session.status == "in_progress")
_TIMED_OUT = _UNFINISHED.where(
    Session.status == "abandoned", Session.timed_out, Session.last_active_at >= bindparam("oldest")
)
_STANDING = (
    select(Memory.id, Memory.summary, Memory.fingerprint)
    .filter_by(standing=True)
    .where((col(Memory.project_id) == bindparam("project")) | (col(Memory.scope) == "global"))
    .order_by(col(Memory.pinned).desc(), col(Memory.scope).desc(), col(Memory.confirmed_at).desc())
)


def search(call: Call, title: str, context: str, project_id: int) -> Findings:
    """Runs before the session's transaction begins, so that no lock waits for the model."""
    if not call.settings.auto_recall_limit or (
        is_vague(title) and is_vague(context[:2_000] + context[-2_000:])
    ):
        return Findings()
    findings = call.searcher.search(title, Scope(project_id), tuning.UNASKED, detail=context)
    call.warn(*findings.warnings)
    return findings


def compose(
    call: Call, tx: Transaction, session: Session, findings: Findings, abandoned: int
) -> SessionStart:
    home = session.project_id
    ranked = searches.order(call, tx, findings.passed, home)[: call.settings.auto_recall_limit]
    for one in ranked:
        memories.note_usage(call, tx, one.memory.id, "shown", session.id)
    told = {session.id, *(one.memory.session_id for one in ranked)}
    others = unfinished(call, tx, home, but=session.id)
    standing, omitted = _standing(tx, home)
    return SessionStart(
        session_id=session.id,
        status=session.status,
        project=projects.label(tx, home),
        related_memories=[
            views.memory_view(tx, one.memory, home, findings.weights, one.score) for one in ranked
        ],
        related_sessions=_related_sessions(tx, findings, told, home),
        open_sessions=[_open_session(call, tx, other) for other in others],
        auto_abandoned_sessions=abandoned,
        standing=standing,
        standing_omitted=omitted or None,
    )


def unfinished(
    call: Call, tx: Transaction, project_id: int | None, but: str = ""
) -> Sequence[Session]:
    """The sessions that someone may want to go on with, the latest first."""
    oldest = call.now - _RESUMABLE - timedelta(hours=call.settings.session_ttl_hours)
    found: list[Session] = []
    for query in (_IN_PROGRESS, _TIMED_OUT):
        if len(found) < _OPEN_SESSIONS:
            found += tx.exec(query, params={"project": project_id, "but": but, "oldest": oldest})
    return found[:_OPEN_SESSIONS]


def _related_sessions(
    tx: Transaction, findings: Findings, told: set[str | None], home: int
) -> list[SessionView]:
    related: list[SessionView] = []
    for match in findings.passed:
        is_new_session = match.id.startswith(records.SESSION_PREFIX) and match.id not in told
        if (
            is_new_session
            and len(related) < _RELATED_SESSIONS
            and (session := tx.get(Session, match.id))
        ):
            # Where only the title matched, the last step shows how far the work got.
            steps = dict.fromkeys([*match.steps[:2], session.step_count])
            related.append(
                views.session_view(tx, session, home, findings.weights, [n for n in steps if n])
            )
    return related


def _open_session(call: Call, tx: Transaction, session: Session) -> OpenSession:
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


def _standing(tx: Transaction, project_id: int) -> tuple[list[StandingMemory], int]:
    """Pinned memories and preferences, and how many of them did not fit."""
    rows = tx.exec(_STANDING, params={"project": project_id})
    # The same preference, told in two projects, is said once.
    distinct: dict[str, tuple[str, str]] = {}
    for id, summary, fingerprint in rows:
        distinct.setdefault(fingerprint, (id, summary))

    shown, room = [], _STANDING_CHARACTERS
    for id, summary in distinct.values():
        text = shorten(summary, _STANDING_LINE)
        if (cost := max(len(text), 30)) <= room:  # even the shortest comes with its id
            shown.append(StandingMemory(id=id, summary=text, truncated=text != summary or None))
            room -= cost
    return shown, len(distinct) - len(shown)
