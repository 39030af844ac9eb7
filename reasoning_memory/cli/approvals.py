"""Commands that a person runs to approve or destroy something."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import BadParameter, Option, Typer

from reasoning_memory.cli import render
from reasoning_memory.cli.options import Db, Id, Json, Project, Yes, open_memory, with_approval
from reasoning_memory.textfiles import read_text

commands = Typer()

Reason = Annotated[str, Option(help="Why, for the session's trail.")]
Code = Annotated[str | None, Option("--reason-code", "--code", help="A short name for the reason.")]
Payload = Annotated[str | None, Option(help="A JSON object to record, or @FILE that holds one.")]


@commands.command()
def forget(
    id: Id,
    undo: Annotated[bool, Option("--undo", help="Bring it back.")] = False,
    erase: Annotated[bool, Option("--erase", help="Delete it for good.")] = False,
    yes: Yes = False,
    project: Project = None,
    db: Db = None,
    as_json: Json = False,
) -> None:
    """Archive or erase a memory or session."""
    with open_memory(db, project) as memory:
        result = with_approval(memory, yes, lambda m: m.forget(id=id, undo=undo, erase=erase))
    render.show(result, as_json, render.forgotten)


@commands.command()
def approve(
    id: Id,
    reason: Reason = "Approved.",
    reason_code: Code = None,
    payload: Payload = None,
    yes: Yes = False,
    project: Project = None,
    db: Db = None,
    as_json: Json = False,
) -> None:
    """Resume a session that is paused for your decision."""
    request = {"session_id": id, "reason": reason, "reason_code": reason_code}
    _control(request | {"action": "resume", "payload": _object(payload)}, yes, project, db, as_json)


@commands.command()
def terminate(
    id: Id,
    reason: Reason = "Terminated.",
    reason_code: Code = None,
    payload: Payload = None,
    yes: Yes = False,
    project: Project = None,
    db: Db = None,
    as_json: Json = False,
) -> None:
    """End a session for good, with no conclusion."""
    request = {"session_id": id, "reason": reason, "reason_code": reason_code}
    _control(
        request | {"action": "terminate", "payload": _object(payload)}, yes, project, db, as_json
    )


def _control(
    request: dict[str, Any], yes: bool, project: str | None, db: str | None, as_json: bool
) -> None:
    with open_memory(db, project) as memory:
        result = with_approval(memory, yes, lambda m: m.session_control(**request))
    render.show(result, as_json, render.controlled)


def _object(payload: str | None) -> Any:
    if not payload:
        return None
    try:
        return json.loads(read_text(Path(payload[1:])) if payload.startswith("@") else payload)
    except (OSError, ValueError, RecursionError) as error:
        raise BadParameter(f"it cannot be read as JSON: {error}", param_hint="--payload") from None
