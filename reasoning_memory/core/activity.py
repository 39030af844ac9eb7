"""How each project's memory has grown, and how much use it has been."""

from datetime import date, datetime, time, timedelta
from itertools import pairwise
from typing import Any

from sqlalchemy import bindparam
from sqlmodel import col, func, select

from reasoning_memory.core import projects, upkeep, views
from reasoning_memory.core.call import Call
from reasoning_memory.core.contract.requests import Status
from reasoning_memory.core.contract.results import Mention, ModelStatus, Part, Unbounded
from reasoning_memory.store.database import Transaction
from reasoning_memory.store.tables import Memory, Project, Session, Usage

_WEEKS = 16
_MOST_USEFUL = 5


class Week(Part):
    start: date
    memories: int
    sessions: int


class Useful(Mention):
    times_used: int


class Activity(Unbounded):
    project: str | None = None
    memories: int = 0
    sessions: int = 0
    starts: int = 0  # sessions that agents started,
    recalled: int = 0  # those of them that were shown a memory,
    used: int = 0  # and those that said one had helped
    weeks: list[Week] = []
    most_useful: list[Useful] = []
    model: ModelStatus


def overview(call: Call, request: Status) -> Activity:
    result = Activity(model=upkeep.model_status(call))
    place = projects.locate(call, request.project)
    with call.db.read() as tx:
        if not (home := projects.find(tx, place) or tx.exec(select(func.min(Project.id))).one()):
            return result
        result.project = projects.label(tx, home)
        result.memories, result.sessions = _count(tx, Memory, home), _count(tx, Session, home)
        result.starts = _count(tx, Session, home, col(Session.origin) == "started")
        result.recalled, result.used = (
            _count(
                tx,
                Session,
                home,
                col(Session.id).in_(select(Usage.session_id).filter_by(event=event)),
            )
            for event in ("shown", "used")
        )

        monday = datetime.combine(
            call.now.date() - timedelta(call.now.weekday()), time.min, call.now.tzinfo
        )
        bounds = [monday + timedelta(weeks=n) for n in range(1 - _WEEKS, 2)]
        made = [_per_week(tx, table, home, bounds) for table in (Memory, Session)]
        result.weeks = [
            Week(start=start.date(), memories=memories, sessions=sessions)
            for start, memories, sessions in zip(bounds, *made, strict=False)
        ]
        useful = select(Memory).where(
            Memory.times_used > 0, Memory.project_id + 0 == home, ~col(Memory.archived)
        )
        result.most_useful = [
            Useful(times_used=memory.times_used, **dict(views.mention(memory)))
            for memory in tx.exec(
                useful.order_by(col(Memory.times_used).desc()).limit(_MOST_USEFUL)
            )
        ]
    return result


def _count(tx: Transaction, table: Any, home: int, *conditions: Any) -> int:
    return tx.exec(select(func.count()).where(table.project_id == home, *conditions)).one()


def _per_week(tx: Transaction, table: Any, home: int, bounds: list[datetime]) -> list[int]:
    query = select(func.count()).where(
        table.project_id == home,
        table.created_at >= bindparam("start"),
        table.created_at < bindparam("end"),
    )
    return [
        tx.exec(query, params={"start": start, "end": end}).one() for start, end in pairwise(bounds)
    ]
