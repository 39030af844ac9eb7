"""Storing, correcting, judging and archiving memories."""

import hashlib
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from sqlmodel import select

from reasoning_memory.core import indexing, projects, records
from reasoning_memory.core.call import Call, new_id
from reasoning_memory.core.categories import categorise
from reasoning_memory.core.requests import (
    MAX_HEADLINE,
    MAX_TAGS,
    Feedback,
    NewMemory,
    Remember,
    Update,
)
from reasoning_memory.core.results import Changed, Remembered, Stored
from reasoning_memory.store.database import Transaction
from reasoning_memory.store.tables import Alias, Memory, Revision, Session, Usage

DEFAULT_CATEGORY = "finding"


@dataclass(frozen=True)
class Origin:
    """Where a new memory comes from, and how far it reaches."""

    project_id: int
    session_id: str | None
    agent: str
    scope: str | None
    pinned: bool = False


def remember(call: Call, request: Remember) -> Remembered:
    named = request.session_id or ""
    place = projects.locate(call, request.project)
    with call.db.write() as tx:
        session = records.unarchived(call, tx, named) if records.is_ours(named) else None
        if session and not request.project:
            project_id = session.project_id
        else:
            project_id = projects.ensure(call, tx, place)
        if named and not session:
            session = _named_session(call, tx, named, project_id, request.agent)
        if session and session.status == "in_progress":
            session.last_active_at = call.now

        agent = request.agent or (session.agent if session else call.agent)
        origin = Origin(
            project_id, session.id if session else None, agent, request.scope, request.pinned
        )
        stored = []
        for item in request.items or [request]:
            defaults = {
                "category": item.category or request.category,
                "tags": [*item.tags, *request.tags],
            }
            stored.append(store(call, tx, item.model_copy(update=defaults), origin))
            call.now += timedelta(microseconds=1)  # keeps a batch in order

        result = Remembered(project=projects.label(tx, project_id), session_id=origin.session_id)
    return result.model_copy(update={"results": stored} if request.items else dict(stored[0]))


def store(call: Call, tx: Transaction, item: NewMemory, origin: Origin) -> Stored:
    """Add a memory, or reinforce the one that says exactly the same. Nothing else is merged."""
    summary, context = split_headline(call, "summary", item.summary, item.context)
    category, tags = _labels(item.category or DEFAULT_CATEGORY, item.tags)
    scope = origin.scope or ("global" if category == "preference" else "project")

    twins = select(Memory).where(Memory.fingerprint == _fingerprint(summary))
    for twin in sorted(tx.exec(twins), key=lambda twin: (twin.status != "active", twin.created_at)):
        is_here = (twin.project_id, twin.scope) == (origin.project_id, scope)
        if is_here and _plain(context) in ("", _plain(twin.context)):
            return _reinforce(call, tx, twin, item.category and category, tags, origin)

    memory = Memory(
        id=new_id(records.MEMORY_PREFIX),
        project_id=origin.project_id,
        session_id=origin.session_id,
        scope=scope,
        summary=summary,
        context=context,
        category=category,
        tags=tags,
        agent=origin.agent,
        pinned=origin.pinned,
        fingerprint=_fingerprint(summary),
        created_at=call.now,
        updated_at=call.now,
        confirmed_at=call.now,
    )
    indexing.save_memory(call, tx, memory, is_new=True)
    return Stored(id=memory.id, status="stored")


def update(call: Call, request: Update) -> Changed:
    with call.db.write() as tx:
        memory = records.memory(call, tx, request.id)
        cleared = {"context": "", "tags": [], "category": DEFAULT_CATEGORY, "pinned": False}
        changes = request.model_dump(exclude_none=True) | {
            name: cleared[name] for name in request.clear
        }
        new: dict[str, Any] = memory.model_dump() | changes

        summary, context = split_headline(call, "summary", new["summary"], new["context"])
        _reword(call, tx, memory, summary, context, *_labels(new["category"], new["tags"]))
        memory.pinned = new["pinned"]

        if "summary" in changes or "context" in changes:
            memory.flag, memory.confirmed_at = None, call.now
            if memory.status == "flagged":
                memory.status = "active"
        if memory.status != "active":
            call.warn(_how_to_revive(memory))
        indexing.save_memory(call, tx, memory)
        return changed(tx, memory, revision=memory.revision)


def feedback(call: Call, request: Feedback) -> Changed:
    with call.db.write() as tx:
        memory = records.memory(call, tx, request.id)
        judge(call, tx, memory, request.verdict, reason=request.reason.strip())
        return changed(tx, memory)


def judge(
    call: Call,
    tx: Transaction,
    memory: Memory,
    verdict: str,
    *,
    reason: str = "",
    session_id: str | None = None,
) -> None:
    note_usage(call, tx, memory.id, verdict, session_id, reason)
    if verdict == "used":
        memory.times_used += 1
        memory.confirmed_at = call.now
    elif verdict == "irrelevant":
        memory.times_irrelevant += 1
    else:
        memory.flag = f"{verdict}: {reason}" if reason else verdict
        if memory.status == "active":
            memory.status = "flagged"
        indexing.save_memory(call, tx, memory)


def note_usage(
    call: Call,
    tx: Transaction,
    memory_id: str,
    event: str,
    session_id: str | None,
    reason: str = "",
) -> None:
    tx.add(
        Usage(
            memory_id=memory_id,
            session_id=session_id,
            event=event,
            reason=reason,
            created_at=call.now,
        )
    )


def split_headline(call: Call, name: str, headline: str, context: str) -> tuple[str, str]:
    """Move what is over the limit of a title or summary to the front of its context."""
    headline = headline.strip()
    if len(headline) <= MAX_HEADLINE:
        return headline, context
    call.warn(f"The {name} was over {MAX_HEADLINE:,} characters; the rest moved to the context.")
    ends = (headline.rfind(mark, MAX_HEADLINE // 2, MAX_HEADLINE) + 1 for mark in (". ", "\n", " "))
    end = next(filter(None, ends), MAX_HEADLINE)
    return headline[:end].rstrip(), f"{headline[end:].lstrip()}\n\n{context}".rstrip()


def _named_session(
    call: Call, tx: Transaction, name: str, project_id: int, agent: str | None
) -> Session:
    """The session that a caller's own id names in this project. It is made on first use."""
    if alias := tx.get(Alias, (name, project_id)):
        return records.unarchived(call, tx, alias.record_id)
    if tx.exec(select(Alias).where(Alias.name == name)).first():
        call.warn(
            f"Another project has a session {name!r} too. To add to that one, send `project`."
        )
    session = Session(
        id=new_id(records.SESSION_PREFIX),
        project_id=project_id,
        origin="remember",
        title=name,
        agent=agent or call.agent,
        created_at=call.now,
        last_active_at=call.now,
    )
    tx.add(Alias(name=name, project_id=project_id, record_id=session.id))
    indexing.save_session(call, tx, session)
    return session


def _reinforce(
    call: Call,
    tx: Transaction,
    memory: Memory,
    category: str | None,
    tags: list[str],
    origin: Origin,
) -> Stored:
    if memory.status != "active":
        call.warn(f"This is already known. {_how_to_revive(memory)}")
        return Stored(id=memory.id, status="already_known", memory_status=memory.status)

    memory.times_told += 1
    memory.confirmed_at = call.now
    memory.pinned |= origin.pinned
    note_usage(call, tx, memory.id, "told", origin.session_id)
    merged = _distinct([*memory.tags, *tags])
    if len(merged) > max(len(memory.tags), MAX_TAGS) or category not in (None, memory.category):
        call.warn(f"{memory.id} keeps its category and tags. `memory_update` changes them.")
    elif merged != memory.tags:
        _reword(call, tx, memory, memory.summary, memory.context, memory.category, merged)
        call.warn(f"The new tags were added to {memory.id}.")
    indexing.save_memory(call, tx, memory)
    return Stored(id=memory.id, status="already_known")


def _reword(
    call: Call,
    tx: Transaction,
    memory: Memory,
    summary: str,
    context: str,
    category: str,
    tags: list[str],
) -> None:
    wording = {"summary": summary, "context": context, "category": category, "tags": tags}
    earlier = {name: getattr(memory, name) for name in wording}
    if wording != earlier:
        tx.add(
            Revision(memory_id=memory.id, number=memory.revision, replaced_at=call.now, **earlier)
        )
        memory.sqlmodel_update(wording)
        memory.fingerprint = _fingerprint(summary)
        memory.revision += 1
        memory.updated_at = call.now


def _how_to_revive(memory: Memory) -> str:
    mend = "`forget` with `undo`" if memory.status == "archived" else "`memory_update` of its text"
    return f"{memory.id} is {memory.status} and stays out of recall until a {mend}."


def changed(tx: Transaction, memory: Memory, revision: int | None = None) -> Changed:
    project = projects.label(tx, memory.project_id)
    return Changed(id=memory.id, status=memory.status, revision=revision, project=project)


def _labels(name: str, tags: list[str]) -> tuple[str, list[str]]:
    category, kept_name = categorise(name)
    return category, _distinct([*tags, kept_name] if kept_name else tags)


def _distinct(tags: Iterable[str]) -> list[str]:
    first: dict[str, str] = {}
    for tag in tags:
        first.setdefault(tag.casefold(), tag)
    return list(first.values())


def _plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())


def _fingerprint(summary: str) -> str:
    return hashlib.sha256(_plain(summary).encode()).hexdigest()[:32]
