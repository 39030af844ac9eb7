"""A scratch PostgreSQL on loopback. Run as a module, it gives one to a command as TEST_POSTGRES.

POSTGRES_BIN names the folder of the server's programs.
"""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path

import psycopg

PASSWORD = "only-for-tests"


class Cluster:
    def __init__(self, folder, durable):
        self._folder, self._durable = folder, durable
        self._user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self._port = probe.getsockname()[1]
        self.url = f"postgresql://tester:{PASSWORD}@127.0.0.1:{self._port}/postgres"
        (folder / "password").write_text(PASSWORD, encoding="utf-8")
        if self._user:
            shutil.chown(folder, self._user)
        self._run(
            "initdb", "-N", "-U", "tester", "-A", "password", "-E", "UTF8", "--pwfile=password"
        )

    def start(self):
        options = f"-h 127.0.0.1 -p {self._port} -k '' -N 300 -B 512MB" + " -F" * (
            not self._durable
        )
        self._run("pg_ctl", "start", "-l", "log", "-o", options)

    def stop(self, mode="immediate"):
        self._run("pg_ctl", "stop", "-m", mode)

    def _run(self, program, *arguments):
        command = [Path(os.environ["POSTGRES_BIN"], program), "-D", "data", *arguments]
        subprocess.run(
            command, cwd=self._folder, user=self._user, check=True, stdout=subprocess.DEVNULL
        )


@contextmanager
def running(durable=False):
    with tempfile.TemporaryDirectory() as folder:
        cluster = Cluster(Path(folder), durable)
        cluster.start()
        try:
            yield cluster
        finally:
            cluster.stop()


@contextmanager
def database():
    """The URL of a new, empty database in TEST_POSTGRES, or None if that is not set."""
    if not (server := os.environ.get("TEST_POSTGRES")):
        yield None
        return
    name = f"test_{uuid.uuid4().hex}"
    with psycopg.connect(server, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name}")
        yield f"{server.rpartition('/')[0]}/{name}"
        admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


if __name__ == "__main__":
    with running() as scratch:
        status = subprocess.call(sys.argv[1:], env=os.environ | {"TEST_POSTGRES": scratch.url})
    sys.exit(status)
