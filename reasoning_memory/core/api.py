"""The one object that the tools, the command line and Python programs all call."""

import atexit
import copy
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, Concatenate, ParamSpec, Self, TypeVar, cast

from reasoning_memory.core import (
    activity,
    insights,
    memories,
    reads,
    searches,
    sessions,
    snapshots,
    upkeep,
    workflow,
)
from reasoning_memory.core.call import Approval, Call, Grant
from reasoning_memory.core.contract import budget, requests, toolset_requests
from reasoning_memory.core.contract.fields import Request
from reasoning_memory.core.contract.jsonvalues import without_nul
from reasoning_memory.core.contract.results import Reindexed, Result, Unbounded
from reasoning_memory.core.contract.validation import validate
from reasoning_memory.core.conversation import conversations
from reasoning_memory.core.curation import briefs, comparison, corrections, project_upkeep, review
from reasoning_memory.core.privacy import erasure, redaction
from reasoning_memory.core.privacy.secrets import MARK, scrub, scrub_value
from reasoning_memory.core.sharing import mirror, team, tokens
from reasoning_memory.errors import StoreError
from reasoning_memory.recall.embedding import models
from reasoning_memory.recall.embedding.embedder import Embedder
from reasoning_memory.recall.search import Searcher
from reasoning_memory.settings import Settings
from reasoning_memory.store import local_tables, purging
from reasoning_memory.store.database import open_store

P = ParamSpec("P")
R = TypeVar("R", bound=Request)
T = TypeVar("T", bound=Result)


def _operation(
    request: Callable[P, R], run: Callable[[Call, R], T]
) -> Callable[Concatenate["ReasoningMemory", P], T]:
    """A method whose keyword arguments are the fields of a request model."""

    def method(self: "ReasoningMemory", /, *_: P.args, **arguments: P.kwargs) -> T:
        if _:
            raise TypeError("Pass arguments by name, as in remember(summary=...).")
        return self._run(cast(type[R], request), run, arguments)

    return method


class ReasoningMemory:
    """A store of memories and sessions. Threads may share one.

    Each method takes the arguments of the tool that it serves, by name, and returns a typed result.
    With `background`, a thread fetches the model and embeds new writes. Without, nothing is
    downloaded until `reindex`, and each search embeds what it needs. With `is_person`, no subject
    is hidden and no write is held for review.
    """

    def __init__(
        self,
        settings: Settings | None = None,
        *,
        agent: str = "python",
        background: bool = True,
        is_person: bool = False,
        clock: Callable[[], datetime] = lambda: datetime.now(UTC),
    ) -> None:
        self.settings = settings or Settings.load()
        self.agent = agent
        self.grant: Grant | None = None
        self._approval: Approval | None = None
        self._is_person = is_person
        self._recalled: dict[str, datetime] = {}
        self._clock = clock
        source = models.source(self.settings.model)
        self._db = open_store(self.settings.db)
        embedder = None
        if source:
            embedder = Embedder(self._db, source, self.settings.model_dir, background=background)
        self._searcher = Searcher(self._db, embedder)
        mirror.watch(self._db)
        purging.finish(self._db)
        atexit.register(self.close)  # a thread that is inside the model must not see Python end

    start_session = _operation(requests.StartSession, sessions.start)
    add_step = _operation(requests.AddStep, sessions.add_step)
    complete_session = _operation(requests.CompleteSession, sessions.complete)
    find = _operation(requests.Find, searches.find)
    session_summary = _operation(requests.Summarise, reads.summarise)
    remember = _operation(requests.Remember, memories.remember)
    recall = _operation(requests.Recall, searches.recall)
    explain = _operation(requests.Recall, searches.explain)
    list_memories = _operation(requests.ListMemories, searches.list_memories)
    get = _operation(requests.Get, reads.get)
    update = _operation(requests.Update, corrections.update)
    replace = _operation(toolset_requests.Replace, corrections.replace)
    feedback = _operation(requests.Feedback, corrections.feedback)
    forget = _operation(requests.Forget, erasure.forget)
    session_state = _operation(toolset_requests.SessionState, workflow.state)
    session_control = _operation(toolset_requests.SessionControl, workflow.control)
    session_snapshot = _operation(toolset_requests.SessionSnapshot, snapshots.snapshot)
    compare = _operation(toolset_requests.Compare, comparison.compare)
    link = _operation(toolset_requests.LinkMemories, corrections.link)
    review = _operation(toolset_requests.Review, review.review)
    redact = _operation(toolset_requests.Redact, redaction.redact)
    project_brief = _operation(toolset_requests.ProjectBrief, briefs.brief)
    list_projects = _operation(requests.Nothing, project_upkeep.listing)
    rename_project = _operation(toolset_requests.RenameProject, project_upkeep.rename)
    merge_projects = _operation(toolset_requests.MergeProjects, project_upkeep.merge)
    browse = _operation(insights.Browse, insights.browse)
    preview = _operation(requests.StartSession, insights.preview)
    inspect = _operation(requests.Get, insights.inspect)
    overview = _operation(requests.Status, activity.overview)
    create_token = _operation(tokens.NewToken, tokens.create)
    list_tokens = _operation(requests.Nothing, tokens.listing)
    revoke_token = _operation(tokens.NamedToken, tokens.revoke)
    share = _operation(toolset_requests.Share, team.share)
    set_team = _operation(toolset_requests.SetTeam, team.switch)
    observe = _operation(requests.Event, conversations.observe)
    status = _operation(requests.Nothing, upkeep.status)

    def as_agent(self, agent: str) -> Self:
        """The same open store, with another name on what is written."""
        view = copy.copy(self)
        view.agent = agent
        return view

    def with_token(self, secret: str) -> Self | None:
        """The same open store, within an HTTP token's limits. None unless the token is valid."""
        view = copy.copy(self)
        view.grant = tokens.grant(self._db, secret)
        return view if view.grant else None

    def approved_by(self, person: str, question: str | None = None) -> Self:
        """The same open store, for a call that a person has agreed to.

        With the `question` of an ApprovalNeeded, it approves only that, as it stood then.
        """
        view = copy.copy(self)
        view._approval = Approval(scrub(person)[0][:200], question)
        return view

    def reindex(
        self, *, rebuild: bool = False, progress: Callable[[int, int], None] | None = None
    ) -> Reindexed:
        """Fetch the model if need be, and embed whatever is pending.

        `rebuild` first makes the keyword index again. `progress` is told how many texts are done
        and how many are left.
        """
        return upkeep.reindex(self.new_call(), rebuild, progress)

    def check_store(self) -> None:
        """Raise StoreError unless the store is whole and can be written."""
        self._db.check()

    def warm_up(self) -> None:
        """Start loading the model now, not at the first search."""
        if self._searcher.embedder:
            self._searcher.embedder.wake()

    def record_call(self, tool: str, milliseconds: float, error: str | None) -> None:
        """Note a call in the local telemetry table, if that is switched on."""
        if self.settings.telemetry:
            row = local_tables.Call(
                tool=tool, milliseconds=milliseconds, error=error, created_at=self._clock()
            )
            with suppress(StoreError), self._db.write() as tx:
                tx.add(row)

    def close(self) -> None:
        atexit.unregister(self.close)
        if self._searcher.embedder:
            self._searcher.embedder.close()
        self._db.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def new_call(self) -> Call:
        """What an operation works with. For this package's own use."""
        agent = scrub(self.agent)[0][:200]
        return Call(
            self.settings,
            self._db,
            self._searcher,
            self._clock(),
            agent,
            self._approval,
            self._is_person,
            self._recalled,
            self.grant,
        )

    def _run(self, model: type[R], run: Callable[[Call, R], T], arguments: dict[str, Any]) -> T:
        call = self.new_call()
        arguments = {name: value for name, value in arguments.items() if value is not None}
        session_id = model.model_fields.get("session_id")
        is_missing = session_id and session_id.is_required() and "session_id" not in arguments
        if is_missing and arguments.keys() <= model.model_fields.keys():  # not merely misspelt
            raise sessions.missing_id(call)
        request = validate(model, arguments)
        if model is not toolset_requests.Redact:  # whose texts are only looked for
            _scrub(call, request)
        call.everywhere = getattr(request, "all_projects", False)
        call.subject = getattr(request, "subject", None)
        if self._db.may_owe_a_purge:
            purging.finish(self._db)
        team.catch_up(call, request)
        result = run(call, request)
        mirror.catch_up(call)
        if self._searcher.has_news:
            self._searcher.has_news = False
            self.warm_up()
        result.warnings = call.warnings
        if not isinstance(result, Unbounded):
            budget.fit(result)
        return result


def _scrub(call: Call, request: Request) -> None:
    """Remove secrets from every text of a request. All input passes here before any rule does."""

    for name, value in list(request):
        kinds: list[str] = []
        if isinstance(value, list) and value and isinstance(value[0], Request):
            for item in value:
                _scrub(call, item)
        elif value:
            value = scrub_value(value, kinds)
            if call.db.is_postgres and (storable := without_nul(value)) != value:
                call.warn(f"A NUL character in `{name}` was replaced: PostgreSQL cannot store it.")
                value = storable
            setattr(request, name, value)
        call.warn(*(f"A secret ({kind}) in `{name}` was replaced by {MARK}." for kind in kinds))
