"""Works out every file's new text before one is written, so that a refusal changes nothing."""

import difflib
import re
import sys
import sysconfig
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from tomlkit.exceptions import TOMLKitError

from reasoning_memory.errors import InvalidInput
from reasoning_memory.install.clients import CLIENTS, Change, Client, Setup
from reasoning_memory.install.edits import Default, Items
from reasoning_memory.install.files import ConfigFile, Receipt, new_backup_folder
from reasoning_memory.settings import APP

_SPELLINGS = {"claudecode": "claude", "codexcli": "codex", "geminicli": "gemini", "code": "vscode"}
_OTHER_NOTES = ("AGENTS.md", "AGENTS.override.md", "CLAUDE.md", "GEMINI.md")


@dataclass
class Plan:
    files: dict[Path, ConfigFile] = field(default_factory=dict)
    parts: dict[str, dict[Path, list[str]]] = field(default_factory=dict)  # by client, then file
    retired: list[tuple[ConfigFile, Receipt]] = field(default_factory=list)

    @property
    def changed(self) -> list[ConfigFile]:
        return [file for file in self.files.values() if file.change]

    def file(self, path: Path) -> ConfigFile:
        opened = ConfigFile(path)
        return self.files.setdefault(opened.path, opened)

    def note(self, client: Client, file: ConfigFile, what: str) -> None:
        parts = self.parts.setdefault(client.name, {}).setdefault(file.path, [])
        if what not in parts:
            parts.append(what)

    def diff(self) -> Iterator[str]:
        """Without the lines around a change, which may hold the user's keys."""
        for file in self.changed:
            old, new = ((text or "").splitlines() for text in (file.original, file.text))
            name = str(file.path)
            yield from difflib.unified_diff(old, new, name, name, n=0, lineterm="")

    def carry_out(self) -> Path | None:
        """Returns the folder of backups, if any file needed one."""
        for file in self.changed:
            file.check_writable()
        backups = new_backup_folder()
        try:
            for file in self.files.values():
                file.save(backups)
            for file, receipt in self.retired[::-1]:
                file.drop_receipt(receipt)
        except OSError as error:
            raise InvalidInput(
                f"A file could not be written: {error}. Mend that and try again."
            ) from None
        return backups if backups.exists() else None


def launcher() -> list[str]:
    """This very installation, by absolute path: a client's PATH is not the user's."""
    script = Path(sysconfig.get_path("scripts"), APP + (".exe" if sys.platform == "win32" else ""))
    # -P keeps a folder of the user's project from being imported in our place.
    return [str(script)] if script.is_file() else [sys.executable, "-P", "-m", "reasoning_memory"]


def named(names: Sequence[str]) -> list[Client]:
    known = {name.replace("-", ""): name for name in CLIENTS} | _SPELLINGS
    found = {}
    for name in names:
        if not (key := known.get(re.sub(r"[\W_]", "", name.lower()))):
            raise InvalidInput(f"There is no client {name!r}. Name any of: {', '.join(CLIENTS)}.")
        found[key] = CLIENTS[key]
    return list(found.values())


def to_install(setups: Mapping[Client, Setup]) -> Plan:
    plan = Plan()
    for client, setup in setups.items():
        everything = list(_everything(client, setup))
        for path, what, edit in client.changes(setup, client.folder()):
            file = plan.file(path)
            with _understanding(file):
                # The user has edited it since.
                if file.receipt and not file.is_as_installed and file.text == file.original:
                    file.receipt.clean = _taken_out(plan, file, everything)
                text = edit.add(file.text or "")
            is_empty = isinstance(edit, Items) and not edit.items
            if text != (file.text or "") or not is_empty:
                file.receipt = file.receipt or Receipt(file.original)
                if client.name not in file.receipt.clients:
                    file.receipt.clients.append(client.name)
                file.text = text
            if not is_empty:
                plan.note(client, file, what)
    return plan


def to_uninstall(clients: Sequence[Client], setup: Setup) -> Plan:
    plan = Plan()
    for client in clients:
        changes = list(_everything(client, setup))
        for path, what, edit in changes:
            file = plan.file(path)
            receipt, before = file.receipt, file.text
            if receipt and set(receipt.clients) - {client.name}:  # another one reads it too
                receipt.clients = [name for name in receipt.clients if name != client.name]
                continue
            if receipt and file.is_as_installed:
                file.text = receipt.clean
            elif receipt or (
                file.text == file.original and re.search("reasoning.memory", file.text or "")
            ):
                with _understanding(file):
                    file.text = _taken_out(plan, file, changes)
            if receipt:
                file.receipt = None
                plan.retired.append((file, receipt))
            was_there = (
                isinstance(edit, Items)
                and file.text != file.original
                and edit.is_in(file.original or "")
            )
            if file.text != before or was_there:
                plan.note(client, file, what)
    return plan


def _everything(client: Client, setup: Setup) -> Iterator[Change]:
    """Whatever an install with any options may have added, also to the notes it chose back then."""
    for change in client.changes(replace(setup, hook_options=(), approves=True), client.folder()):
        yield change
        for name in _OTHER_NOTES if change.what == "instructions" else ():
            other = change.file.with_name(name)
            if (receipt := ConfigFile(other).receipt) and client.name in receipt.clients:
                yield change._replace(file=other)


def _taken_out(plan: Plan, file: ConfigFile, changes: Sequence[Change]) -> str | None:
    """A file's text without our parts. None if we made it, and nothing else is in it."""
    clean = file.receipt.clean if file.receipt else None
    if (text := file.text) is None:
        return None
    edits = [change.edit for change in changes if plan.file(change.file) is file]
    for edit in sorted(edits, key=lambda edit: isinstance(edit, Default)):
        text = edit.remove(text, clean or "")
    return None if clean is None and text != file.text and text.strip() in ("", "{}") else text


@contextmanager
def _understanding(file: ConfigFile) -> Iterator[None]:
    try:
        yield
    except (ValueError, TOMLKitError) as error:
        raise file.refusal(error) from None
