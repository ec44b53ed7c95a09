"""DuckDB connections that download nothing, and SQL text that is safe to give them."""

import glob
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb

from schemas.errors import UnavailableError


@contextmanager
def connect(folder: Path, threads: int | None = None) -> Iterator[duckdb.DuckDBPyConnection]:
    """An in-memory database that spills into the data folder, where users' text already is."""
    config: dict[str, str | bool | int | float | list[str]] = {
        "autoinstall_known_extensions": False,
        "memory_limit": "1GB",
        "temp_directory": str(folder / f"spill-{secrets.token_hex(6)}"),
    }
    with duckdb.connect(config=config | ({"threads": threads} if threads else {})) as connection:
        connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
        connection.execute("SET enable_external_file_cache = false")  # it would keep each file read in memory
        try:
            yield connection
        except (duckdb.IOException, duckdb.TransactionException, duckdb.FatalException) as error:
            # The last two are how a full disk ends a commit or a checkpoint.
            raise UnavailableError(f"the store cannot be read or written now: {error}") from error


def literal(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def paths(locations: Iterable[str]) -> str:
    """A list of exactly these files, whatever characters the folder's name has."""
    return f"[{', '.join(literal(glob.escape(place)) for place in locations)}]"


def read_parquet(locations: Iterable[str]) -> str:
    return f"read_parquet({paths(locations)}, hive_partitioning = false)"
