"""What each operation takes. The tools' input schemas are generated from these models."""

import math
from datetime import UTC, date, datetime, time
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from reasoning_memory.core import jsonvalues
from reasoning_memory.core.categories import CATEGORIES

MAX_TEXT = 100_000
MAX_HEADLINE = 1_000
MAX_BATCH = 20
MAX_TAGS = 10


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("is blank. Send the text itself")
    return text


def moment(text: str, *, day_ends: bool = False) -> datetime:
    """Read an ISO 8601 date or time. Without an offset it is UTC, whatever the machine's zone."""
    try:
        return datetime.combine(date.fromisoformat(text), time.max if day_ends else time.min, UTC)
    except ValueError:
        parsed = datetime.fromisoformat(text.upper())
    return parsed.astimezone(UTC) if parsed.tzinfo else parsed.replace(tzinfo=UTC)


def _is_moment(text: str) -> str:
    try:
        moment(text.strip())
    except (ValueError, OverflowError):
        raise ValueError("is not a time. Send 2026-03-01 or 2026-03-01T14:30:00+01:00") from None
    return text.strip()


Text = Annotated[str, Field(max_length=MAX_TEXT)]
Filled = Annotated[Text, AfterValidator(_not_blank)]
Name = Annotated[str, Field(max_length=200), AfterValidator(_not_blank), AfterValidator(str.strip)]
Place = Annotated[str, Field(max_length=4_096), AfterValidator(str.strip)]
Moment = Annotated[str, AfterValidator(_is_moment)]
Tag = Annotated[str, Field(max_length=100), AfterValidator(_not_blank), AfterValidator(str.strip)]
Tags = Annotated[list[Tag], Field(max_length=MAX_TAGS)]
# Any name passes here, because other tools' names are mapped later. Agents are shown only ours.
CategoryName = Annotated[Name, Field(json_schema_extra={"enum": list(CATEGORIES)})]
Json = Annotated[dict[str, Any], AfterValidator(jsonvalues.within_limits)]
Pointer = Annotated[str, Field(max_length=2_000)]
Limit = Annotated[int, Field(ge=1, le=100)]
Offset = Annotated[int, Field(ge=0, le=1_000_000_000)]

Mode = Literal["hybrid", "keyword", "semantic"]
Reach = Literal["project", "global"]
SessionStatus = Literal["in_progress", "completed", "abandoned", "paused", "terminated"]
MemoryStatus = Literal["active", "flagged", "archived"]
StepKind = Literal["note", "decision", "dead-end", "prompt", "response", "tool-call"]
Verdict = Literal["used", "irrelevant", "stale", "wrong", "unsafe"]
EventKind = Literal[
    "start", "clear", "compaction", "prompt", "command", "edit", "tool", "response", "stop", "end"
]

_PROJECT = "Folder path, remote URL or name. Default: the current project"


class Request(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)

    def _given(self, *names: str) -> list[str]:
        return [name for name in names if str(getattr(self, name) or "").strip()]

    def _at_most_one(self, *names: str) -> None:
        if len(given := self._given(*names)) > 1:
            raise ValueError(f"Send `{given[0]}` or `{given[1]}`, not both")


class StartSession(Request):
    title: Text = Field(default="", description="The task in one specific line")
    context: Text = Field(default="", description="The task's description or error text")
    project: Place | None = Field(default=None, description=_PROJECT)
    agent: Name | None = None
    session_id: Name | None = Field(default=None, description="Only to resume that session")

    @model_validator(mode="after")
    def _names_a_task(self) -> "StartSession":
        if not self._given("title", "context", "session_id"):
            raise ValueError("Send `title` to start a session, or `session_id` to resume one")
        return self


class NewStep(Request):
    thought: Text = ""
    action: Text = ""
    observation: Text = ""
    kind: StepKind | None = None

    @property
    def is_empty(self) -> bool:
        return not self._given("thought", "action", "observation")


class AddStep(NewStep):
    session_id: Name
    steps: list[NewStep] = Field(default=[], max_length=MAX_BATCH)

    @model_validator(mode="after")
    def _has_content(self) -> "AddStep":
        for field in ("thought", "action", "observation"):
            self._at_most_one("steps", field)
        for index, step in enumerate(self.steps or [self]):
            if step.is_empty:
                which = f"`steps[{index}]`" if self.steps else "The step"
                raise ValueError(f"{which} is empty. Send a `thought`, `action` or `observation`")
        return self


class CompleteSession(Request):
    session_id: Name
    conclusion: Filled = Field(description="What is true now and why, readable on its own")
    status: Literal["completed", "abandoned"] = "completed"
    save_as_memory: bool | None = Field(default=None, description="Default: if reusable")
    category: CategoryName | None = None
    tags: Tags = []
    scope: Reach | None = None
    used_memory_ids: list[Name] = Field(
        default=[], max_length=100, description="Recalled memories that helped"
    )


class Find(Request):
    query: Text = ""
    session_id: Name | None = None
    project: Place | None = None
    all_projects: bool = False
    agent: Name | None = None
    status: SessionStatus | None = None
    limit: Limit | None = None
    offset: Offset = 0


class Summarise(Request):
    session_id: Name
    offset: Offset = 0


class NewMemory(Request):
    summary: Text = Field(default="", description="The fact, readable on its own")
    context: Text = ""
    category: CategoryName | None = None
    tags: Tags = []


class Remember(NewMemory):
    items: list[NewMemory] = Field(default=[], max_length=MAX_BATCH)
    project: Place | None = None
    scope: Reach | None = Field(default=None, description="global: true in every project")
    pinned: bool = Field(default=False, description="Show at every session start")
    session_id: Name | None = None
    agent: Name | None = None

    @model_validator(mode="after")
    def _has_content(self) -> "Remember":
        self._at_most_one("items", "summary")
        self._at_most_one("items", "context")
        for index, item in enumerate(self.items or [self]):
            if not item.summary.strip():
                which = f"`items[{index}].summary`" if self.items else "`summary`"
                raise ValueError(f"{which} is missing or blank. Send the fact as a sentence")
        return self


class Recall(Request):
    query: Text = ""
    queries: list[Filled] = Field(default=[], max_length=10, description="Several topics at once")
    related_to: Name | None = Field(default=None, description="A memory or session id")
    mode: Mode = "hybrid"
    category: CategoryName | None = None
    tags: Tags = []
    agent: Name | None = None
    since: Moment | None = Field(default=None, description="ISO date or time")
    until: Moment | None = None
    project: Place | None = None
    all_projects: bool = False
    limit: Limit = 5
    offset: Offset = 0

    @model_validator(mode="after")
    def _asks_one_way(self) -> "Recall":
        self._at_most_one("query", "related_to")
        self._at_most_one("queries", "related_to")
        if self.since and self.until and moment(self.since) > moment(self.until, day_ends=True):
            raise ValueError("`since` is later than `until`. Swap them")
        return self


class ListMemories(Request):
    status: MemoryStatus = "active"
    category: CategoryName | None = None
    tags: Tags = []
    project: Place | None = None
    all_projects: bool = False
    limit: Limit = 20
    offset: Offset = 0


class Get(Request):
    id: Name
    project: Place | None = None
    offset: Offset = 0
    revision: Annotated[int, Field(ge=1, le=1_000_000_000)] | None = None


class Update(Request):
    id: Name
    summary: Filled | None = None
    context: Text | None = None
    category: CategoryName | None = None
    tags: Tags | None = None
    pinned: bool | None = None
    clear: list[Literal["context", "tags", "category", "pinned"]] = []

    @model_validator(mode="after")
    def _changes_something(self) -> "Update":
        fields = ("summary", "context", "category", "tags", "pinned")
        if not self.clear and all(getattr(self, field) is None for field in fields):
            raise ValueError(f"Nothing to change. Send `clear`, or any of: {', '.join(fields)}")
        if both := self._given(*self.clear):
            raise ValueError(f"`{both[0]}` is both set and in `clear`. Send one of the two")
        return self


class Feedback(Request):
    id: Name
    verdict: Verdict
    reason: Text = ""


class Forget(Request):
    id: Name
    undo: bool = False
    erase: bool = Field(default=False, description="Delete for good. The user must approve")

    @model_validator(mode="after")
    def _goes_one_way(self) -> "Forget":
        self._at_most_one("undo", "erase")
        return self


class SessionState(Request):
    session_id: Name
    state: Json | None = Field(default=None, description="A JSON merge patch: null deletes a key")
    node: Name | None = Field(default=None, description="The stage that the work has reached")
    expected_version: Offset | None = Field(default=None, description="Refuse unless it is current")
    json_schema: Json | None = Field(
        default=None, alias="schema", description="A JSON Schema that the state must keep to"
    )
    path: Pointer | None = Field(default=None, description="A JSON Pointer, to read a part")
    offset: Offset = 0


class SessionControl(Request):
    session_id: Name
    action: Literal["pause", "resume", "terminate"]
    reason: Filled
    reason_code: Name | None = None
    payload: Json | None = Field(default=None, description="What is asked, or what was decided")


class SessionSnapshot(Request):
    session_id: Name | None = Field(default=None, description="To freeze that session")
    snapshot_id: Name | None = Field(default=None, description="To read that snapshot")
    fork: bool = Field(default=False, description="With snapshot_id: start a session from it")
    path: Pointer | None = Field(default=None, description="A JSON Pointer into the state")
    offset: Offset = 0

    @model_validator(mode="after")
    def _names_one(self) -> "SessionSnapshot":
        self._at_most_one("session_id", "snapshot_id")
        if not self.snapshot_id and (self.fork or not self.session_id):
            raise ValueError("Send `session_id` to freeze one, or `snapshot_id` to read or fork")
        return self


class Event(Request):
    """Something that happened in a conversation, as a hook reports it."""

    client: Name
    conversation: Name
    subagent: Name | None = None
    kind: EventKind
    project: Place | None = None
    text: Text = ""  # a prompt, a command's output or a response
    command: Text = ""
    failed: bool | None = None  # None: the client does not say
    files: list[Place] = []  # that were edited
    session_id: Name | None = None  # that one of our session tools returned
    shown: list[Name] = []  # the ids in one of our tools' results
    transcript_bytes: int | None = None  # if the compaction may be a false alarm
    can_push: bool = False
    waits_until: float = math.inf  # when the hook gives up, in seconds since the epoch
    capture: bool = True
    remind: bool = False
    auto_recall_limit: int = 3


class Nothing(Request):
    """For operations that take no arguments."""
