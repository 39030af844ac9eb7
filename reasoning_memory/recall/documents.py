"""What of a memory, session or step is searchable, by keyword and by meaning."""

import hashlib
from collections.abc import Iterable
from typing import NamedTuple

from reasoning_memory.recall.analysis import terms
from reasoning_memory.store.database import Transaction
from reasoning_memory.store.index import Entry
from reasoning_memory.store.index_tables import EVERYWHERE, Document, subject_key, team_key
from reasoning_memory.store.tables import Memory, Project, Session, Step

# A model reads only the start of a text. Of a very long one it gets the end too: the outcome.
_VERY_LONG, _START, _END = 2_000, 600, 300


class Meaning(NamedTuple):
    """The text that is embedded."""

    headline: str
    whole: str

    @classmethod
    def of(cls, headline: str, *rest: str) -> "Meaning":
        whole = "\n".join(filter(None, (headline, *rest)))
        if len(whole) > _VERY_LONG:
            whole = f"{whole[:_START]}\n{whole[-_END:]}"
        return cls(headline or whole, whole)

    @property
    def digest(self) -> str:
        return hashlib.sha256("\0".join(self).encode()).hexdigest()[:32]


def meaning(record: Memory | Session | Step) -> Meaning:
    if isinstance(record, Memory):
        return _of_memory(record)
    if isinstance(record, Session):
        return Meaning.of(record.title, record.context, record.conclusion)
    return Meaning.of("", record.text)


def source(tx: Transaction, document: Document) -> Memory | Session | Step:
    """The record that a document was made from."""
    if document.is_memory:
        return tx.get_one(Memory, document.record_id)
    if document.step_number:
        return tx.get_one(Step, (document.record_id, document.step_number))
    return tx.get_one(Session, document.record_id)


def of_memory(tx: Transaction, memory: Memory) -> Entry:
    session = tx.get(Session, memory.session_id) if memory.session_id else None
    project = tx.get_one(Project, memory.project_id)
    return of_memory_in(memory, project.name, session.title if session else "")


def of_memory_in(memory: Memory, project_name: str, session_title: str) -> Entry:
    return Entry(
        record_id=memory.id,
        step_number=0,
        is_memory=True,
        is_captured=False,
        project_id=EVERYWHERE if memory.scope == "global" else memory.project_id,
        audience=team_key(memory.id) if memory.team_file else subject_key(memory.subject),
        target_id=memory.id if memory.status == "active" else None,
        digest=_of_memory(memory).digest,
        fields=(
            _field([memory.summary, session_title]),
            _field([*memory.tags, memory.topic or ""]),
            _field([memory.category, project_name]),
            _field([memory.context, memory.agent, memory.session_id or ""]),
        ),
    )


def of_session(session: Session, target_id: str | None, step: Step | None = None) -> Entry:
    """The document of a session's own text, or of one of its steps."""
    body = [step.text] if step else [session.context, session.conclusion]
    return Entry(
        record_id=session.id,
        step_number=step.number if step else 0,
        is_memory=False,
        is_captured=session.is_ledger,
        project_id=session.project_id,
        audience=subject_key(session.subject),
        target_id=target_id,
        digest=meaning(step or session).digest,
        fields=("" if step else _field([session.title]), "", "", _field(body)),
    )


def _of_memory(memory: Memory) -> Meaning:
    return Meaning.of(memory.summary, ", ".join(memory.tags), memory.context)


def _field(texts: Iterable[str]) -> str:
    return " ".join(terms("\n".join(texts)))
