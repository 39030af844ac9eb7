"""Checks each part that memory depends on, and says how to mend what is broken."""

import os
import shlex
import shutil
import sqlite3
import tempfile
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, Literal

import anyio

from reasoning_memory.core.results import Part, Result
from reasoning_memory.errors import ReasoningMemoryError
from reasoning_memory.hooks import faults
from reasoning_memory.install import jsonc, plans
from reasoning_memory.install.clients import CLIENTS, Client, Setup, is_our_hook
from reasoning_memory.install.edits import Entry, Items, Snippet, TomlTable, lookup, without_snippet
from reasoning_memory.settings import APP, IN_MEMORY, PREFIX, Settings
from reasoning_memory.textfiles import read_text

_HANDSHAKE_SECONDS = 30
_RECENT = timedelta(days=7)


class Finding(Part):
    check: str
    state: Literal["ok", "note", "fault"]
    detail: str
    fix: str = ""


class Diagnosis(Result):
    healthy: bool
    findings: list[Finding]


def examine(db: str | None, project: Path) -> Diagnosis:
    try:
        settings = Settings.load(db=db)
    except ReasoningMemoryError as error:
        findings = [_fault("settings", error)]
    else:
        findings = [*_store_and_model(settings), _handshake(settings)]
    clients = [
        finding
        for client in CLIENTS.values()
        for scope in (None, project)
        if scope != Path.home()
        for finding in _client(client, Setup(plans.launcher(), project=scope))
    ]
    none = Finding(
        check="clients", state="note", detail="None is set up.", fix=f"Run `{APP} install`."
    )
    findings += [*(clients or [none]), _hook_log()]
    return Diagnosis(healthy=all(one.state != "fault" for one in findings), findings=findings)


def _fault(check: str, error: ReasoningMemoryError) -> Finding:
    """Our messages end with what to do."""
    detail, _, fix = str(error).rpartition(". ")
    return Finding(check=check, state="fault", detail=f"{detail}." if detail else fix, fix=fix)


def _store_and_model(settings: Settings) -> Iterator[Finding]:
    from reasoning_memory.core.api import ReasoningMemory

    try:
        with ReasoningMemory(settings, background=False) as memory:
            memory.check_store()
            status = memory.status()
            count = sum(status.memories.values())
            yield Finding(check="store", state="ok", detail=f"{status.store}: {count:,} memories")
            if status.model.state == "ready":
                memory.recall(query="does the model run", mode="semantic")
                status = memory.status()
    except ReasoningMemoryError as error:
        yield _fault("store", error)
        return

    model = status.model
    if model.problem:
        yield _fault("model", ReasoningMemoryError(model.problem))
    elif model.state == "not downloaded" or model.pending:
        state = (
            f"has {model.pending:,} texts to embed"
            if model.state == "ready"
            else "is not downloaded"
        )
        fix = f"A running server sees to that. To do it now, run `{APP} reindex`."
        yield Finding(check="model", state="note", detail=f"{model.name} {state}.", fix=fix)
    else:
        yield Finding(check="model", state="ok", detail=f"{model.name}: {model.state}")


def _handshake(settings: Settings) -> Finding:
    """Starts our own program, never a command from a project's files, which anyone may write."""
    from mcp import Client, StdioServerParameters
    from mcp.client.stdio import stdio_client

    command, *arguments = plans.launcher()
    server = StdioServerParameters(
        command=command,
        args=[*arguments, "serve", "--db", settings.db, "--model", "none"],
        env=dict(os.environ),
    )

    async def talk() -> Finding:
        with anyio.fail_after(_HANDSHAKE_SECONDS):
            async with Client(stdio_client(server, errlog=log)) as client:
                tools = (await client.list_tools()).tools
                answered = not (await client.call_tool("recall", {"limit": 1})).is_error
                detail = f"MCP {client.protocol_version}, {len(tools)} tools"
        if answered:
            return Finding(check="handshake", state="ok", detail=detail)
        detail += ", but `recall` failed."
        return Finding(check="handshake", state="fault", detail=detail, fix="Mend the store first.")

    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as log:
        try:
            return anyio.run(talk)
        except Exception:  # the client has many kinds, and the server's last words say more
            log.seek(0)
            said = log.read().strip().rpartition("\n")[2][:300]
    detail, fix = f"The server did not answer. {said}".strip(), f"Run `{APP} serve` to see why."
    return Finding(check="handshake", state="fault", detail=detail, fix=fix)


def _client(client: Client, setup: Setup) -> Iterator[Finding]:
    check = f"{client.title} ({'this project' if setup.project else 'user'})"
    where = f" --project {shlex.quote(str(setup.project))}" if setup.project else ""
    reinstall = f"`{APP} install {client.name}{where}`"
    server: list[str] = []
    hooks: list[list[str]] = []
    missing: list[str] = []
    for file, what, edit in client.changes(setup, client.folder()):
        try:
            text = read_text(file) if file.exists() else ""
            if isinstance(edit, Entry | TomlTable):
                server = _server(edit, text)
            elif isinstance(edit, Items):
                found = _hooks(edit, text)
                hooks += found
                missing += [] if found else [edit.path[-1]]
            elif isinstance(edit, Snippet) and server and without_snippet(text) == text:
                detail = f"{file} lacks the instructions, so the agent may not use its tools."
                yield Finding(check=check, state="note", detail=detail, fix=f"Run {reinstall}.")
        except (OSError, ValueError) as error:
            if what != "instructions":
                detail, fix = f"{file} cannot be read: {error}.", f"Mend it, then run {reinstall}."
                yield Finding(check=check, state="fault", detail=detail, fix=fix)
                return

    if problem := _problem(server, hooks, missing):
        yield Finding(check=check, state="fault", detail=problem, fix=f"Run {reinstall} again.")
    elif server:
        detail = f"server{' and hooks' if hooks else ''}, on {_store_of(server)}"
        yield Finding(check=check, state="ok", detail=detail)
    elif client.is_present and not setup.project:
        detail = "It is here, but not set up."
        yield Finding(check=check, state="note", detail=detail, fix=f"Run {reinstall}.")


def _problem(server: list[str], hooks: Sequence[list[str]], missing: Sequence[str]) -> str | None:
    if hooks and not server:
        return "It has our hooks, but not the server."
    for command in filter(None, (server, *hooks)):
        if not shutil.which(command[0]):
            return f"It runs {command[0]}, which is missing or not executable."
    if hooks and missing:
        return f"These hooks are missing: {', '.join(missing)}."
    if len(stores := {_store_of(command) for command in (server, *hooks)}) > 1:
        return f"The server and the hooks use different stores: {', '.join(sorted(stores))}."
    if server and (store := _store_of(server)) != IN_MEMORY and Path(store).exists():
        try:
            with closing(sqlite3.connect(f"{Path(store).as_uri()}?mode=rw", uri=True)) as opened:
                opened.execute("SELECT version_num FROM alembic_version")
        except (sqlite3.Error, ValueError) as error:
            return f"Its store {store} cannot be read ({error}). `{APP} doctor --db` says more."
    return None


def _server(edit: Entry | TomlTable, text: str) -> list[str]:
    """The command that a client starts, with a store from its environment put as a flag."""
    if isinstance(edit, TomlTable):
        entry = lookup(tomllib.loads(text), (edit.parent, edit.name), dict)
    else:
        entry = lookup(jsonc.loads(text.strip() or "{}"), edit.path, dict)
    if not entry or not (command := entry.get("command")):
        return []
    words = (
        command
        if isinstance(command, list)
        else [command, *lookup({"args": []} | entry, ["args"], list)]
    )
    variables: Any = entry.get("env") or entry.get("environment")
    store = variables.get(f"{PREFIX}DB") if isinstance(variables, dict) else None
    return [*map(str, words), *(["--db", str(store)] if store else [])]


def _hooks(edit: Items, text: str) -> list[list[str]]:
    items = lookup(jsonc.loads(text.strip() or "{}"), edit.path, list) or ()
    groups = (item.get("hooks") or [item] for item in items if isinstance(item, dict))
    return [shlex.split(one["command"]) for group in groups for one in group if is_our_hook(one)]


def _store_of(command: list[str]) -> str:
    return command[command.index("--db") + 1] if "--db" in command[:-1] else "the default store"


def _hook_log() -> Finding:
    if not (recent := faults.since(datetime.now(UTC) - _RECENT)):
        return Finding(check="hooks", state="ok", detail="no faults in the last 7 days")
    causes = list({line.partition(" ")[2]: line for line in recent}.values())[-3:]
    return Finding(
        check="hooks",
        state="note",
        detail="\n".join([f"Faults in the last 7 days: {len(recent)}. The latest:", *causes]),
        fix=f"If they go on, run `{APP} install` again. All of them are in {faults.log_file()}.",
    )
