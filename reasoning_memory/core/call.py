"""What an operation has to work with while it runs."""

import secrets
import shlex
from dataclasses import dataclass, field
from datetime import datetime

from reasoning_memory.errors import ApprovalNeeded
from reasoning_memory.recall.search import Searcher
from reasoning_memory.settings import APP, Settings
from reasoning_memory.store.database import Database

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
    warnings: list[str] = field(default_factory=list)

    def warn(self, *warnings: str) -> None:
        self.warnings += [warning for warning in warnings if warning not in self.warnings]

    def approver(self, question: str, *command: str) -> str:
        """Who agreed to exactly this. If things changed while they were asked, nobody has."""
        if self.approval and self.approval.question in (None, question):
            return self.approval.person
        raise ApprovalNeeded(question, shlex.join([APP, *command, "--db", self.db.location]))


def new_id(prefix: str) -> str:
    return prefix + "".join(secrets.choice(_ID_ALPHABET) for _ in range(_ID_LENGTH))
