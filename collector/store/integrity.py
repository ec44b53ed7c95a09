"""Finds the live files that are not as they were written. Such a file is left out, and counts again if it returns."""

from __future__ import annotations

import errno
import logging
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeAlias, get_args

from sqlalchemy import Connection, func, select, update

from collector.store import dirty, state
from collector.store.database import chunks
from collector.store.files import FileKind, FileStat, checksum
from collector.store.tables.store import files
from schemas.errors import UnavailableError

if TYPE_CHECKING:
    from collector.store import Store

Damage: TypeAlias = Literal["missing", "changed", "unreadable"]

MIRRORS: tuple[FileKind, ...] = ("feedback", "cases")
VIEWED: tuple[FileKind, ...] = ("trajectories", *MIRRORS)
FIX = "Put the file back, or run `collector rebuild`."

_WORDS: dict[Damage, str] = {"missing": "is missing", "changed": "is damaged", "unreadable": "cannot be read"}
_NAMED = 10
_REREAD = timedelta(days=7)
_REREAD_BYTES = 16 << 20

log = logging.getLogger(__name__)


class DamagedFileError(UnavailableError):
    """Work met a damaged file. That is now known, so the same work can succeed without it."""


class _File(NamedTuple):
    name: str
    kind: FileKind
    rows: int
    bytes: int
    created_at: datetime
    sha256: str | None
    stamp: str | None
    damage: Damage | None
    checked_at: datetime | None


class _CheckResult(NamedTuple):
    damage: Damage | None
    stamp: str | None = None
    sha256: str | None = None  # only if the file was read, and is whole


@dataclass
class CheckCache:
    """What one process has found and the catalog may not say yet, as a reader writes nothing there."""

    results: dict[str, _CheckResult] = field(default_factory=dict)
    left_out: set[str] = field(default_factory=set)


def describe(found: dict[str, Damage]) -> str:
    named = [f"{name} {_WORDS[damage]}" for name, damage in sorted(found.items())[:_NAMED]]
    return "; ".join(named) + (f"; and {len(found) - _NAMED:,} more" if len(found) > _NAMED else "")


def recorded(db: Connection) -> dict[str, Damage]:
    """The damaged live files, as the catalog last recorded them."""
    query = select(files.c.name, files.c.damage).where(files.c.damage.is_not(None), files.c.retired_at.is_(None))
    return {row.name: row.damage for row in db.execute(query)}


def damaged(store: Store, kinds: Collection[FileKind] = get_args(FileKind)) -> dict[str, Damage]:
    """The damaged files, for a reader to leave out. It reads only those that were touched, and records nothing."""
    found = {f.name: result.damage for f, result in _examine(store, _live(store, kinds)) if result.damage}
    if found:  # one may have been retired and deleted meanwhile
        found = {file.name: found[file.name] for file in _live(store, kinds) if file.name in found}
    if new := {name: damage for name, damage in found.items() if name not in store.file_checks.left_out}:
        store.file_checks.left_out.update(new)
        log.warning("Left out: %s. %s", describe(new), FIX)
    return found


def check(store: Store, thorough: bool = False, kinds: Collection[FileKind] = get_args(FileKind)) -> dict[str, Damage]:
    """Record which files are damaged, and return them. `thorough` reads even those that nothing has touched."""
    return _record(store, _examine(store, _live(store, kinds), thorough))


def check_named(store: Store, names: Collection[str], thorough: bool = False) -> dict[str, Damage]:
    """As `check`, for these files only."""
    with store.catalog.read() as db:
        named = [_File(*row) for chunk in chunks(names) for row in db.execute(_LIVE.where(files.c.name.in_(chunk)))]
    return _record(store, _examine(store, named, thorough, few=True))


def verify(store: Store, names: Collection[str]) -> None:
    """Read these files through, before they are copied: a copy would have a checksum of its own."""
    if found := check_named(store, names, thorough=True):
        raise DamagedFileError(f"{describe(found)}. It is left out from now on, so try again. {FIX}")


@contextmanager
def detect_damage(store: Store, names: Collection[str] | None = None) -> Iterator[None]:
    """If the block fails as it would on a damaged file, verify these files, or else those of the views."""
    import duckdb
    from google.protobuf.message import DecodeError

    try:
        yield
    except (duckdb.ParserException, duckdb.BinderException, duckdb.OutOfMemoryException, DamagedFileError):
        raise
    except (duckdb.Error, DecodeError, ValueError, UnavailableError) as fault:
        if isinstance(fault, UnavailableError) and not isinstance(fault.__cause__, duckdb.Error):
            raise
        if names is None:
            names = [file.name for file in _live(store, VIEWED) if not file.damage]
        verify(store, names)
        raise


def reread_once(store: Store) -> bool:
    """Read through a few of the files that have gone longest without. False if none is due."""
    last = func.coalesce(files.c.checked_at, files.c.created_at)
    due = _LIVE.where(files.c.damage.is_(None), files.c.sha256.is_(None) | (last < datetime.now(UTC) - _REREAD))
    chosen, size = [], 0
    with store.catalog.read() as db:
        for row in db.execute(due.order_by(last).limit(200)).all():
            if size < _REREAD_BYTES:
                chosen.append(_File(*row))
                size += row.bytes
    _record(store, _examine(store, chosen, thorough=True, few=True))
    return bool(chosen)


_LIVE = select(*(files.c[name] for name in _File._fields)).where(files.c.retired_at.is_(None))


def _live(store: Store, kinds: Collection[FileKind]) -> list[_File]:
    with store.catalog.read() as db:
        return [_File(*row) for row in db.execute(_LIVE.where(files.c.kind.in_(kinds)))]


def _examine(
    store: Store, live: Sequence[_File], thorough: bool = False, few: bool = False
) -> list[tuple[_File, _CheckResult]]:
    there = store.files.stat([file.name for file in live], few)
    return [
        (file, _check_file(store, file, there[file.name], thorough) if file.name in there else _CheckResult("missing"))
        for file in live
    ]


def _check_file(store: Store, file: _File, stat: FileStat | None, thorough: bool) -> _CheckResult:
    if stat is None:
        return _CheckResult("unreadable")
    if stat.bytes != file.bytes:
        return _CheckResult("changed")
    if not thorough:
        # Reading every file that has no stamp yet would hold up the first command after an upgrade.
        untouched = not (file.stamp or file.damage) and stat.written_at <= file.created_at.timestamp()
        if untouched or stat.stamp == file.stamp:
            return _CheckResult(file.damage, stat.stamp)
        if (known := store.file_checks.results.get(file.name)) and known.stamp == stat.stamp:
            return known
    result = store.file_checks.results[file.name] = _read_through(store, file, stat.stamp)
    return result


def _read_through(store: Store, file: _File, stamp: str) -> _CheckResult:
    try:
        with store.files.local(file.name) as path:
            found = checksum(path)
            whole = found == file.sha256 if file.sha256 else _parses(file, path)
    except FileNotFoundError:
        return _CheckResult("missing")
    except OSError as fault:
        if store.shared or fault.errno not in (errno.EIO, errno.EACCES, errno.EPERM, errno.EISDIR):
            raise  # it is this machine's trouble, not the file's
        return _CheckResult("unreadable")
    return _CheckResult(None, stamp, found) if whole else _CheckResult("changed", stamp)


def _parses(file: _File, path: Path) -> bool:
    """Stands in for a checksum."""
    from collector.common import parquet_process
    from collector.store import parquet, parquet_mirror, raw, rows

    layouts = {
        "raw": raw.LAYOUT,
        "trajectories": rows.FIELDS,
        "feedback": parquet_mirror.FEEDBACK,
        "cases": parquet_mirror.CASES,
    }
    if parquet_process.aborts_reader(path):
        return False
    layout, count = layouts[file.kind], 0
    decoder = rows.Decoder(list(rows.FIELDS))
    try:
        for batch in parquet.read(path, layout, 16):
            count += batch.num_rows
            for row in zip(*(column.to_pylist() for column in batch.columns), strict=True):
                if file.kind == "raw":
                    raw.trace_of(bytes.fromhex(row[0]).hex(), [raw.RawRow(*row[: len(raw.RawRow._fields)])])
                elif file.kind == "trajectories":
                    decoder.trajectory(row)
    except MemoryError:
        raise
    except Exception:  # noqa: BLE001 - each decoder has its own
        return False
    return count == file.rows


def _record(store: Store, results: Sequence[tuple[_File, _CheckResult]]) -> dict[str, Damage]:
    now, cache = datetime.now(UTC), store.file_checks
    for file, result in results:
        if not result.damage and (file.damage or file.name in cache.left_out):
            dirty.reinstate(store, file.name, file.checked_at or file.created_at)
            cache.left_out.discard(file.name)
    found = {file.name: result.damage for file, result in results if result.damage}
    news = [(file, v) for file, v in results if v.sha256 or (v.damage, v.stamp) != (file.damage, file.stamp)]
    for chunk in chunks(news, 500):
        with store.catalog.write() as db:
            for file, result in chunk:
                if not _save(db, file, result, now):
                    found.pop(file.name, None)
                cache.results.pop(file.name, None)
    return found


def _save(db: Connection, file: _File, result: _CheckResult, now: datetime) -> bool:
    """False if the file has been retired since it was looked at."""
    dated = result.sha256 or (result.damage and not file.damage)
    checked_at = now if dated else file.checked_at
    values = result._asdict() | {"sha256": result.sha256 or file.sha256, "checked_at": checked_at}
    still_live = update(files).where(files.c.name == file.name, files.c.retired_at.is_(None))
    if not db.execute(still_live.values(values)).rowcount:
        return False
    if result.damage and not file.damage:
        log.error("%s", describe({file.name: result.damage}))
    if file.kind != "raw" and result.damage != file.damage:
        state.mark_changed(db, file.kind)
    return True
