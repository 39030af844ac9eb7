"""Commands that connect clients to the server, and check the connection."""

import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Exit, Option, Typer, confirm

from reasoning_memory.cli import render
from reasoning_memory.cli.options import Db, Json, Model
from reasoning_memory.errors import InvalidInput
from reasoning_memory.settings import APP, IN_MEMORY, PREFIX, Settings

if TYPE_CHECKING:
    from reasoning_memory.install.clients import Client
    from reasoning_memory.install.doctor import Diagnosis
    from reasoning_memory.install.plans import Plan

commands = Typer()

Clients = Annotated[
    list[str] | None,
    Argument(
        metavar="[CLIENT]...",
        help="claude, claude-desktop, codex, cursor, gemini, vscode, kiro or opencode. "
        "Default: all that are found.",
    ),
]
Folder = Annotated[
    Path | None,
    Option("--project", "-p", help="This project's folder only, not the user's settings."),
]
DryRun = Annotated[bool, Option("--dry-run", help="Show the changes, and make none.")]
Remind = Annotated[bool, Option("--remind", help="Ask once for an open session's conclusion.")]
NoCapture = Annotated[bool, Option("--no-capture", help="Let the hooks recall, but not record.")]

_RECORDED = (
    "The hooks will record your prompts, the agent's final responses, and failed commands with "
    "what then worked: shortened, with known secrets removed, in that store and nowhere else. "
    "To stop that, install with --no-capture or --no-hooks."
)


@commands.command()
def install(
    context: Context,
    names: Clients = None,
    project: Folder = None,
    db: Db = None,
    model: Model = None,
    hooks: Annotated[bool, Option(help="Recall and record without being asked.")] = True,
    no_capture: NoCapture = False,
    remind: Remind = False,
    pre_approve: Annotated[
        bool | None,
        Option(help="Let the tools that destroy nothing run without a prompt. Default: ask."),
    ] = None,
    yes: Annotated[bool, Option("--yes", "-y", help="Accept that offer without asking.")] = False,
    dry_run: DryRun = False,
) -> None:
    """Set up your agents: the server, the hooks and the instructions."""
    from reasoning_memory.install import plans
    from reasoning_memory.install.clients import CLIENTS, Setup
    from reasoning_memory.recall.embedding import models

    clients = plans.named(names or ()) or [one for one in CLIENTS.values() if one.is_present]
    if not clients:
        raise InvalidInput(f"No client was found. Name the ones to set up: {', '.join(CLIENTS)}.")
    settings = Settings.load(db=db, model=model)
    if settings.db == IN_MEMORY:
        raise InvalidInput("The server and the hooks cannot share :memory:. Give --db a file.")
    # Clients pass on little of the environment, so what it sets goes on the command line.
    options = ["--db", settings.db]
    if model or os.environ.get(f"{PREFIX}MODEL"):
        source = models.source(settings.model)
        is_folder = source and isinstance(source.origin, Path)
        options += ["--model", str(source.origin) if source and is_folder else settings.model]
    captures = settings.capture and not no_capture
    hook_options = ["--no-capture"] * (not captures) + ["--remind"] * (remind or settings.remind)

    harmless = _harmless_tools()
    can_approve = any(client.name in ("claude", "gemini", "kiro") for client in clients)
    if pre_approve is None and can_approve:
        asks = sys.stdin.isatty() and not dry_run
        question = "Let the memory tools that destroy nothing run without a prompt?"
        pre_approve = True if yes else confirm(question, default=True) if asks else None
    setup = Setup(
        plans.launcher(),
        options,
        _folder(context, project),
        hook_options if hooks else None,
        harmless if pre_approve else (),
    )
    plan = plans.to_install(clients, setup, harmless)
    _carry_out(plan, clients, dry_run, advises=True)

    print(f"\nThe store is {settings.db}.")
    if captures and any(
        "hooks" in parts for files in plan.parts.values() for parts in files.values()
    ):
        print(_RECORDED)
    if pre_approve is None and can_approve:
        print("To let the tools that destroy nothing run without a prompt, add --pre-approve.")
    if setup.project:
        print("These settings hold paths of this machine, so keep them out of git.")
    if not dry_run:
        print(f"Restart your agents. `{APP} doctor` checks the set-up.")


@commands.command()
def uninstall(
    context: Context, names: Clients = None, project: Folder = None, dry_run: DryRun = False
) -> None:
    """Remove what `install` added. Your memories stay."""
    from reasoning_memory.install import plans
    from reasoning_memory.install.clients import CLIENTS, Setup

    clients = plans.named(names or ()) or list(CLIENTS.values())
    setup = Setup(plans.launcher(), project=_folder(context, project))
    plan = plans.to_uninstall(clients, setup, _harmless_tools())
    _carry_out(plan, clients, dry_run, advises=False)
    if not plan.changed:
        other = "leave out --project" if setup.project else "add --project DIR"
        print(f"Nothing to remove. If it was installed the other way, {other}.")


@commands.command()
def doctor(context: Context, project: Folder = None, db: Db = None, as_json: Json = False) -> None:
    """Check the store, the model, the server and each client, and say how to mend any fault."""
    from reasoning_memory.install.doctor import examine

    diagnosis = examine(db, _folder(context, project) or Path.cwd())
    render.show(diagnosis, as_json, _diagnosis)
    raise Exit(0 if diagnosis.healthy else 1)


@commands.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def hook(
    client: Annotated[str, Argument(help="claude, codex, gemini or cursor.")],
    db: Db = None,
    model: Model = None,
    no_capture: NoCapture = False,
    remind: Remind = False,
    local: Annotated[bool, Option("--local", help="It is in one project's settings.")] = False,
) -> None:
    """Answer a client's event from standard input. `install` has the client call this."""
    from reasoning_memory.hooks import process

    # Reached only behind a root option. Otherwise `__main__` goes there without loading Typer.
    process.run(sys.argv[sys.argv.index("hook") + 1 :])


def _harmless_tools() -> list[str]:
    from reasoning_memory.server.tools import TOOLS

    return [tool.name for tool in TOOLS.values() if tool.effect != "removes"]


def _folder(context: Context, given: Path | None) -> Path | None:
    before_the_command = context.find_root().params.get("project")
    if not (named := given or before_the_command):
        return None
    if not (folder := Path(named).expanduser().resolve()).is_dir():
        raise InvalidInput(f"{folder} is not a folder. Give --project the repository's folder.")
    return folder


def _carry_out(plan: "Plan", clients: Sequence["Client"], dry_run: bool, advises: bool) -> None:
    backups = None if dry_run else plan.carry_out()
    for client in clients:
        files = plan.parts.get(client.name, {})
        if files or advises:
            print(client.title)
        for path, parts in files.items():
            file = plan.files[path]
            state = (
                "created"
                if file.original is None
                else "updated"
                if file.text is not None
                else "deleted"
            )
            state = (
                "unchanged"
                if file.text == file.original
                else f"to be {state}"
                if dry_run
                else state
            )
            print(render.printable(f"  {path}: {state} ({', '.join(parts)})"))
        is_done = client.name == "cursor" and any("instructions" in p for p in files.values())
        if advises and client.advice and not is_done:
            print(f"  {client.advice}")
    if dry_run:
        print(render.printable("\n".join(["", *plan.diff(), "", "Dry run: nothing was changed."])))
    if backups:
        print(f"The earlier files are in {backups}.")


def _diagnosis(diagnosis: "Diagnosis") -> Iterator[str]:
    for finding in diagnosis.findings:
        label = finding.state.upper() if finding.state == "fault" else finding.state
        yield f"{label:5}  {finding.check}: {finding.detail}".replace("\n", "\n" + " " * 9)
        if finding.fix:
            yield f"       Fix: {finding.fix}"
