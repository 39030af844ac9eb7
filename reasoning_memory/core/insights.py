"""Views for people: memories by filter, a record with its history, and a dry session start."""

from dataclasses import replace
from datetime import datetime

from sqlmodel import col, or_, select

from reasoning_memory.core import briefing, projects, reads, records, searches, views
from reasoning_memory.core.call import Call
from reasoning_memory.core.contract import budget
from reasoning_memory.core.contract.fields import MemoryStatus
from reasoning_memory.core.contract.requests import Get, Recall, StartSession
from reasoning_memory.core.contract.results import (
    Explanation,
    Mention,
    Part,
    RecalledMemory,
    Record,
    SessionStart,
    Unbounded,
)
from reasoning_memory.core.sharing import portable
from reasoning_memory.errors import NotFound
from reasoning_memory.store.database import Transaction
from reasoning_memory.store.tables import Memory, Session, Usage

_USES = 50
_WORDS = 8


class Browse(Recall):
    status: MemoryStatus = "active"


class Listing(Unbounded):
    results: list[RecalledMemory]
    next_offset: int | None = None


class Preview(Unbounded):
    reply: SessionStart
    explanations: list[Explanation]
    near_misses: list[Explanation]


class Use(Part):
    event: str
    reason: str
    session_id: str | None
    session_title: str | None
    created_at: datetime


class Dossier(Unbounded):
    overview: Record
    whole: portable.Memory | portable.Session | None  # None for the team's
    dead_ends: list[str] = []
    uses: list[Use] = []  # of a memory, the latest first
    memories: dict[str, Mention] = {}  # that a session was shown or wrote
    written: list[str] = []


def browse(call: Call, request: Browse) -> Listing:
    """Only active memories are in the index, so the others are matched by their words."""
    if request.status == "active":
        listing = Listing(results=[], next_offset=request.offset)
        while listing.next_offset is not None and (left := request.limit - len(listing.results)):
            page = searches.recall(
                call, request.model_copy(update={"offset": listing.next_offset, "limit": left})
            )
            listing.results += page.results
            listing.next_offset = page.next_offset
            if request.query:  # each page is a search of its own
                break
        return listing

    place = projects.locate(call, request.project)
    with call.db.read() as tx:
        home = projects.to_search(call, tx, place)[0]
        query = searches.latest(call, searches.scope_of(call, tx, request, home), request.status)
        for word in request.query.split()[:_WORDS]:
            texts = (col(Memory.summary), col(Memory.context))
            query = query.where(or_(*(text.icontains(word, autoescape=True) for text in texts)))
        found = tx.exec(query.offset(request.offset).limit(request.limit + 1)).all()
        return Listing(
            results=[views.memory_view(call, tx, one, home) for one in found[: request.limit]],
            next_offset=request.offset + request.limit if len(found) > request.limit else None,
        )


def preview(call: Call, request: StartSession) -> Preview:
    """What an agent would be told, by the very same code. Nothing is stored."""
    call = replace(call, is_person=False)
    place = projects.locate(call, request.project)
    with call.db.read() as tx:
        if not (home := projects.find(tx, place)):
            raise NotFound(f"Nothing is stored for {place.name} yet. Choose another project.")
    related = briefing.search(call, request.title, request.context, home)
    session = Session(
        id="",
        project_id=home,
        title=request.title,
        agent=call.agent,
        created_at=call.now,
        last_active_at=call.now,
    )
    with call.db.read() as tx:
        reply = briefing.compose(call, tx, session, related, 0)
        ranked = searches.order(call, tx, related.saved.passed, home)[: len(reply.related_memories)]
        misses = searches.near_misses(call, tx, [related.saved], home)
    budget.fit(reply)
    return Preview(
        reply=reply, explanations=list(map(searches.explanation, ranked)), near_misses=misses
    )


def inspect(call: Call, request: Get) -> Dossier:
    overview = reads.get(call, request)
    with call.db.read() as tx:
        record = records.record(call, tx, overview.id, reads=True)
        if isinstance(record, Memory):
            overview.context = record.context
            return Dossier(
                overview=overview,
                whole=next(iter(portable.memories(tx, [record.id])), None),
                dead_ends=views.memory_view(call, tx, record, None).dead_ends,
                uses=_uses(tx, record),
            )
        known = records.memories_of(record, "shown", "told", "used")
        memories = tx.exec(select(Memory).where(known, call.sees(Memory))).all()
        return Dossier(
            overview=overview,
            whole=portable.sessions(tx, [record.id])[0],
            memories={memory.id: views.mention(memory, 300) for memory in memories},
            written=[memory.id for memory in memories if memory.session_id == record.id],
        )


def _uses(tx: Transaction, memory: Memory) -> list[Use]:
    query = select(Usage, Session.title).outerjoin(Session).where(Usage.memory_id == memory.id)
    rows = tx.exec(query.order_by(col(Usage.id).desc()).limit(_USES))
    return [Use(session_title=title, **usage.model_dump()) for usage, title in rows]
