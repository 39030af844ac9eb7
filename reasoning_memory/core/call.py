"""What an operation has to work with while it runs."""

import secrets
from dataclasses import dataclass, field
from datetime import datetime

from reasoning_memory.recall.search import Searcher
from reasoning_memory.settings import Settings
from reasoning_memory.store.database import Database

_ID_ALPHABET = "0123456789abcdefghjkmnpqrstvwxyz"
_ID_LENGTH = 12  # 60 bits


@dataclass
class Call:
    settings: Settings
    db: Database
    searcher: Searcher
    now: datetime
    agent: str  # who is calling, unless the request says
    warnings: list[str] = field(default_factory=list)

    def warn(self, *warnings: str) -> None:
        self.warnings += [warning for warning in warnings if warning not in self.warnings]


def new_id(prefix: str) -> str:
    return prefix + "".join(secrets.choice(_ID_ALPHABET) for _ in range(_ID_LENGTH))
