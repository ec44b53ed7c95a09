"""A backup: one tar file that holds the store as it was at one moment, with a manifest of checksums."""

import io
import os
import shutil
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from pydantic import BaseModel, ValidationError
from sqlalchemy import delete, insert

from collector.admin.transfer import folder_settings, replace_rows
from collector.common.files import replace_atomically, sync
from collector.store import Store, files, integrity
from collector.store.catalog import FolderCatalog
from collector.store.files import checksum
from collector.store.inbox import FolderInbox
from collector.store.tables import all_tables
from collector.store.tables.erasure import outside_copies
from collector.store.tables.store import inbox
from collector.worker.flush import flush
from schemas.errors import FailmineError, UnavailableError

MANIFEST = "manifest.json"
DATABASES = ("inbox.sqlite", "catalog.sqlite")

_FORMAT = 1
_MAX_MANIFEST_BYTES = 256 << 20


class Manifest(BaseModel):
    format: int = _FORMAT
    made_at: datetime
    sha256: dict[str, str]


def note_copy(store: Store, kind: str, path: Path) -> None:
    """Remember a copy made outside the data folder, so that an erasure can name it."""
    with store.catalog.write() as db:
        db.execute(delete(outside_copies).where(outside_copies.c.path == str(path.resolve())))
        db.execute(insert(outside_copies).values(path=str(path.resolve()), kind=kind, made_at=datetime.now(UTC)))


def refuse_inside(store: Store, target: Path) -> None:
    """Raise unless `target` is in a folder that exists, outside the data folder."""
    if target.resolve().is_relative_to(store.folder):
        raise FailmineError(f"{target} is inside the data folder. Choose a place outside it.")
    if not target.resolve().parent.is_dir():
        raise FailmineError(f"the folder {target.parent} does not exist. Make it first.")


def back_up(store: Store, target: Path) -> Manifest:
    """Of a damaged store it saves the rest under another name, so as to replace no whole backup, and then raises."""
    refuse_inside(store, target)
    integrity.check(store, thorough=True)
    flush(store)
    with store.catalog.read() as db:
        expected = integrity.recorded(db)
    if expected:
        target = target.with_name(target.name + ".damaged")
    note_copy(store, "backup", target)
    # Under the upkeep lock no file is deleted.
    with store.catalog.lock("upkeep"), tempfile.TemporaryDirectory(prefix="spill-", dir=store.folder) as scratch:
        with store.catalog.lock("pipeline"):
            _copy_databases(store, Path(scratch))
        with closing(FolderCatalog(Path(scratch))) as copy, copy.read() as db:
            damaged = integrity.recorded(db)
            names = [name for name in files.live(db) if name not in damaged]
        if damaged and not expected:
            raise UnavailableError(f"no backup was written: {integrity.describe(damaged)}. {integrity.FIX}")
        manifest = Manifest(made_at=datetime.now(UTC), sha256={})
        with _new_archive(target) as archive:
            for name, path in _members(store, Path(scratch), names):
                manifest.sha256[name] = checksum(path)
                archive.add(path, name)
            text = manifest.model_dump_json(indent=1).encode()
            entry = tarfile.TarInfo(MANIFEST)
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text))
    if expected:
        raise FailmineError(
            f"the store is not whole: {integrity.describe(expected)}. All the rest is in {target}. {integrity.FIX} "
            "Then back up again."
        )
    return manifest


def _copy_databases(store: Store, folder: Path) -> None:
    """A cluster's tables become SQLite files too, so that any backup restores to either kind of store."""
    if isinstance(store.catalog, FolderCatalog) and isinstance(store.inbox, FolderInbox):
        for database in (store.inbox.database, store.catalog):
            database.copy_to(folder / database.path.name)
        return
    with Store(folder_settings(store.settings, folder)) as copy:
        for target, tables in ((copy.inbox.database, [inbox]), (copy.catalog, all_tables())):
            with store.catalog.read() as source, target.write() as db:
                replace_rows(source, db, tables)


def _members(store: Store, databases: Path, names: list[str]) -> Iterator[tuple[str, Path]]:
    yield from ((name, databases / name) for name in DATABASES)
    yield from ((f"reports/{path.name}", path) for path in (store.folder / "reports").glob("*"))
    for name in names:
        with store.files.local(name) as path:
            yield name, path


@contextmanager
def _new_archive(target: Path) -> Iterator[tarfile.TarFile]:
    try:
        with (
            replace_atomically(target, target.name + ".part") as draft,
            open(draft, "xb", opener=partial(os.open, mode=0o600)) as out,
            tarfile.open(None, "w", out) as archive,
        ):
            yield archive
    except OSError as error:
        raise UnavailableError(f"{target} could not be written: {error}") from error


def unpack(backup: Path, folder: Path) -> Manifest:
    """Write a backup's files into an empty folder, and check each against the manifest."""
    try:
        with tarfile.open(backup) as archive:
            manifest = _manifest(archive)
            for name, expected in manifest.sha256.items():
                path, source = (folder / name).resolve(), archive.extractfile(name)
                if not (source and path.is_relative_to(folder.resolve())):
                    raise KeyError(f"{name} is not a file of a store")
                path.parent.mkdir(0o700, exist_ok=True)
                with path.open("wb") as out:
                    shutil.copyfileobj(source, out)
                if checksum(path) != expected:
                    raise KeyError(f"{name} does not match its checksum")
                sync(path)
    except OSError as error:
        raise UnavailableError(f"{backup} could not be unpacked in {folder.parent}: {error.strerror}") from error
    except (tarfile.TarError, EOFError, KeyError, ValidationError) as error:
        unreadable = "it is cut short, or is not a tar file with a manifest"
        cause = error.args[0] if isinstance(error, KeyError) else unreadable
        raise FailmineError(f"{backup} is not a whole failmine backup: {cause}. Nothing was changed.") from None
    return manifest


def _manifest(archive: tarfile.TarFile) -> Manifest:
    source = archive.extractfile(MANIFEST)
    manifest = Manifest.model_validate_json(source.read(_MAX_MANIFEST_BYTES) if source else b"")
    if manifest.format > _FORMAT:
        raise FailmineError("this backup was written by a newer failmine. Upgrade failmine.")
    if missing := set(DATABASES) - manifest.sha256.keys():
        raise KeyError(f"it has no {min(missing)}")
    return manifest
