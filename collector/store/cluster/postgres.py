"""A database in PostgreSQL."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from sqlalchemy import Connection, Table, create_engine
from sqlalchemy.dialects import postgresql
from sqlalchemy.exc import DBAPIError

from collector.store.database import Database
from schemas.errors import FailmineError, UnavailableError

APPLICATION = "failmine"

# A server that has vanished is noticed in seconds. The URL may say otherwise.
_DEFAULTS = {"connect_timeout": 5, "keepalives_idle": 10, "keepalives_interval": 5, "tcp_user_timeout": 30_000}
_TEMPORARY = (psycopg.OperationalError, psycopg.InterfaceError, psycopg.InternalError)
_DURABLE = "SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'"


@contextmanager
def translate_errors() -> Iterator[None]:
    try:
        yield
    except DBAPIError as error:
        # The lines after the first may quote a row.
        cause = str(error.orig).partition("\n")[0]
        if isinstance(error.orig, _TEMPORARY) and not isinstance(error.orig, psycopg.errors.ProgramLimitExceeded):
            raise UnavailableError(f"PostgreSQL cannot be used now: {cause}") from error
        if isinstance(error.orig, psycopg.errors.InsufficientPrivilege | psycopg.errors.InvalidSchemaName):
            raise FailmineError(f"PostgreSQL refused: {cause}. failmine's user must own its database.") from error
        raise


class Postgres(Database):
    def __init__(self, url: str, timeouts: Mapping[str, float]) -> None:
        """`timeouts` are the server's own, in seconds."""
        try:
            stated = conninfo_to_dict(url)
        except psycopg.ProgrammingError:  # its message would quote the password
            raise FailmineError("storage.catalog is not a PostgreSQL URL. Percent-encode the password.") from None
        fixed = {"application_name": APPLICATION, "client_encoding": "utf8"}
        self._address: dict[str, Any] = _DEFAULTS | stated | fixed
        self._timeouts = timeouts
        self.engine = create_engine(
            "postgresql+psycopg://", creator=self._connect, max_overflow=-1, pool_pre_ping=True, hide_parameters=True
        )

    @contextmanager
    def read(self) -> Iterator[Connection]:
        with translate_errors(), self.engine.connect() as db:
            yield db.execution_options(isolation_level="REPEATABLE READ", postgresql_readonly=True)
            db.commit()

    @contextmanager
    def write(self) -> Iterator[Connection]:
        with translate_errors(), self.engine.begin() as db:
            yield db

    def insert(self, table: Table) -> postgresql.Insert:
        return postgresql.insert(table)

    def _connect(self) -> psycopg.Connection[Any]:
        connection = psycopg.connect(**self._address)
        connection.execute(_DURABLE)
        connection.execute("SET default_transaction_isolation = 'read committed'")
        for name, seconds in self._timeouts.items():
            connection.execute("SELECT set_config(%s, %s, false)", [name, str(round(seconds * 1000))])
        connection.commit()
        return connection
