"""Reads what a client's files hold of us now."""

import shlex
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from reasoning_memory.install import jsonc
from reasoning_memory.install.clients import Client, Setup, is_our_hook
from reasoning_memory.install.edits import Entry, Items, Snippet, TomlTable, lookup, without_snippet
from reasoning_memory.settings import APP, PREFIX, Settings
from reasoning_memory.textfiles import read_text


@dataclass
class Installed:
    server: list[str] = field(default_factory=list)  # its command
    hooks: list[list[str]] = field(default_factory=list)
    missing_hooks: list[str] = field(default_factory=list)
    hooks_off_in: Path | None = None
    lacks_instructions: Path | None = None
    unreadable: str | None = None


def read(client: Client, project: Path | None) -> Installed:
    found = Installed()
    for file, _, edit in client.changes(Setup([APP], project=project), client.folder()):
        try:
            text = read_text(file) if file.exists() else ""
            if isinstance(edit, Snippet):
                found.lacks_instructions = file if without_snippet(text) == text else None
            elif isinstance(edit, TomlTable):
                found.server = _command(lookup(tomllib.loads(text), (edit.parent, edit.name), dict))
            elif isinstance(edit, Entry):
                found.server = _command(lookup(jsonc.loads(text.strip() or "{}"), edit.path, dict))
            elif isinstance(edit, Items):
                document = jsonc.loads(text.strip() or "{}")
                hooks = _hooks(lookup(document, edit.path, list) or ())
                found.hooks += hooks
                found.missing_hooks += [] if hooks else [edit.path[-1]]
                found.hooks_off_in = file if document.get("disableAllHooks") is True else None
        except (OSError, ValueError) as error:
            if not isinstance(edit, Snippet):
                found.unreadable = f"{file} cannot be read: {error}."
    return found


def settings(client: Client, project: Path | None, flags: Mapping[str, object]) -> Settings:
    """What is set up already outranks the defaults, so that installing again hides no memories."""
    found = read(client, project)
    hook = found.hooks[0] if found.hooks else []
    kept = {
        "db": option(found.server, "--db"),
        "model": option(found.server, "--model"),
        "capture": False if "--no-capture" in hook else None,
        "remind": True if "--remind" in hook else None,
    }
    return Settings.load(
        **kept | {name: value for name, value in flags.items() if value is not None}
    )


def option(command: Sequence[str], name: str) -> str | None:
    return command[command.index(name) + 1] if name in command[:-1] else None


def _command(entry: dict[str, Any] | None) -> list[str]:
    """With the store and model from its environment put as flags."""
    if not entry or not (command := entry.get("command")):
        return []
    words = (
        command if isinstance(command, list) else [command, *(lookup(entry, ["args"], list) or ())]
    )
    variables = lookup(entry, ["env"], dict) or lookup(entry, ["environment"], dict) or {}
    for name in ("db", "model"):
        if value := variables.get(PREFIX + name.upper()):
            words = [*words, f"--{name}", value]
    return list(map(str, words))


def _hooks(items: Sequence[Any]) -> list[list[str]]:
    groups = (lookup(item, ["hooks"], list) or [item] for item in items if isinstance(item, dict))
    return [shlex.split(one["command"]) for group in groups for one in group if is_our_hook(one)]
