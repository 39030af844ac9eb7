"""Codex CLI. Its events are Claude Code's, but a failed command is reported like any other."""

import re

from reasoning_memory.hooks import payloads
from reasoning_memory.hooks.clients import claude
from reasoning_memory.hooks.payloads import Adapter, Fields, Payload, mapping, text

_PATCHED = re.compile(r"^\*\*\* (?:Update|Add|Delete) File: (.+)$", re.MULTILINE)


def read(payload: Payload) -> Fields | None:
    match payload.get("hook_event_name"), payload.get("tool_name"):
        case "PostToolUse", "Bash":
            fields = _command(payload)
        case "PostToolUse", "apply_patch":
            fields = payloads.edit(*_PATCHED.findall(text(payload.get("tool_input"))))
        case _:
            return claude.read(payload)
    return {"can_push": True} | fields | payloads.identity(payload)


def _command(payload: Payload) -> Fields:
    response = payload.get("tool_response")
    result = mapping(response)
    code = (mapping(result.get("metadata")) | result).get("exit_code", result.get("exitCode"))
    output = text(response if code is None else result)
    if code is None:
        code = payloads.exit_code(output, "Process exited with code|Exit code")
    return payloads.command(payload, output, failed=None if code is None else code != 0)


ADAPTER = Adapter(
    "codex",
    "codex",
    read,
    payloads.hook_specific_output,
    claude.one_more_turn,
    project_hooks=".codex/hooks.json",
    project_servers=".codex/config.toml",
)
