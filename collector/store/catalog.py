"""The catalog: its version, its migrations and the locks that order work on the store."""

import pkgutil
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout
from sqlalchemy import Connection, inspect

from collector.store.database import Database
from collector.store.sqlite import Sqlite
from collector.store.tables import all_tables
from collector.store.tables.migrations import versions
from schemas.errors import FailmineError

_VERSION_TABLE = """CREATE TABLE alembic_version (
    version_num VARCHAR(32) NOT NULL, CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num))"""


class LockedError(FailmineError):
    """Another process holds the lock."""


def known_versions() -> list[str]:
    # Read from file names, as importing Alembic would slow the start of every command.
    return sorted(module.name.partition("_")[0] for module in pkgutil.iter_modules(versions.__path__))


class Catalog(Database):
    """The database that says which files count, and holds the votes, the cases and the locks."""

    @abstractmethod
    def lock(self, name: str, wait: bool = True, together: bool = False) -> AbstractContextManager[None]:
        """Exclude every other holder, in any process. It is not reentrant, and ends when its process does.

        In a cluster, those that take it `together` exclude only those that do not.
        """

    @contextmanager
    def try_lock(self, name: str, together: bool = False) -> Iterator[bool]:
        """Hold the lock for the block if it is free, and yield whether it was."""
        with ExitStack() as held:
            try:
                held.enter_context(self.lock(name, wait=False, together=together))
                locked = True
            except LockedError:
                locked = False
            yield locked

    @abstractmethod
    def scrub(self) -> None:
        """Leave no byte of a deleted row."""

    def migrate(self) -> None:
        """Bring the tables up to this release, or refuse those of a newer one."""
        known = known_versions()
        with self.read() as db:
            found = _version(db)
        if found == known[-1]:
            return
        if found and found not in known:
            raise FailmineError(
                f"this store was written by a newer failmine (catalog version {found}; this one reads up to "
                f"{known[-1]}). Upgrade failmine."
            )
        with self.lock("migrate"), self.write() as db:
            self._upgrade(db)

    def _upgrade(self, db: Connection) -> None:
        from alembic import command
        from alembic.config import Config

        config = Config(attributes={"connection": db})
        config.set_main_option("script_location", "collector.store.tables:migrations")
        command.upgrade(config, "head")


class FolderCatalog(Sqlite, Catalog):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder / "catalog.sqlite", wait_seconds=60)
        self._locks = folder / "locks"

    def _upgrade(self, db: Connection) -> None:
        """An empty catalog is made as it now is, since Alembic is slow to load and would stay in a server's memory."""
        if inspect(db).get_table_names():
            super()._upgrade(db)
            return
        all_tables()[0].metadata.create_all(db)
        db.exec_driver_sql(_VERSION_TABLE)
        db.exec_driver_sql("INSERT INTO alembic_version VALUES (?)", (known_versions()[-1],))

    @contextmanager
    def lock(self, name: str, wait: bool = True, together: bool = False) -> Iterator[None]:
        try:
            # Waiting in turn keeps a holder that comes straight back from starving the others.
            with FileLock(self._locks / f"{name}.turn").acquire(blocking=wait, poll_interval=0.02):
                held = FileLock(self._locks / name).acquire(blocking=wait, poll_interval=0.02)
        except Timeout:
            raise LockedError(f"another process holds the {name} lock") from None
        with held:
            yield


def _version(db: Connection) -> str | None:
    if not inspect(db).has_table("alembic_version"):
        return None
    return db.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()
