import shutil
import subprocess
from pathlib import Path

import pytest

from tests.harness import http_server

SUITE = Path(__file__).with_name("node_modules") / ".bin/conformance"
SCENARIOS = (
    *("server-initialize", "ping", "tools-list", "resources-list", "prompts-list"),
    *("server-sse-multiple-streams", "dns-rebinding-protection"),
)


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_the_http_server_passes_the_conformance_suite(scenario, memory, need):
    is_recent = shutil.which("node") and subprocess.check_output(["node", "-v"]) >= b"v22"
    need(is_recent and SUITE.exists(), "Run scripts/setup-node.")
    header = (b"authorization", f"Bearer {memory.create_token(name='ci').token}".encode())

    def with_token(app):  # the suite cannot send one
        async def add(scope, receive, send):
            await app(scope | {"headers": [*scope.get("headers", ()), header]}, receive, send)

        return add

    with http_server(memory, with_token) as url:
        command = ["node", SUITE, "server", "--url", url, "--scenario", scenario]
        done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (done.returncode, " 0 failed" in done.stdout) == (0, True), done.stdout
