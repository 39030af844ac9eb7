"""What an operation has to work with while it runs."""

import hashlib
import secrets
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, true
from sqlmodel import col

from reasoning_memory.core.repository.checkouts import Place
from reasoning_memory.errors import ApprovalNeeded, InvalidInput
from reasoning_memory.recall.search import Searcher
from reasoning_memory.settings import APP, Settings
from reasoning_memory.store.database import Database, Transaction
from reasoning_memory.store.index_tables import subject_key, team_key
from reasoning_memory.store.scopes import Scope
from reasoning_memory.store.tables import Memory, Session

_ID_ALPHABET = "0123456789abcdefghjkmnpqrstvwxyz"
_WARNINGS = 12
_ID_LENGTH = 12  # 60 bits


@dataclass(frozen=True)
class Approval:
    person: str
    question: str | None = None  # what they were asked; None approves anything


@dataclass(frozen=True)
class Grant:
    """What an HTTP token allows."""

    name: str
    read_only: bool
    projects: frozenset[int] | None  # None: all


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
    grant: Grant | None = None  # the caller is on another machine
    everywhere: bool = False  # the request is for all projects
    subject: str | None = None  # that the request names
    team: dict[str, str] = field(default_factory=dict)  # its checkout's shared memories, by any id
    places: list[Place] = field(default_factory=list)  # that it names
    warnings: list[str] = field(default_factory=list)

    def warn(self, *warnings: str) -> None:
        new = [warning for warning in warnings if warning not in self.warnings]
        self.warnings += new
        if len(self.warnings) > _WARNINGS:
            self.warnings[_WARNINGS:] = ["There were more warnings."]

    @contextmanager
    def write(self) -> Iterator[Transaction]:
        if self.grant and self.grant.read_only:
            raise InvalidInput("This token is read-only. Use `recall`, `reasoning_find` and `get`.")
        with self.db.write() as tx:
            tx.token = self.grant.name if self.grant else None
            yield tx

    @property
    def projects(self) -> frozenset[int] | None:
        """The only ones that it may use."""
        return self.grant.projects if self.grant else None

    def reaches(self, project_id: int) -> bool:
        return self.projects is None or project_id in self.projects

    def may_read(self, record: Memory | Session) -> bool:
        return self.reaches(record.project_id) or getattr(record, "scope", "") == "global"

    def may_change(self, record: Memory | Session) -> bool:
        is_global = getattr(record, "scope", "") == "global"
        return self.projects is None or (record.project_id in self.projects and not is_global)

    def require_change(self, record: Memory | Session) -> None:
        if not self.may_change(record):
            raise InvalidInput(
                "This token is limited to projects, so it cannot write what is global."
            )

    def scope(self, project_id: int | None, **narrower: Any) -> Scope:
        any_subject = self.is_person and not self.subject
        keys = [subject_key(self.subject), *map(team_key, set(self.team.values()))]
        narrower["within"] = None if self.projects is None else sorted(self.projects)
        return Scope(project_id, keys=keys, any_subject=any_subject, **narrower)

    def may_see(self, record: Memory | Session) -> bool:
        if isinstance(record, Memory) and record.team_file:
            return record.id in self.team
        return self.may_read(record) and (self.is_person or record.subject in (None, self.subject))

    def sees(self, table: type[Memory] | type[Session]) -> ColumnElement[bool]:
        """`may_see`, for a query."""
        seen: ColumnElement[bool] = true()
        if table is Memory:
            seen = col(Memory.team_file).is_(None) | col(Memory.id).in_(self.team)
        if self.projects is not None:
            own = col(table.project_id).in_(self.projects)
            seen &= own | (col(Memory.scope) == "global") if table is Memory else own
        if self.is_person and not self.subject:
            return seen
        return seen & (col(table.subject).is_(None) | (col(table.subject) == self.subject))

    def approver(self, question: str, *command: str) -> str:
        """Who agreed to exactly this. If things changed while they were asked, nobody has."""
        if self.approval and self.approval.question in (None, question):
            return self.approval.person
        is_secret = self.grant or self.db.location != self.settings.db  # or has a password
        store = [] if is_secret else ["--db", self.db.location]
        raise ApprovalNeeded(question, shlex.join([APP, *command, *store]))


def derived_id(prefix: str, *parts: str) -> str:
    """The same on every machine, for a record that comes from the same source."""
    digest = hashlib.sha256("\0".join(parts).encode()).digest()
    return prefix + "".join(_ID_ALPHABET[byte % len(_ID_ALPHABET)] for byte in digest[:_ID_LENGTH])


def new_id(prefix: str) -> str:
    return prefix + "".join(secrets.choice(_ID_ALPHABET) for _ in range(_ID_LENGTH))
