"""The catalog's metadata, and column types that mean the same in SQLite and PostgreSQL."""

import hashlib
import re
from datetime import UTC, datetime

from sqlalchemy import (
    BigInteger,
    DateTime,
    Dialect,
    Integer,
    LargeBinary,
    MetaData,
    Text,
    TypeDecorator,
)

metadata = MetaData(
    naming_convention={
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "pk": "pk_%(table_name)s",
    }
)

# SQLite numbers only a key that is spelt INTEGER.
Serial = BigInteger().with_variant(Integer, "sqlite")

# The escape is U+FFFF, which is no character, so that nearly all text is stored as it is.
_ESCAPED = re.compile("\uffff([\uffff\u2400])|\u2400")


class UtcDateTime(TypeDecorator[datetime]):
    """A time in UTC. SQLite would drop the zone."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value.astimezone(UTC).replace(tzinfo=None) if value else None

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value.replace(tzinfo=UTC) if value else None


class UserText(TypeDecorator[str]):
    """Text from outside. PostgreSQL cannot hold NUL, so it is kept as the symbol for it, which is itself escaped."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        if not value:
            return value
        return value.replace("\uffff", "\uffff\uffff").replace("\u2400", "\uffff\u2400").replace("\x00", "\u2400")

    def process_result_value(self, value: str | None, dialect: Dialect) -> str | None:
        return _ESCAPED.sub(lambda found: found[1] or "\x00", value) if value and not value.isascii() else value


class UserKey(UserText):
    """Text from outside, in an index. PostgreSQL refuses an entry over 2,704 bytes, so a long one ends in its hash."""

    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        if value and len(encoded := value.encode()) > 1200:
            value = f"{value[:200]}\u2026{hashlib.sha256(encoded).hexdigest()}"
        return super().process_bind_param(value, dialect)


class BinaryTraceId(TypeDecorator[str]):
    """Hex outside and bytes inside, which halves the largest index."""

    impl = LargeBinary
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> bytes | None:
        return bytes.fromhex(value) if value else None

    def process_result_value(self, value: bytes | None, dialect: Dialect) -> str | None:
        return value.hex() if value else None
