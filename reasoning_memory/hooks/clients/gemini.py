"""Gemini CLI. It has no event after a compaction, so that briefing waits for the next chance."""

import re
from pathlib import Path

from reasoning_memory.hooks import payloads
from reasoning_memory.hooks.payloads import Adapter, Fields, Payload, mapping, text

SHELL = "run_shell_command"
EDITORS = ("replace", "write_file")

_LABELS = re.compile(
    r"^(?:(?:Command|Directory|Signal|Background PIDs|Process Group PGID): .*|\w+: \(none\))$"
    r"|^(?:Output|Stdout|Stderr): ",
    re.MULTILINE,
)


def read(payload: Payload) -> Fields | None:
    tool, response = text(payload.get("tool_name")), payload.get("tool_response")
    fields: Fields
    match payload.get("hook_event_name"):
        case "SessionStart":
            fields = {"kind": "clear" if payload.get("source") == "clear" else "start"}
        case "BeforeAgent":
            fields = {"kind": "prompt", "text": text(payload.get("prompt"))}
        case "AfterTool" if tool == SHELL:
            result = mapping(response)
            output = text(result.get("llmContent", response))
            failed = bool(payloads.exit_code(output, "Exit Code") or result.get("error"))
            output = _LABELS.sub("", output).strip() or text(result.get("error"))
            fields = payloads.command(payload, output, failed)
        case "AfterTool" if tool in EDITORS and not mapping(response).get("error"):
            fields = payloads.edit(mapping(payload.get("tool_input")).get("file_path"))
        case "AfterTool":
            fields = payloads.tool(tool, response)
        case "PreCompress":
            fields = {"kind": "compaction", "transcript_bytes": _size(payload), "can_push": False}
        case "AfterAgent":
            fields = {
                "kind": "stop",
                "text": text(payload.get("prompt_response")),
                "can_push": False,
                "may_remind": not payload.get("stop_hook_active"),
            }
        case "SessionEnd":
            fields = {"kind": "end", "can_push": False}
        case _:
            return None
    return {"can_push": True} | fields | payloads.identity(payload)


def _size(payload: Payload) -> int | None:
    """The automatic PreCompress fires on every turn, before Gemini looks whether one is due."""
    transcript = Path(text(payload.get("transcript_path")))
    if payload.get("trigger") != "auto" or not transcript.is_file():
        return None
    return transcript.stat().st_size or None


ADAPTER = Adapter(
    "gemini",
    "gemini-cli",
    read,
    payloads.hook_specific_output,
    lambda reason: {"decision": "deny", "reason": reason},
    project_hooks=".gemini/settings.json",
    project_servers=".gemini/settings.json",
    folder_variable="GEMINI_PROJECT_DIR",
)
