"""The tables of the search index. They are derived from the records, and can be rebuilt.

Keyword rows are in `document_terms`, a full-text table with the ids of `document`.
"""

import hashlib

from sqlalchemy import BigInteger, Index
from sqlmodel import Field

from reasoning_memory.store.tables import Table

EVERYWHERE = -1  # the project of a global memory's document


class Document(Table, table=True):
    """One searchable unit: a memory, a session's own text, or a step."""

    __table_args__ = (
        Index(
            "ix_document_reach", "project_id", "is_captured", "step_number", "target_id", "audience"
        ),
        {"sqlite_autoincrement": True},  # processes cache by id: never reuse one
    )

    id: int = Field(default=None, primary_key=True)
    record_id: str = Field(index=True)  # the memory or session that it belongs to
    step_number: int = 0
    is_memory: bool
    is_captured: bool  # a ledger's step
    project_id: int  # or EVERYWHERE
    audience: int = Field(sa_type=BigInteger)  # 0 for anyone, or a `subject_key` or `team_key`
    target_id: str | None = Field(index=True)  # what a match brings up in recall, if anything
    digest: str = Field(index=True)  # of the text that is embedded


class Term(Table, table=True):
    """How many documents hold a term. The empty term counts all documents."""

    __table_args__ = ({"sqlite_with_rowid": False},)

    term: str = Field(primary_key=True)
    documents: int
    captured: int  # ledgers' steps are counted apart, so that they cannot cheapen a memory's terms


class Embedding(Table, table=True):
    digest: str = Field(primary_key=True)
    model: str = Field(primary_key=True)
    vector: bytes  # float16


class Change(Table, table=True):
    """The latest change to each document, in order. Processes catch up by reading its tail."""

    __table_args__ = ({"sqlite_autoincrement": True},)

    sequence: int = Field(default=None, primary_key=True)
    document_id: int = Field(unique=True)


def subject_key(subject: str | None) -> int:
    """A number that can be filtered on in the matrix. 0 is no subject."""
    digest = hashlib.sha256(subject.encode()).digest() if subject else b""
    return int.from_bytes(digest[:7])


def team_key(memory_id: str) -> int:
    return -subject_key(memory_id)
