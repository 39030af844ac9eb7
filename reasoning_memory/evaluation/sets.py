"""Reads a labelled set: a folder of JSON Lines files."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from reasoning_memory.errors import InvalidInput
from reasoning_memory.textfiles import read_text

SAMPLE = Path(__file__).with_name("sample")
PROJECT = "evaluation"


class Row(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    project: str = PROJECT


class KnownMemory(Row):
    id: str
    summary: str
    context: str = ""


class KnownSession(Row):
    id: str
    title: str
    steps: list[str]


class Task(Row):
    title: str = Field(min_length=1)
    detail: str = ""


class Question(Task):
    relevant: Annotated[list[str], BeforeValidator(lambda v: v if isinstance(v, list) else [v])]


@dataclass(frozen=True)
class LabelledSet:
    memories: list[KnownMemory]
    sessions: list[KnownSession]
    questions: list[Question]
    foreign: list[Task]  # tasks of another code base, to which nothing here is relevant


R = TypeVar("R", bound=Row)


def read(folder: Path, foreign: Path | None = None) -> LabelledSet:
    """`foreign` is another set, or a file of tasks. By default it is `foreign.jsonl`, if any."""
    files = [folder / name for name in ("memories.jsonl", "sessions.jsonl")]
    if not any(file.exists() for file in files):
        raise InvalidInput(
            f"{folder} has no memories.jsonl or sessions.jsonl. Name a folder that holds one of "
            "them and queries.jsonl; docs/benchmarks.md has the format."
        )
    memories = _rows(files[0], KnownMemory) if files[0].exists() else []
    sessions = _rows(files[1], KnownSession) if files[1].exists() else []
    questions = _rows(folder / "queries.jsonl", Question)

    ids: set[str] = set()
    for id in [*(memory.id for memory in memories), *(session.id for session in sessions)]:
        if id in ids:
            raise InvalidInput(f"The id {id!r} is used twice in {folder}. Make each id unique.")
        ids.add(id)
    for question in questions:
        if unknown := set(question.relevant) - ids:
            raise InvalidInput(
                f"The query {question.title[:60]!r} names {min(unknown)!r} as relevant, but "
                f"nothing in {folder} has that id. Mend or remove it."
            )

    if foreign is None and (folder / "foreign.jsonl").exists():
        foreign = folder / "foreign.jsonl"
    if foreign and foreign.is_dir():
        foreign = foreign / "queries.jsonl"
    return LabelledSet(memories, sessions, questions, _rows(foreign, Task) if foreign else [])


def _rows(file: Path, model: type[R]) -> list[R]:
    try:
        text = read_text(file)
    except (OSError, ValueError) as error:
        raise InvalidInput(f"{file} cannot be read as UTF-8 or UTF-16 text: {error}.") from None
    rows = []
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            try:
                rows.append(model.model_validate(_object(line)))
            except ValidationError as error:
                fault = error.errors()[0]
                raise InvalidInput(
                    f"{file}, line {number}: `{fault['loc'][0]}`: {fault['msg']}."
                ) from None
            except (ValueError, RecursionError) as error:
                raise InvalidInput(
                    f"{file}, line {number}: {error}. Write one JSON object on each line."
                ) from None
    if not rows:
        raise InvalidInput(f"{file} is empty. Write one JSON object on each line.")
    return rows


def _object(line: str) -> dict[str, Any]:
    row = json.loads(line)
    if not isinstance(row, dict):
        raise ValueError("not an object")
    return {key.strip().lower(): value for key, value in row.items() if value is not None}
