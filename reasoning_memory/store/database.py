"""Opens the SQLite file safely and hands out transactions."""

import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from pathlib import Path
from typing import cast

import sqlmodel
from filelock import FileLock
from sqlalchemy import QueuePool, StaticPool, create_engine, event
from sqlalchemy.exc import DBAPIError, IntegrityError

from reasoning_memory.errors import DamagedStore, StoreError
from reasoning_memory.settings import IN_MEMORY
from reasoning_memory.store.tables import owner_of

SCHEMA_VERSION = "0001"  # the newest migration; named here so that Alembic need not be imported
APPLICATION_ID = 0x524D454D  # "RMEM", in the file's header
BUSY_SECONDS = 30

_VERSION = "SELECT version_num FROM alembic_version"


class Transaction(sqlmodel.Session):
    @property
    def touched(self) -> set[str]:
        """The records and projects that it has changed. Bulk statements must add theirs."""
        return cast(set[str], self.info.setdefault("touched", set()))


@event.listens_for(Transaction, "after_flush")
def _note_changes(tx: Transaction, _: object) -> None:
    for row in (*tx.new, *tx.dirty, *tx.deleted):
        if owner := owner_of(row):
            tx.touched.add(owner)


def driver(tx: Transaction) -> sqlite3.Connection:
    """The connection under a transaction. The index uses it, where the ORM would cost too much."""
    return cast(sqlite3.Connection, tx.info["driver"])


def sql(tx: Transaction, statement: str, *parameters: object) -> sqlite3.Cursor:
    return driver(tx).execute(statement, parameters)


class Database:
    """One store. Threads may share it, and any number of processes may open the same file."""

    def __init__(self, location: str) -> None:
        self.location = location
        self.path = None if location == IN_MEMORY else Path(location)
        self.may_owe_a_purge = False  # kept by `purging`
        self.before_commit: Callable[[Transaction], None] = lambda _: None
        # Threads queue here, because SQLite's own waiting is a sleep-and-retry loop.
        self._writing = threading.RLock()
        # An in-memory store is a single connection, so its readers must queue too.
        self._reading: AbstractContextManager[object] = (
            nullcontext() if self.path else self._writing
        )
        self._engine = (
            create_engine(
                "sqlite://",
                creator=self._connect,
                poolclass=QueuePool,
                max_overflow=-1,
                pool_use_lifo=True,
            )
            if self.path
            else create_engine("sqlite://", creator=self._connect, poolclass=StaticPool)
        )
        self._engine.hide_parameters = True  # users' text stays out of tracebacks
        with self._explained():
            if self.path:
                self._open_file(self.path)
            else:
                self._migrate()

    @contextmanager
    def read(self) -> Iterator[Transaction]:
        """A consistent view of the store. It never waits for a writer."""
        with self._reading, self._transaction("BEGIN") as tx:
            yield tx

    @contextmanager
    def write(self) -> Iterator[Transaction]:
        """All or nothing, and on disk when the block ends."""
        with self._writing, self._transaction("BEGIN IMMEDIATE") as tx:
            if sql(tx, _VERSION).fetchone()[0] != SCHEMA_VERSION:
                raise StoreError(
                    f"A newer reasoning-memory has upgraded {self.location}. "
                    "Restart this server, then send the call again."
                )
            yield tx
            tx.flush()
            self.before_commit(tx)
            tx.commit()

    def back_up(self, file: Path) -> None:
        """A consistent copy in one file, while others go on writing."""
        with self.read() as tx:
            _back_up(driver(tx), file)

    def check(self, *, thoroughly: bool = False) -> None:
        with self.read() as tx:
            verdict = sql(
                tx, f"PRAGMA {'integrity' if thoroughly else 'quick'}_check(1)"
            ).fetchone()[0]
        if verdict != "ok":
            raise DamagedStore(f"The store {self.location} failed its check. {_ADVICE['CORRUPT']}")
        with self.write() as tx:
            sql(tx, "UPDATE alembic_version SET version_num = version_num")

    @contextmanager
    def alone(self, seconds: float) -> Iterator[sqlite3.Connection]:
        """A connection outside any transaction, which waits that long for other processes."""
        with self._writing, self._explained(), closing(self._connect()) as connection:
            connection.execute(f"PRAGMA busy_timeout={int(seconds * 1000)}")
            yield connection

    def lock(self, purpose: str) -> FileLock | None:
        """A lock among the processes that share this store; None if there can be no others."""
        return FileLock(f"{self.path}.{purpose}.lock", mode=0o600) if self.path else None

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Transaction]:
        with self._explained(), Transaction(self._engine, expire_on_commit=False) as tx:
            tx.info["driver"] = tx.connection().connection.driver_connection
            sql(tx, begin)
            yield tx

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(
            self.location, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False
        )
        for pragma in ("foreign_keys=ON", "secure_delete=ON", "synchronous=FULL"):
            connection.execute(f"PRAGMA {pragma}")
        return connection

    def _open_file(self, path: Path) -> None:
        if path.is_dir():
            raise StoreError(f"{path} is a folder. Set DB to a file, such as {path / 'memory.db'}.")
        if path.exists() and _schema_version(path) == SCHEMA_VERSION and _is_in_wal_mode(path):
            return
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with self.lock("setup") or nullcontext():
            path.touch(mode=0o600)
            version = _schema_version(path)  # another process may have got here first
            with closing(self._connect()) as connection:
                if not version:
                    path.chmod(0o600)
                elif version != SCHEMA_VERSION:
                    _back_up(connection, path.with_name(f"{path.name}.{version}.backup"))
                connection.execute("PRAGMA journal_mode=WAL")
            if version != SCHEMA_VERSION:
                self._migrate()

    def _migrate(self) -> None:
        from reasoning_memory.store import migrations

        with self._transaction("BEGIN IMMEDIATE") as tx:
            sql(tx, f"PRAGMA application_id={APPLICATION_ID}")
            migrations.upgrade(tx.connection(), SCHEMA_VERSION)
            tx.commit()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except IntegrityError:
            raise  # a fault of ours, not of the store
        except (DBAPIError, sqlite3.Error, OSError) as error:
            cause = error.orig if isinstance(error, DBAPIError) else error
            name = getattr(cause, "sqlite_errorname", "").removeprefix("SQLITE_").split("_")[0]
            advice = _ADVICE.get(name, "Check that its folder can be written and has free space.")
            kind = DamagedStore if name in ("CORRUPT", "NOTADB") else StoreError
            raise kind(f"The store {self.location} failed: {cause}. {advice}") from error


_ADVICE = {
    "BUSY": "Another program is holding it locked. Try again when that has finished.",
    "CORRUPT": "It is damaged. Run `reasoning-memory restore` on a backup, or move it aside.",
    "FULL": "Free some disk space, then try again.",
    "NOTADB": "It is not a reasoning-memory store, and was left untouched. Set DB to another path.",
}


def _schema_version(path: Path) -> str | None:
    """The version of a store, or None for an empty file. Refuses what we must not touch."""
    # Closing a read-write connection would fold another program's log into its file, and a
    # read-only one would leave a log behind where there was none.
    mode = "ro" if Path(f"{path}-wal").exists() else "rw"
    uri = f"{path.absolute().as_uri()}?mode={mode}"
    with closing(sqlite3.connect(uri, timeout=BUSY_SECONDS, uri=True)) as connection:
        owner, tables = connection.execute(
            "SELECT application_id, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id"
        ).fetchone()
        if not owner and not tables:
            return None
        if owner != APPLICATION_ID:
            raise StoreError(
                f"{path} is another program's database, and was left untouched. "
                "Set DB to another path."
            )
        version: str = connection.execute(_VERSION).fetchone()[0]
    if not (version.isdecimal() and int(version) <= int(SCHEMA_VERSION)):
        raise StoreError(
            f"{path} was written by a newer reasoning-memory (format {version}), "
            "and was left untouched. Upgrade reasoning-memory."
        )
    return version


def _is_in_wal_mode(path: Path) -> bool:
    """A backup that someone has put in the store's place is not."""
    with closing(sqlite3.connect(path, timeout=BUSY_SECONDS)) as connection:
        return bool(connection.execute("PRAGMA journal_mode").fetchone()[0] == "wal")


def _back_up(connection: sqlite3.Connection, copy: Path) -> None:
    copy.touch(mode=0o600)
    with closing(sqlite3.connect(copy)) as destination:
        connection.backup(destination)
        destination.execute("PRAGMA journal_mode=DELETE")
