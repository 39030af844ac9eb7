"""Records as they travel: whole, with all their parts, and with no number of one store's own.

Exports and the mirror are these models as JSON, so a change here needs a new VERSION.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, AwareDatetime, BaseModel, ConfigDict, Field
from sqlmodel import col, select

from reasoning_memory.core import projects
from reasoning_memory.core.contract.categories import Category
from reasoning_memory.core.contract.fields import (
    DataClass,
    Provenance,
    Reach,
    SessionStatus,
    StepKind,
)
from reasoning_memory.store import tables as t
from reasoning_memory.store.database import Transaction

VERSION = 1
HEADER = {"type": "reasoning-memory", "version": VERSION}

Time = Annotated[AwareDatetime, AfterValidator(lambda time: time.astimezone(UTC))]
Count = Annotated[int, Field(ge=0, lt=2**31)]
Commit = Annotated[str, Field(pattern=r"^[0-9a-f]{7,64}$")]
Marks = dict[str, tuple[int, str]]


class Shape(BaseModel):
    model_config = ConfigDict(defer_build=True, extra="forbid")


class Wording(Shape):
    token: str | None = None
    summary: Annotated[str, Field(min_length=1)]
    context: str = ""
    category: Category = "finding"
    tags: list[str] = []
    worded_at: Time


class Citation(Shape):
    path: str
    symbol: str | None = None
    first_line: Count | None = None
    last_line: Count | None = None
    fingerprint: Annotated[str, Field(pattern=r"^[0-9a-f]+(:\d{1,12}){5}$")] | None = None
    head: Commit | None = None


class Link(Shape):
    token: str | None = None
    other_id: str
    relation: str
    reason: str = ""
    agent: str
    created_at: Time


class Proposal(Shape):
    changes: dict[str, Any]
    agent: str
    created_at: Time


class Usage(Shape):
    token: str | None = None
    memory_id: str
    event: str
    reason: str = ""
    created_at: Time


class Record(Shape):
    id: str
    aliases: list[str] = []
    project: str | None = None
    project_uid: str | None = None
    agent: str
    subject: str | None = None
    branch: str | None = None
    archived: bool = False
    created_at: Time
    marks: Marks = {}
    usage: list[Usage] = []


class Memory(Wording, Record):
    type: Literal["memory"] = "memory"
    session_id: str | None = None
    scope: Reach = "project"
    topic: str | None = None
    provenance: Provenance = "imported"
    confidence: float | None = None
    data_class: DataClass | None = None
    head: Commit | None = None
    proposed: bool = False
    superseded: bool = False
    flag: str | None = None
    pinned: bool = False
    times_told: Annotated[Count, Field(ge=1)] = 1
    times_used: Count = 0
    times_irrelevant: Count = 0
    updated_at: Time
    confirmed_at: Time
    revisions: list[Wording] = []
    citations: list[Citation] = []
    links: list[Link] = []
    proposals: list[Proposal] = []


class Step(Shape):
    token: str | None = None
    number: Annotated[Count, Field(ge=1)]
    kind: StepKind = "note"
    thought: str = ""
    action: str = ""
    observation: str = ""
    covered: bool = False
    signature: str | None = None
    created_at: Time


class Event(Shape):
    token: str | None = None
    number: Count
    after_step: Count
    kind: str
    state_version: Count
    node: str | None = None
    reason: str = ""
    reason_code: str | None = None
    detail: str = ""
    agent: str
    approved_by: str | None = None
    created_at: Time


class State(Shape):
    version: Count
    node: str | None = None
    data: dict[str, Any] = {}
    json_schema: dict[str, Any] | None = None


class Frozen(Shape):
    memory_id: str
    revision: Count
    worded_at: Time


class Snapshot(State):
    id: str
    step_count: Count
    created_at: Time
    memories: list[Frozen] = []


class Session(Record):
    token: str | None = None
    type: Literal["session"] = "session"
    origin: Literal["started", "remember", "captured"] = "started"
    title: str
    context: str = ""
    status: SessionStatus = "in_progress"
    timed_out: bool = False
    withheld: bool = False
    conclusion: str = ""
    memory_id: str | None = None
    forked_from: str | None = None
    last_active_at: Time
    steps: list[Step] = []
    events: list[Event] = []
    state: State | None = None
    snapshots: list[Snapshot] = []


class Brief(Shape):
    objective: str = ""
    stack: str = ""
    architecture: str = ""
    map: str = ""
    updated_at: Time


class Project(Shape):
    type: Literal["project"] = "project"
    uid: str
    name: Annotated[str, Field(min_length=1, max_length=200)]
    location: str | None = None
    aliases: list[tuple[str, str]] = []
    brief: Brief | None = None
    created_at: Time


def to_dict(record: Project | Session | Memory) -> dict[str, Any]:
    return {"type": record.type} | record.model_dump(mode="json", exclude_defaults=True)


def all_projects(tx: Transaction, only: int | None = None) -> Iterator[Project]:
    for project in tx.exec(select(t.Project).order_by(col(t.Project.uid))).all():
        if only in (None, project.id):
            aliases = select(t.ProjectAlias.kind, t.ProjectAlias.value).filter_by(
                project_id=project.id
            )
            brief = tx.get(t.Brief, project.id)
            yield Project(
                aliases=sorted((kind, value) for kind, value in tx.exec(aliases)),
                brief=Brief(**brief.model_dump(exclude={"project_id"})) if brief else None,
                **project.model_dump(exclude={"id", "team"}),
            )


def memories(tx: Transaction, ids: Sequence[str]) -> list[Memory]:
    """Those that exist, less the team's, which belong to their files."""
    rows = [row for row in _rows(tx, t.Memory, "id", ids) if not row["team_file"]]
    ids = [row["id"] for row in rows]
    parts = {
        "revisions": _parts(tx, t.Revision, "memory_id", ids, Wording, "number"),
        "citations": _parts(tx, t.Citation, "memory_id", ids, Citation, "number"),
        "links": _parts(tx, t.Link, "memory_id", ids, Link, "other_id"),
        "proposals": _parts(tx, t.Proposal, "memory_id", ids, Proposal, "id"),
        "usage": _parts(tx, t.Usage, "memory_id", ids, Usage, "created_at", session_id=None),
    }
    return [Memory(**fields) for fields in _assembled(tx, Memory, rows, parts)]


def sessions(tx: Transaction, ids: Sequence[str]) -> list[Session]:
    rows = _rows(tx, t.Session, "id", ids)
    ids = [row["id"] for row in rows]
    parts = {
        "steps": _parts(tx, t.Step, "session_id", ids, Step, "number"),
        "events": _parts(tx, t.SessionEvent, "session_id", ids, Event, "number"),
        "snapshots": _parts(tx, t.Snapshot, "session_id", ids, Snapshot, "id"),
        "usage": _parts(tx, t.Usage, "session_id", ids, Usage, "created_at"),
    }
    snapshots = [snapshot for listed in parts["snapshots"].values() for snapshot in listed]
    frozen = _parts(
        tx, t.SnapshotMemory, "snapshot_id", [s.id for s in snapshots], Frozen, "memory_id"
    )
    for snapshot in snapshots:
        snapshot.memories = frozen[snapshot.id]
    states = _parts(tx, t.State, "session_id", ids, State, "version")
    return [
        Session(state=next(iter(states[fields["id"]]), None), **fields)
        for fields in _assembled(tx, Session, rows, parts)
    ]


def in_order(usage: Usage) -> tuple[datetime, str, str]:
    return usage.created_at, usage.memory_id, usage.event


def _assembled(
    tx: Transaction, shape: type[Record], rows: list[dict[str, Any]], parts: dict[str, Any]
) -> Iterator[dict[str, Any]]:
    aliases = defaultdict(list)
    for alias in _rows(tx, t.Alias, "record_id", [row["id"] for row in rows]):
        aliases[alias["record_id"]].append(alias["name"])
    uids = dict(tx.exec(select(t.Project.id, t.Project.uid)).all()) if rows else {}
    for row in sorted(rows, key=lambda row: row["id"]):
        own = {name: part[row["id"]] for name, part in parts.items()}
        own["usage"].sort(key=in_order)
        home = {
            "project": projects.label(tx, row["project_id"]),
            "project_uid": uids[row["project_id"]],
        }
        yield _fitting(shape, row) | own | home | {"aliases": sorted(aliases[row["id"]])}


def _parts(
    tx: Transaction,
    table: Any,
    owner: str,
    ids: Sequence[str],
    shape: type[Shape],
    order: str,
    **same: object,
) -> dict[str, list[Any]]:
    found = defaultdict(list)
    for row in sorted(_rows(tx, table, owner, ids), key=lambda row: row[order]):
        if all(row[name] == value for name, value in same.items()):
            found[row[owner]].append(shape(**_fitting(shape, row)))
    return found


def _rows(tx: Transaction, table: Any, column: str, ids: Sequence[str]) -> list[dict[str, Any]]:
    query = table.__table__.select().where(table.__table__.c[column].in_(ids))
    return [dict(row) for row in tx.connection().execute(query).mappings()] if ids else []


def _fitting(shape: type[Shape], row: dict[str, Any]) -> dict[str, Any]:
    return {name: row[name] for name in row.keys() & shape.model_fields.keys()}
