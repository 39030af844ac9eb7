"""How memories, sessions and steps are shown in results."""

from collections.abc import Mapping, Sequence

from sqlalchemy import bindparam
from sqlmodel import col, or_, select

from reasoning_memory.core import projects
from reasoning_memory.core.call import Call
from reasoning_memory.core.contract.results import (
    EventView,
    Mention,
    RecalledMemory,
    SessionView,
    Source,
    StepView,
    Trail,
)
from reasoning_memory.core.curation import decay, links
from reasoning_memory.core.repository import branches, citations, freshness
from reasoning_memory.recall.snippets import GAP, passages, shorten, snippet
from reasoning_memory.store.database import Transaction
from reasoning_memory.store.tables import Memory, Session, SessionEvent, Step

_SUMMARY = 600  # characters of a summary that are shown whole
_SNIPPET = 600
_LINE = 300  # of a title, an excerpt, a decision or a dead end
_DEAD_ENDS = 3
_TRAIL = 8
_LAST_STEPS = 3
_EXCERPTS = 3

_SESSIONS_BEHIND = select(Session.id).where(
    or_(Session.id == bindparam("source"), Session.memory_id == bindparam("memory")),
    ~col(Session.archived),
)
_LATEST_STEPS = (
    select(Step)
    .where(col(Step.session_id).in_(bindparam("ids")), Step.kind == bindparam("kind"))
    .order_by(col(Step.created_at).desc(), col(Step.number).desc())
    .limit(bindparam("count"))
)


def memory_view(
    call: Call,
    tx: Transaction,
    memory: Memory,
    home: int | None,
    weights: Mapping[str, float] | None = None,
    score: float | None = None,
) -> RecalledMemory:
    """A memory as it is recalled in the project `home`, for a query with those term weights."""
    summary, rest = memory.summary, memory.context.strip()
    if len(summary) > _SUMMARY:  # its first sentence leads, and the snippet chooses from the rest
        lead = passages(summary)[0]
        summary, rest = lead, f"{summary.removeprefix(lead)}\n{rest}".strip()
    shown = "" if rest in summary else snippet(rest, weights or {}, _SNIPPET)

    has_sessions = (memory.session_id or memory.times_told > 1) and call.may_change(memory)
    keys = {"source": memory.session_id, "memory": memory.id}
    ids = tx.exec(_SESSIONS_BEHIND, params=keys).all() if has_sessions else ()
    dead_ends, more = _lines(tx, ids, "dead-end", _DEAD_ENDS) if ids else ([], False)
    files = citations.check(call, tx, memory)
    project = projects.label_for(call, tx, memory.project_id) if memory.project_id != home else None
    view = RecalledMemory(
        id=memory.id,
        summary=summary,
        snippet=shown,
        category=memory.category,
        tags=memory.tags,
        score=None if score is None else round(score, 3),
        status=None if memory.status == "active" else memory.status,
        pinned=memory.pinned or None,
        created_at=memory.created_at,
        source=source(call, tx, memory),
        project=project,
        dead_ends=dead_ends,
        freshness=freshness.overall(files),
        files=files,
        branch=branches.unmerged(call, tx, memory),
        conflicts_with=[mention(other) for other in links.conflicts(call, tx, memory)],
        team=memory.team_file,
        topic=memory.topic,
        subject=memory.subject,
        provenance=None if memory.provenance == "verified" else memory.provenance,
        confidence=memory.confidence,
        data_class=memory.data_class,
        truncated=(more or (bool(shown) and shown != rest)) or None,
    )
    if decay.stage(call, memory) == decay.SUMMARY_ONLY:
        view.truncated = bool(shown or dead_ends) or None
        view.snippet, view.dead_ends, view.faded = "", [], True
    return view


def mention(memory: Memory, length: int = 160) -> Mention:
    summary = shorten(memory.summary, length)
    return Mention(id=memory.id, summary=summary, truncated=summary != memory.summary or None)


def source(call: Call, tx: Transaction, memory: Memory) -> Source:
    session = tx.get(Session, memory.session_id) if memory.session_id else None
    session = session if session and call.may_read(session) else None
    title = shorten(session.title, _LINE) if session else None
    return Source(
        session_id=session.id if session else None,
        session_title=title,
        agent=memory.agent,
        token=memory.token,
    )


def session_view(
    tx: Transaction,
    session: Session,
    home: int | None,
    weights: Mapping[str, float] | None = None,
    steps: Sequence[int] = (),
) -> SessionView:
    """A session in a list, with excerpts from the given steps."""
    found = (tx.get(Step, (session.id, number)) for number in steps[:_EXCERPTS])
    texts = [step.text for step in found if step]
    conclusion = snippet(session.conclusion, weights or {}, _SNIPPET)
    is_cut = conclusion != session.conclusion.strip() or any(len(text) > _LINE for text in texts)
    return SessionView(
        session_id=session.id,
        title=session.title,
        status=status(session),
        conclusion=conclusion,
        conclusion_warning=conclusion_warning(tx, session),
        memory_id=session.memory_id,
        captured=session.is_ledger or None,
        excerpts=[snippet(text, weights or {}, _LINE) for text in texts],
        agent=session.agent,
        branch=session.branch,
        project=None if session.project_id == home else projects.label(tx, session.project_id),
        step_count=session.step_count,
        last_active_at=session.last_active_at,
        truncated=is_cut or None,
    )


def status(session: Session) -> str:
    return "archived" if session.archived else session.status


def conclusion_warning(tx: Transaction, session: Session) -> str | None:
    """Why a conclusion should no longer be taken at its word."""
    if not session.memory_id:
        return None
    memory = tx.get_one(Memory, session.memory_id)
    if link := links.successor(tx, memory):
        why = link.reason and f": {shorten(link.reason, _LINE)}"
        return f"Its memory {memory.id} was superseded by {link.memory_id}{why}"
    if memory.flag:
        return f"Its memory {memory.id} was flagged as {shorten(memory.flag, _LINE)}"
    if memory.status != "active":
        return f"Its memory {memory.id} is {memory.status}."
    if memory.revision > 1 and memory.worded_at >= session.last_active_at:
        return f"Its memory {memory.id} was edited later; `get` it for today's wording."
    return None


def step_view(step: Step) -> StepView:
    return StepView.model_validate(step, from_attributes=True)


def event_view(event: SessionEvent) -> EventView:
    return EventView.model_validate(event, from_attributes=True)


def whole_trail(tx: Transaction, session: Session) -> list[Step | SessionEvent]:
    steps = tx.exec(select(Step).filter_by(session_id=session.id))
    events = tx.exec(select(SessionEvent).filter_by(session_id=session.id))
    return sorted(
        [*steps, *events],
        key=lambda one: (one.number, 0) if isinstance(one, Step) else (one.after_step, one.number),
    )


def add_trail(tx: Transaction, session: Session, result: Trail) -> None:
    result.decisions, more_decisions = _lines(tx, [session.id], "decision", _TRAIL)
    result.dead_ends, more_dead_ends = _lines(tx, [session.id], "dead-end", _TRAIL)
    last = select(Step).where(
        Step.session_id == session.id, Step.number > session.step_count - _LAST_STEPS
    )
    result.last_steps = [step_view(step) for step in tx.exec(last.order_by(col(Step.number)))]
    latest = (
        select(SessionEvent)
        .filter_by(session_id=session.id)
        .where(SessionEvent.number > session.event_count - _TRAIL)
    )
    result.events = [
        event_view(event) for event in tx.exec(latest.order_by(col(SessionEvent.number)))
    ]
    result.event_count = session.event_count or None
    result.truncated = more_decisions or more_dead_ends or None


def line(step: Step) -> str:
    return shorten(" → ".join(filter(None, (step.thought, step.action, step.observation))), _LINE)


def _lines(
    tx: Transaction, session_ids: Sequence[str], kind: str, count: int
) -> tuple[list[str], bool]:
    """The latest steps of a kind, oldest first, and whether anything was left out."""
    latest = tx.exec(
        _LATEST_STEPS, params={"ids": session_ids, "kind": kind, "count": count + 1}
    ).all()
    lines = [line(step) for step in latest[:count]][::-1]
    return lines, len(latest) > count or any(GAP in text for text in lines)
