"""What an operation has to work with while it runs."""

import hashlib
import secrets
import shlex
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, true
from sqlmodel import col

from reasoning_memory.core.checkouts import Place
from reasoning_memory.errors import ApprovalNeeded
from reasoning_memory.recall.search import Searcher
from reasoning_memory.settings import APP, Settings
from reasoning_memory.store.candidates import Scope
from reasoning_memory.store.database import Database
from reasoning_memory.store.index_tables import subject_key, team_key
from reasoning_memory.store.tables import Memory, Session

_ID_ALPHABET = "0123456789abcdefghjkmnpqrstvwxyz"
_WARNINGS = 12
_ID_LENGTH = 12  # 60 bits


@dataclass(frozen=True)
class Approval:
    person: str
    question: str | None = None  # what they were asked; None approves anything


@dataclass
class Call:
    settings: Settings
    db: Database
    searcher: Searcher
    now: datetime
    agent: str  # who is calling, unless the request says
    approval: Approval | None = None
    is_person: bool = False  # the command line and the page: nothing is hidden or held for review
    recalled: dict[str, datetime] = field(default_factory=dict)  # by this process, and when
    subject: str | None = None  # that the request names
    team: dict[str, str] = field(default_factory=dict)  # its checkout's shared memories, by any id
    places: list[Place] = field(default_factory=list)  # that it names
    warnings: list[str] = field(default_factory=list)

    def warn(self, *warnings: str) -> None:
        new = [warning for warning in warnings if warning not in self.warnings]
        self.warnings += new
        if len(self.warnings) > _WARNINGS:
            self.warnings[_WARNINGS:] = ["There were more warnings."]

    def scope(self, project_id: int | None, **narrower: Any) -> Scope:
        any_subject = self.is_person and not self.subject
        keys = [subject_key(self.subject), *map(team_key, set(self.team.values()))]
        return Scope(project_id, keys=keys, any_subject=any_subject, **narrower)

    def may_see(self, record: Memory | Session) -> bool:
        if isinstance(record, Memory) and record.team_file:
            return record.id in self.team
        return self.is_person or record.subject in (None, self.subject)

    def sees(self, table: type[Memory] | type[Session]) -> ColumnElement[bool]:
        """`may_see`, for a query."""
        seen: ColumnElement[bool] = true()
        if table is Memory:
            seen = col(Memory.team_file).is_(None) | col(Memory.id).in_(self.team)
        if self.is_person and not self.subject:
            return seen
        return seen & (col(table.subject).is_(None) | (col(table.subject) == self.subject))

    def approver(self, question: str, *command: str) -> str:
        """Who agreed to exactly this. If things changed while they were asked, nobody has."""
        if self.approval and self.approval.question in (None, question):
            return self.approval.person
        raise ApprovalNeeded(question, shlex.join([APP, *command, "--db", self.db.location]))


def derived_id(prefix: str, *parts: str) -> str:
    """The same on every machine, for a record that comes from the same source."""
    digest = hashlib.sha256("\0".join(parts).encode()).digest()
    return prefix + "".join(_ID_ALPHABET[byte % len(_ID_ALPHABET)] for byte in digest[:_ID_LENGTH])


def new_id(prefix: str) -> str:
    return prefix + "".join(secrets.choice(_ID_ALPHABET) for _ in range(_ID_LENGTH))
