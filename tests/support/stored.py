"""What a store holds, read as its users would."""

import re
import sqlite3
import subprocess
import sys
import zlib
from contextlib import closing, suppress

import duckdb
from sqlalchemy import inspect

from collector.common.zstd import zstd
from collector.store import Store, queries
from collector.worker.flush import flush
from schemas.selection import Selection
from schemas.settings import Settings

_PRINT_FILE = "import sys; sys.stdout.buffer.write(open(sys.argv[1], 'rb').read())"


def runs(store):
    flush(store)
    return list(queries.trajectories(store, Selection()))


def sql(store, query):
    """The rows of a query on the published file, opened as stock DuckDB opens it. A cluster has only the views."""
    with store.query() if store.shared else duckdb.connect(str(store.views_file), read_only=True) as connection:
        return connection.execute(query).fetchall()


def reopened(store, **sections):
    """The same store, with other settings."""
    return Store(Settings(data=store.folder, storage=store.settings.storage, **sections))


def holders(store, text):
    """The files that hold a text, and in a cluster the objects and tables too."""
    found = files_with(store.folder, text)
    if store.shared:
        for name in store.files.listing():
            with store.files.local(name) as path:
                found += [name] * len(files_with(path.parent, text))
        with store.catalog.read() as db:
            for table in inspect(db).get_table_names():
                if any(text.encode() in cell for cell in _cells(db.exec_driver_sql(f'TABLE "{table}"'))):
                    found.append(f"table/{table}")
    return found


def files_with(folder, *texts):
    """The files under a folder that hold any of these texts, as they are or once decompressed."""
    wanted = re.compile("|".join(map(re.escape, texts)).encode())
    return [
        path.relative_to(folder).as_posix()
        for path in sorted(folder.rglob("*"))
        if path.is_file() and any(map(wanted.search, _contents(path)))
    ]


def bytes_of(path):
    """Closing one of SQLite's files here would drop the locks that this process's connections hold on it."""
    if path.suffix not in (".sqlite", ".sqlite-shm"):
        return path.read_bytes()
    return subprocess.run([sys.executable, "-S", "-c", _PRINT_FILE, path], capture_output=True, check=True).stdout


def _contents(path):
    whole = bytes_of(path)
    yield whole
    if path.suffix == ".parquet" and whole[4:].endswith(b"PAR1"):  # a killed writer's file has no end
        yield from _cells(duckdb.execute("FROM read_parquet(?)", [str(path)]).fetchall())
        return
    if path.suffix == ".sqlite":
        with closing(sqlite3.connect(path, 60)) as db:
            for (table,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
                yield from _cells(db.execute(f'SELECT * FROM "{table}"').fetchall())
    # Compressed bodies that a deleted row left behind, and the pages of an unfinished file.
    at = -1
    while (at := whole.find(b"\x28\xb5\x2f\xfd", at + 1)) >= 0:
        with suppress(zstd.ZstdError):
            yield zstd.ZstdDecompressor().decompress(whole[at:])


def _cells(rows):
    for cell in (cell for row in rows for cell in row):
        yield cell if isinstance(cell, bytes) else str(cell).encode()
        if isinstance(cell, bytes):
            for decompress in (zlib.decompress, zstd.decompress):
                with suppress(zlib.error, zstd.ZstdError):
                    yield decompress(cell)
