"""Claude Code."""

from reasoning_memory.hooks import payloads
from reasoning_memory.hooks.payloads import Adapter, Fields, Payload, mapping, text

SHELLS = ("Bash", "PowerShell")
EDITORS = ("Edit", "MultiEdit", "Write", "NotebookEdit")

_STARTS = {"compact": "compaction", "clear": "clear"}


def read(payload: Payload) -> Fields | None:
    tool = text(payload.get("tool_name"))
    fields: Fields
    match payload.get("hook_event_name"):
        case "SessionStart" | "SubagentStart":
            fields = {"kind": _STARTS.get(text(payload.get("source")), "start")}
        case "UserPromptSubmit":
            fields = {"kind": "prompt", "text": text(payload.get("prompt"))}
        case "PostToolUse" if tool in SHELLS:
            fields = payloads.command(payload, "", failed=False)
        case "PreToolUse" | "PostToolUse" if tool in EDITORS:
            given = mapping(payload.get("tool_input"))
            fields = payloads.edit(given.get("file_path"), given.get("notebook_path"))
        case "PostToolUse":
            fields = payloads.tool(tool, payload.get("tool_response"))
        case "PostToolUseFailure" if tool in SHELLS and not payload.get("is_interrupt"):
            fields = payloads.command(payload, payload.get("error"), failed=True)
        case "PreCompact" | "PostCompact":
            fields = {"kind": "compaction", "can_push": False}
        case "Stop":
            fields = {
                "kind": "stop",
                "text": text(payload.get("last_assistant_message")),
                "can_push": False,
                "may_remind": not payload.get("stop_hook_active"),
            }
        case "SessionEnd":
            fields = {"kind": "end", "can_push": False}
        case _:
            return None
    return {"can_push": True} | fields | payloads.identity(payload)


def one_more_turn(reason: str) -> Payload:
    return {"decision": "block", "reason": reason}


ADAPTER = Adapter(
    "claude",
    "claude-code",
    read,
    payloads.hook_specific_output,
    one_more_turn,
    project_hooks=".claude/settings.local.json",
    project_servers=".mcp.json",
    folder_variable="CLAUDE_PROJECT_DIR",
)
