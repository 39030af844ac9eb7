"""What was released keeps working, and what a release stored opens whole."""

import gzip
import json
from pathlib import Path

import pytest

from reasoning_memory.store.database import SCHEMA_VERSION
from tests.compatibility import surface
from tests.harness import command

HERE = Path(__file__).parent
VERSIONS = [f"{number:04}" for number in range(1, int(SCHEMA_VERSION) + 1)]


def holds(now, then):
    """A later version may add fields, but not lose or change one."""
    if isinstance(then, dict):
        return all(name in now and holds(now[name], value) for name, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


def records(text):
    return [json.loads(line) for line in text.splitlines()[1:]]


def test_nothing_that_was_published_has_gone():
    published = set(surface.PUBLISHED.read_text(encoding="utf-8").splitlines())
    assert published - set(surface.facts()) == set()
    assert set(surface.facts()) - published == set(), "Run python -m tests.compatibility.surface"


def test_the_reference_is_current():
    assert surface.REFERENCE.read_text(encoding="utf-8") == surface.reference()


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("kept_as", ["store", "export"])
def test_every_format_opens_whole_and_can_be_searched_and_written(
    version, kept_as, store_file, open_memory
):
    exported = HERE / f"export-{version}.jsonl"
    if kept_as == "store":
        store_file.parent.mkdir()
        store_file.write_bytes(gzip.decompress((HERE / f"store-{version}.db.gz").read_bytes()))
    else:
        command("import", exported)
    assert holds(records(command("export")), records(exported.read_text(encoding="utf-8")))
    [found] = (
        open_memory().start_session(title="how large is the pool", project="shop").related_memories
    )
    assert (found.summary, found.dead_ends) == ("the pool holds 30", ["five is too few"])
