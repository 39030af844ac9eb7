"""What an operation has to work with while it runs."""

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
from reasoning_memory.store.tables import Memory, Session

_ID_ALPHABET = "0123456789abcdefghjkmnpqrstvwxyz"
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
    places: list[Place] = field(default_factory=list)  # that it names
    warnings: list[str] = field(default_factory=list)

    def warn(self, *warnings: str) -> None:
        self.warnings += [warning for warning in warnings if warning not in self.warnings]

    def scope(self, project_id: int | None, **narrower: Any) -> Scope:
        any_subject = self.is_person and not self.subject
        return Scope(project_id, subject=self.subject, any_subject=any_subject, **narrower)

    def may_see(self, record: Memory | Session) -> bool:
        return self.is_person or record.subject in (None, self.subject)

    def sees(self, table: type[Memory] | type[Session]) -> ColumnElement[bool]:
        """`may_see`, for a query."""
        if self.is_person and not self.subject:
            return true()
        return col(table.subject).is_(None) | (col(table.subject) == self.subject)

    def approver(self, question: str, *command: str) -> str:
        """Who agreed to exactly this. If things changed while they were asked, nobody has."""
        if self.approval and self.approval.question in (None, question):
            return self.approval.person
        raise ApprovalNeeded(question, shlex.join([APP, *command, "--db", self.db.location]))


def new_id(prefix: str) -> str:
    return prefix + "".join(secrets.choice(_ID_ALPHABET) for _ in range(_ID_LENGTH))
