import shutil
import subprocess
from pathlib import Path

import pytest

from reasoning_memory.server.tools import TOOLSETS
from tests.harness import COMMAND, REVISIONS

HERE = Path(__file__).parent


@pytest.mark.parametrize("revision", REVISIONS)
def test_the_official_typescript_client_accepts_every_result(revision, need, monkeypatch):
    need(shutil.which("node") and (HERE / "node_modules").exists(), "Run scripts/setup-node.")
    monkeypatch.setenv("REASONING_MEMORY_TOOLSETS", ",".join(TOOLSETS))
    command = ["node", HERE / "drive.js", REVISIONS[revision], *COMMAND, "serve"]
    assert subprocess.check_output(command, text=True, timeout=120).strip() == revision
