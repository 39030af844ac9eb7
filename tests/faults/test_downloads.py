import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from reasoning_memory.recall.embedding import models
from tests.conftest import MODEL_DIR
from tests.harness import cli


class Hub(BaseHTTPRequestHandler):
    """Serves a real model. While the line is bad, it drops halfway through the graph."""

    def do_HEAD(self):
        file = self.server.folder / self.path.rpartition("/")[2]
        if not file.is_file():
            self.send_response(404)
            self.send_header("X-Error-Code", "EntryNotFound")
            self.end_headers()
            return b""
        whole = file.read_bytes()
        start = int(self.headers.get("Range", "0").removeprefix("bytes=").rstrip("-"))
        self.send_response(206 if start else 200)
        self.send_header("X-Repo-Commit", "a" * 40)
        self.send_header("ETag", hashlib.sha256(whole).hexdigest())
        self.send_header("Content-Length", len(whole) - start)
        self.end_headers()
        is_cut = self.server.is_bad and file.suffix == ".onnx"
        return whole[start : len(whole) // 2 if is_cut else None]

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(monkeypatch, tmp_path):
    source = models.source("small")
    models.load(source, MODEL_DIR)
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.folder, server.is_bad = source.folder(MODEL_DIR), True
        threading.Thread(target=server.serve_forever).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
        monkeypatch.setenv("REASONING_MEMORY_MODEL", "someone/model")
        monkeypatch.setenv("REASONING_MEMORY_MODEL_DIR", str(tmp_path / "models"))
        yield server
        server.shutdown()


def test_a_download_that_is_cut_off_leaves_no_model_and_succeeds_the_next_time(hub, open_memory):
    memory = open_memory()
    id = memory.remember(summary="Pick the inexpensive storage tier").id
    assert "Check the connection" in cli("reindex", expect=1).stderr
    assert memory.status().model.state == "not downloaded"
    assert memory.recall(query="storage tier").results[0].id == id

    hub.is_bad = False
    assert "Embedded 1" in cli("reindex").stdout
    assert memory.recall(query="cheap disks", mode="semantic").results[0].id == id
