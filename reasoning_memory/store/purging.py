"""Gets the bytes of deleted rows out of the file and its log."""

from contextlib import suppress

from reasoning_memory.errors import StoreError
from reasoning_memory.store.database import BUSY_SECONDS, Database, Transaction, sql
from reasoning_memory.store.local_tables import Purge
from reasoning_memory.store.sqlite import SqliteDatabase

_READERS = 2.0  # seconds to wait for other processes' reads to end


def request(tx: Transaction) -> None:
    """Note the debt in the transaction that deletes, so that no crash can lose it."""
    if not tx.db.is_postgres:  # which promises only that the rows are deleted
        tx.add(Purge())


def finish(db: Database, *, waits: bool = False) -> bool:
    """True if nothing is owed any more. A long read elsewhere, or a full disk, can put that off."""
    if not isinstance(db, SqliteDatabase):
        return True
    with db.read() as tx:
        latest, is_compacted = sql(tx, "SELECT max(id), min(compacted) FROM purge").fetchone()
    db.may_owe_a_purge = latest is not None
    if latest is None:
        return True
    with suppress(StoreError):
        if db.path and not is_compacted:
            with db.alone(BUSY_SECONDS if waits else 0) as connection:
                # FTS5 only marks a term as deleted until its segments are merged, and a page that
                # was once split keeps stale cells that `secure_delete` never sees.
                connection.execute(
                    "INSERT INTO document_terms (document_terms) VALUES ('optimize')"
                )
                connection.execute("VACUUM")
                connection.execute("UPDATE purge SET compacted = 1 WHERE id <= ?", [latest])
        with db.alone(_READERS if waits else 0) as connection:
            is_blocked = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
        if not is_blocked:
            with db.write() as tx:
                sql(tx, "DELETE FROM purge WHERE id <= ?", latest)
            db.may_owe_a_purge = False
    return not db.may_owe_a_purge
