"""Cursor. It takes context only at the start and after a tool, so other pushes wait for that."""

from reasoning_memory.hooks import payloads
from reasoning_memory.hooks.clients import claude
from reasoning_memory.hooks.payloads import Adapter, Fields, Payload, mapping, text

_SHELLS = ("Shell", *claude.SHELLS)
_EDITORS = ("StrReplace", *claude.EDITORS)


def read(payload: Payload) -> Fields | None:
    """Under Claude Code's settings, events and their fields may have Claude Code's names."""
    tool = text(payload.get("tool_name"))
    output = payload.get("tool_output", payload.get("tool_response"))
    is_cut_short = payload.get("is_interrupt") or payload.get("failure_type") == "permission_denied"
    fields: Fields
    match text(payload.get("hook_event_name")).lower():
        case "sessionstart":
            kind = "compaction" if payload.get("source") == "compact" else "start"
            fields = {"kind": kind, "can_push": True}
        case "beforesubmitprompt" | "userpromptsubmit":
            fields = {"kind": "prompt", "text": text(payload.get("prompt"))}
        case "posttooluse":
            fields = _after_tool(payload, tool, output) | {"can_push": True}
        case "posttoolusefailure" if tool in _SHELLS and not is_cut_short:
            error = payload.get("error_message", payload.get("error"))
            fields = payloads.command(payload, error, failed=True)
        case "afterfileedit":
            fields = payloads.edit(payload.get("file_path"))
        case "afteragentresponse":
            fields = {"kind": "response", "text": text(payload.get("text"))}
        case "precompact":
            fields = {"kind": "compaction"}
        case "stop":
            was_finished = payload.get("status", "completed") == "completed"
            fields = {
                "kind": "stop",
                "text": text(payload.get("last_assistant_message")),
                "may_remind": was_finished and not payload.get("loop_count"),
            }
        case "sessionend":
            fields = {"kind": "end"}
        case _:
            return None
    return fields | payloads.identity(payload)


def _after_tool(payload: Payload, tool: str, output: object) -> Fields:
    if tool in _SHELLS:
        result = mapping(output)
        failed = bool(result.get("exitCode") or result.get("exit_code"))
        return payloads.command(payload, result if failed else "", failed)
    if tool in _EDITORS:
        given = mapping(payload.get("tool_input"))
        return payloads.edit(given.get("file_path") or given.get("path"))
    return payloads.tool(tool, output)


ADAPTER = Adapter(
    "cursor",
    "cursor",
    read,
    lambda _, context: {"additional_context": context},
    lambda reason: {"followup_message": reason},
    project_hooks=".cursor/hooks.json",
    project_servers=".cursor/mcp.json",
)
