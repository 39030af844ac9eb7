"""What the adapters share: reading a client's JSON without trusting its shape."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

Payload = dict[str, Any]
Fields = dict[str, Any]  # of the core's Event

# The core scrubs a text and then shortens it much further, so this cut leaves no half of a secret.
_EACH_END = 20_000
_ESCAPES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\x00\ud800-\udfff]")
_IDS = re.compile(r"\b(?:mem|sess)_[0-9a-z]{12}\b")
_SESSION_TOOLS = re.compile(r"reasoning_(?:start_session|add_step|complete_session)$")
_DEEPEST = 6


@dataclass(frozen=True)
class Adapter:
    command: str  # as in `hook claude`
    name: str  # the agent of its ledgers
    read: Callable[[Payload], Fields | None]  # None: an event that we have no use for
    context: Callable[[Payload, str], Payload]
    one_more_turn: Callable[[str], Payload]
    project_hooks: str  # where a project's own settings are
    project_servers: str
    folder_variable: str = ""


def text(value: object) -> str:
    """A text, or all the texts inside a list or object."""
    whole = "\n".join(_strings(value))
    if len(whole) > 2 * _EACH_END:
        whole = f"{whole[:_EACH_END]}\n{whole[-_EACH_END:]}"
    return _ESCAPES.sub("", whole)


def mapping(value: object) -> Payload:
    """An object, which may have come as JSON text."""
    if isinstance(value, str) and value.lstrip().startswith("{"):
        try:
            value = json.loads(value, strict=False)
        except (ValueError, RecursionError):
            return {}
    return value if isinstance(value, dict) else {}


def identity(payload: Payload) -> Fields:
    key = payload.get("conversation_id") or payload.get("session_id")
    return {
        "conversation": text(key)[:200],
        "subagent": text(payload.get("agent_id"))[:200] or None,
    }


def command(payload: Payload, output: object, failed: bool | None) -> Fields:
    line = mapping(payload.get("tool_input")).get("command")
    line = " ".join(map(text, line)) if isinstance(line, list) else line
    return {"kind": "command", "command": text(line), "text": text(output), "failed": failed}


def exit_code(output: str, label: str) -> int | None:
    """The code in a line such as `Exit Code: 1`."""
    found = re.search(rf"^(?:{label}):? (-?\d{{1,9}})\s*$", output, re.MULTILINE | re.IGNORECASE)
    return int(found[1]) if found else None


def edit(*files: object) -> Fields:
    return {"kind": "edit", "files": [text(file)[:4_096] for file in files[:20] if text(file)]}


def tool(name: str, result: object) -> Fields:
    """Any other tool. If it is one of ours, the ids in its result matter."""
    fields: Fields = {"kind": "tool"}
    if name.lower().startswith("mcp") or _SESSION_TOOLS.search(name):
        fields["shown"] = list(dict.fromkeys(_IDS.findall(text(result))))[:200]
    if _SESSION_TOOLS.search(name):
        fields["session_id"] = _session_id(result)
    return fields


def hook_specific_output(payload: Payload, context: str) -> Payload:
    """The way that Claude Code, Codex and Gemini CLI all take context."""
    event = payload["hook_event_name"]
    return {"hookSpecificOutput": {"hookEventName": event, "additionalContext": context}}


def _strings(value: object, depth: int = 0) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list) and depth < _DEEPEST:
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item, depth + 1)


def _session_id(result: object) -> str | None:
    """The outermost one, however a client wraps a result. Deeper ones are other sessions'."""
    level = [result]
    for _ in range(_DEEPEST):
        deeper: list[object] = []
        for value in level:
            if isinstance(value, str) and (start := re.search(r'(?:\[\s*)?\{\s*"', value)):
                try:
                    value = json.JSONDecoder(strict=False).raw_decode(value, start.start())[0]
                except (ValueError, RecursionError):
                    continue
            if isinstance(value, dict) and _IDS.fullmatch(str(value.get("session_id"))):
                return str(value["session_id"])
            if isinstance(value, dict | list):
                deeper += value.values() if isinstance(value, dict) else value
        level = deeper
    return None
