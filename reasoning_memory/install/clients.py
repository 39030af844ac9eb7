"""Where each client keeps its settings, and what we put there."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import platformdirs

from reasoning_memory import guidance
from reasoning_memory.errors import InvalidInput
from reasoning_memory.hooks.clients import ADAPTERS, claude, gemini
from reasoning_memory.install import jsonc
from reasoning_memory.install.edits import (
    Default,
    Edit,
    Entry,
    Items,
    Snippet,
    TomlTable,
    lookup,
    without_snippet,
)
from reasoning_memory.recall.embedding import models
from reasoning_memory.settings import APP, IN_MEMORY, Settings
from reasoning_memory.textfiles import read_text

_HOOK_SECONDS = 10  # the client's own limit; a hook ends itself well before
_OUR_HOOK = re.compile(r"reasoning[-_]memory(?:\.exe)?['\"]? hook (?:claude|codex|gemini|cursor)\b")


@dataclass(frozen=True)
class Setup:
    """What to install."""

    launcher: Sequence[str]
    options: Sequence[str] = ()  # for the server and the hooks alike
    project: Path | None = None  # None: for the user
    hook_options: Sequence[str] | None = ()  # None: no hooks
    approvable: Sequence[str] = ()  # the tools that destroy nothing
    approves: bool | None = None  # None: leave that as it is

    def running_with(self, settings: Settings, hooks: bool) -> "Setup":
        """Clients pass on little of the environment, so these go on the command line."""
        if settings.db == IN_MEMORY:
            raise InvalidInput("The server and the hooks cannot share :memory:. Give --db a file.")
        options = ["--db", settings.db]
        if settings.model != Settings.model:
            source = models.source(settings.model)
            is_folder = source and isinstance(source.origin, Path)
            options += ["--model", str(source.origin) if source and is_folder else settings.model]
        switches = {"--no-capture": not settings.capture, "--remind": settings.remind}
        for_hooks = [switch for switch, is_on in switches.items() if is_on]
        return replace(self, options=options, hook_options=for_hooks if hooks else None)

    def server(self, *more: str) -> dict[str, Any]:
        command, *arguments = self.launcher
        return {"command": command, "args": [*arguments, "serve", *self.options, *more]}

    def hook(self, client: str) -> str:
        local = ["--local"] if self.project else []
        words = [*self.launcher, "hook", client, *local, *self.options, *(self.hook_options or ())]
        if sys.platform == "win32":  # forward slashes suit cmd, PowerShell and Git Bash alike
            return subprocess.list2cmdline([word.replace("\\", "/") for word in words])
        return shlex.join(words)


class Change(NamedTuple):
    file: Path
    what: str  # server, hooks, instructions or approvals
    edit: Edit


@dataclass(frozen=True)
class Client:
    name: str
    title: str
    folder: Callable[[], Path]  # of the user's settings
    program: str | None
    changes: Callable[[Setup, Path], Iterator[Change]]
    advice: str = ""

    @property
    def is_present(self) -> bool:
        return self.folder().is_dir() or bool(self.program and shutil.which(self.program))


def is_our_hook(handler: Any) -> bool:
    return isinstance(handler, dict) and bool(_OUR_HOOK.search(str(handler.get("command"))))


def _claude(setup: Setup, home: Path) -> Iterator[Change]:
    if root := setup.project:
        servers, settings = root / ".mcp.json", root / ADAPTERS["claude"].project_hooks
        nested = root / ".claude/CLAUDE.md"
        notes = root / "CLAUDE.md"
        if nested.exists() and not notes.exists():
            notes = nested
        # Claude Code reads AGENTS.md only while there is no CLAUDE.md.
        hides_agents = _has_own_words(root / "AGENTS.md") and not _has_own_words(notes)
    else:
        servers = (home if os.environ.get("CLAUDE_CONFIG_DIR") else Path.home()) / ".claude.json"
        settings, notes, hides_agents = home / "settings.json", home / "CLAUDE.md", False
    yield Change(servers, "server", Entry(("mcpServers", APP), setup.server()))
    shells = "|".join(claude.SHELLS)
    events = {
        **dict.fromkeys(("SessionStart", "SubagentStart", "UserPromptSubmit")),
        "PostToolUse": f"^({shells}|{'|'.join(claude.EDITORS)}|mcp__{APP}__.*)$",
        "PostToolUseFailure": shells,
        **dict.fromkeys(("Stop", "SessionEnd")),
    }
    yield from _grouped_hooks(setup, settings, setup.hook("claude"), events)
    yield from _approvals(setup, settings, ("permissions", "allow"), f"mcp__{APP}__")
    yield _snippet(notes, opening="@AGENTS.md\n\n" if hides_agents else "")


def _claude_desktop(setup: Setup, home: Path) -> Iterator[Change]:
    if not setup.project:
        entry = Entry(("mcpServers", APP), setup.server())
        yield Change(home / "claude_desktop_config.json", "server", entry)


def _codex(setup: Setup, home: Path) -> Iterator[Change]:
    folder = setup.project / ".codex" if setup.project else home
    table = TomlTable("mcp_servers", APP, setup.server() | {"startup_timeout_sec": 30})
    yield Change(folder / "config.toml", "server", table)
    events = {
        **dict.fromkeys(("SessionStart", "SubagentStart", "UserPromptSubmit")),
        "PostToolUse": "^(Bash|apply_patch|mcp__reasoning[-_]memory__.*)$",
        "Stop": None,
    }
    yield from _grouped_hooks(setup, folder / "hooks.json", setup.hook("codex"), events)
    override = (setup.project or home) / "AGENTS.override.md"
    yield _snippet(override if _has_own_words(override) else override.with_name("AGENTS.md"))


def _cursor(setup: Setup, home: Path) -> Iterator[Change]:
    folder = setup.project / ".cursor" if setup.project else home
    server = {"type": "stdio"} | setup.server("--project", "${workspaceFolder}")
    yield Change(folder / "mcp.json", "server", Entry(("mcpServers", APP), server))
    handlers = []
    if setup.hook_options is not None:
        handlers = [{"command": setup.hook("cursor"), "timeout": _HOOK_SECONDS}]
        yield Change(folder / "hooks.json", "hooks", Default("version", 1))
    for event in (
        *("sessionStart", "beforeSubmitPrompt", "postToolUse", "postToolUseFailure"),
        *("afterAgentResponse", "preCompact", "stop", "sessionEnd"),
    ):
        yield Change(folder / "hooks.json", "hooks", Items(("hooks", event), handlers, is_our_hook))
    if setup.project:
        yield _snippet(setup.project / "AGENTS.md")


def _gemini(setup: Setup, home: Path) -> Iterator[Change]:
    settings = (setup.project / ".gemini" if setup.project else home) / "settings.json"
    yield Change(settings, "server", Entry(("mcpServers", APP), setup.server()))
    events = {
        **dict.fromkeys(("SessionStart", "BeforeAgent")),
        "AfterTool": f"^({gemini.SHELL}|{'|'.join(gemini.EDITORS)}|mcp_{APP}_.*)$",
        **dict.fromkeys(("PreCompress", "AfterAgent", "SessionEnd")),
    }
    # Gemini CLI takes "command not found" for a veto, should we ever be deleted without uninstall.
    command = setup.hook("gemini") + ("" if sys.platform == "win32" else " || true")
    yield from _grouped_hooks(setup, settings, command, events, _HOOK_SECONDS * 1_000)
    yield from _approvals(setup, settings, ("tools", "allowed"), f"mcp_{APP}_")
    names = _setting(settings, "context", "fileName") or "GEMINI.md"
    name = names[0] if isinstance(names, list) else names
    yield _snippet((setup.project or home) / Path(str(name)).name)


def _vscode(setup: Setup, home: Path) -> Iterator[Change]:
    file = (setup.project / ".vscode" if setup.project else home) / "mcp.json"
    yield Change(file, "server", Entry(("servers", APP), {"type": "stdio"} | setup.server()))
    if setup.project:
        yield _snippet(setup.project / ".github/copilot-instructions.md")
    else:
        notes = Path.home() / f".copilot/instructions/{APP}.instructions.md"
        yield _snippet(notes, front_matter='---\napplyTo: "**"\n---\n')


def _kiro(setup: Setup, home: Path) -> Iterator[Change]:
    folder = setup.project / ".kiro" if setup.project else home
    file = folder / "settings/mcp.json"
    yield Change(file, "server", Entry(("mcpServers", APP), setup.server()))
    yield from _approvals(setup, file, ("mcpServers", APP, "autoApprove"), "")
    yield _snippet(folder / f"steering/{APP}.md")


def _opencode(setup: Setup, home: Path) -> Iterator[Change]:
    folder = setup.project or home
    file = folder / "opencode.jsonc"
    file = file if file.exists() else folder / "opencode.json"
    servers = _setting(file, "mcp", "servers")
    is_version_2 = isinstance(servers, dict) and "type" not in servers  # which reads both forms
    server = setup.server()
    entry = {"type": "local", "command": [server["command"], *server["args"]]}
    path = ("mcp", "servers", APP) if is_version_2 else ("mcp", APP)
    yield Change(file, "server", Entry(path, entry))
    # OpenCode falls back on Claude Code's file, but only while it has no AGENTS.md.
    fallback = (setup.project or Path.home() / ".claude") / "CLAUDE.md"
    uses_fallback = _has_own_words(fallback) and not (folder / "AGENTS.md").exists()
    yield _snippet(fallback if uses_fallback else folder / "AGENTS.md")


def _grouped_hooks(
    setup: Setup,
    file: Path,
    command: str,
    matchers: Mapping[str, str | None],
    timeout: int = _HOOK_SECONDS,
) -> Iterator[Change]:
    for event, matcher in matchers.items():
        handlers = {"hooks": [{"type": "command", "command": command, "timeout": timeout}]}
        group = {"matcher": matcher, **handlers} if matcher else handlers
        groups = [] if setup.hook_options is None else [group]
        yield Change(file, "hooks", Items(("hooks", event), groups, is_our_hook))


def _approvals(setup: Setup, file: Path, path: tuple[str, ...], prefix: str) -> Iterator[Change]:
    rules = [prefix + tool for tool in setup.approvable]
    if setup.approves is not None:
        wanted = rules if setup.approves else []
        yield Change(file, "approvals", Items(path, wanted, rules.__contains__))


def _snippet(file: Path, opening: str = "", front_matter: str = "") -> Change:
    marker, _, rest = guidance.read("agents-snippet").partition("\n")
    return Change(file, "instructions", Snippet(f"{marker}\n{opening}{rest}", front_matter))


def _has_own_words(file: Path) -> bool:
    try:
        return bool(without_snippet(read_text(file)).strip())
    except (OSError, ValueError):
        return file.exists()


def _setting(file: Path, *path: str) -> Any:
    """A file that cannot be read is reported when it is edited."""
    with suppress(OSError, ValueError):
        return lookup(jsonc.loads(read_text(file)), path, object)
    return None


def _in_home(name: str, variable: str = "") -> Callable[[], Path]:
    return lambda: Path(os.environ.get(variable) or Path.home() / name)


def _of_app(name: str) -> Callable[[], Path]:
    return lambda: platformdirs.user_config_path(roaming=True) / name


_CLIENTS = (
    Client("claude", "Claude Code", _in_home(".claude", "CLAUDE_CONFIG_DIR"), "claude", _claude),
    Client(
        "claude-desktop",
        "Claude Desktop",
        _of_app("Claude"),
        None,
        _claude_desktop,
        "It has settings for the user only, and no file of instructions: paste the output of "
        f"`{APP} instructions` into a project's instructions.",
    ),
    Client(
        "codex",
        "Codex",
        _in_home(".codex", "CODEX_HOME"),
        "codex",
        _codex,
        "Codex skips new hooks until you trust them in /hooks.",
    ),
    Client(
        "cursor",
        "Cursor",
        _in_home(".cursor"),
        "cursor",
        _cursor,
        f"User rules have no file: paste the output of `{APP} instructions` into Cursor's "
        "settings, or install with --project.",
    ),
    Client("gemini", "Gemini CLI", _in_home(".gemini"), "gemini", _gemini),
    Client("vscode", "VS Code", _of_app("Code/User"), "code", _vscode),
    Client("kiro", "Kiro", _in_home(".kiro"), "kiro", _kiro),
    Client(
        "opencode",
        "OpenCode",
        lambda: _in_home(".config", "XDG_CONFIG_HOME")() / "opencode",
        "opencode",
        _opencode,
    ),
)
CLIENTS = {client.name: client for client in _CLIENTS}
