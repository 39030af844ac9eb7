"""Forgetting: archiving, which can be undone, and erasing, which cannot."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from sqlmodel import col, delete, select

from reasoning_memory.core import indexing, projects, records, views
from reasoning_memory.core.call import Call
from reasoning_memory.core.contract.requests import Forget
from reasoning_memory.core.contract.results import Forgotten
from reasoning_memory.core.curation import links, topics
from reasoning_memory.core.sharing import mirror
from reasoning_memory.recall.snippets import shorten
from reasoning_memory.store import index, purging
from reasoning_memory.store.database import Transaction
from reasoning_memory.store.local_tables import Conversation, Copy, Sighting
from reasoning_memory.store.tables import Alias, Link, Memory, Session

_LISTED = 20


def forget(call: Call, request: Forget) -> Forgotten:
    with call.write() as tx:
        record = records.record(call, tx, request.id)
        result = Forgotten(
            id=record.id, status="erased", project=projects.label(tx, record.project_id)
        )
        if not request.erase:
            result.status = _archive(call, tx, record, request.undo)
            return result
        call.require_change(record)
        records.refuse_if_shared(record)
        text = record.summary if isinstance(record, Memory) else record.title
        question = f"Erase {record.id} for good? This cannot be undone.\n{shorten(text, 300)}"
        call.approver(question, "forget", record.id, "--erase")
        result.remaining_copies = [*related(tx, record), *copies_on_disk(call, tx, record)]
        erase(call, tx, record)
        purging.request(tx)
    result.purge = purge(call)
    return result


def erase(call: Call, tx: Transaction, record: Memory | Session) -> None:
    """Delete a record. The schema's cascades take its parts with it."""
    if isinstance(record, Memory):
        tx.touched.update(tx.exec(select(Link.memory_id).filter_by(other_id=record.id)))
        links.close_the_gap(tx, record)
        for session in tx.exec(select(Session).filter_by(memory_id=record.id)).all():
            session.memory_id, session.withheld = None, True  # or recall would show it instead
            indexing.save_session(call, tx, session)
    else:
        for memory in tx.exec(select(Memory).filter_by(session_id=record.id)).all():
            memory.session_id = None
            indexing.save_memory(call, tx, memory)  # it was also found by the session's title
    index.remove(tx, record.id)
    tx.exec(delete(Alias).filter_by(record_id=record.id))
    tx.exec(delete(Sighting).filter_by(record_id=record.id))
    tx.delete(record)


def purge(call: Call) -> str:
    """After the commit: get what was deleted out of this process and off the disk."""
    call.searcher.drop_erased()
    mirror.catch_up(call, even_if_off=True)
    if purging.finish(call.db, waits=True):
        return "done"
    call.warn(
        "It is gone from every result, but its bytes are still on the disk: another program is "
        "reading the store, or the disk is full. Each later call and start tries again."
    )
    return "pending"


def copies_on_disk(call: Call, tx: Transaction, record: Memory | Session) -> list[str]:
    if call.grant:
        return ["any backups that the server's operator keeps"]
    written = select(Copy).where(Copy.kind != "mirror").order_by(col(Copy.created_at))
    found = {c.path: c.kind for c in tx.exec(written) if c.memory_id in (None, record.id)}
    if store := call.db.path:
        ours = (file for file in store.parent.glob("*.backup") if file.name.startswith(store.name))
        found |= dict.fromkeys(map(str, ours), "backup")
    return [f"the {kind} {path}" for path, kind in found.items() if Path(path).exists()][-_LISTED:]


def _archive(call: Call, tx: Transaction, record: Memory | Session, undo: bool) -> str:
    if isinstance(record, Memory):
        record.archived = not undo
        indexing.save_memory(call, tx, record)
        topics.warn_of_rivals(call, tx, record)
        return record.status

    record.archived = not undo
    indexing.save_session(call, tx, record)
    own = select(Memory.id).filter_by(session_id=record.id, status="active")
    if record.archived and (kept := tx.exec(own.order_by(col(Memory.created_at))).all()):
        call.warn(f"The session's memories stay active until you forget them: {_some(kept)}.")
    return views.status(record)


def related(tx: Transaction, record: Memory | Session) -> Iterator[str]:
    """Other records that may say the same."""
    if isinstance(record, Memory):
        concluded = tx.exec(select(Session.id).filter_by(memory_id=record.id))
        sessions = [*dict.fromkeys(filter(None, (record.session_id, *concluded)))]
        kinds = {"its source session": sessions}
    else:
        sessions = [record.id]
        kinds = {
            "its memories": list(tx.exec(select(Memory.id).where(records.memories_of(record)))),
            "the session that it was forked from": [*filter(None, [record.forked_from])],
        }
    kinds["forks"] = list(tx.exec(select(Session.id).where(col(Session.forked_from).in_(sessions))))
    captured = (
        select(Conversation.ledger_id)
        .join(Sighting)
        .where(col(Sighting.record_id).in_(sessions), Sighting.is_own)
    )
    kinds["captured conversations"] = [id for id in tx.exec(captured) if id]
    return (f"{kind}: {_some(ids)}" for kind, ids in kinds.items() if ids)


def _some(ids: Sequence[str]) -> str:
    more = f" and {len(ids) - _LISTED} more" if len(ids) > _LISTED else ""
    return ", ".join(ids[:_LISTED]) + more
