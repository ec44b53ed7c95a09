"""The catalog's tables, one module an area. A change to one needs a migration in `migrations/versions`.

A new SQLite catalog is made from these, and one in PostgreSQL by the migrations. So only those hold PostgreSQL's
options, which would load its dialect at every start.
"""

from __future__ import annotations

import importlib
import pkgutil
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sqlalchemy import Table


def all_tables() -> list[Table]:
    """Every table, each after those that it refers to."""
    from collector.store.tables.base import metadata

    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    return metadata.sorted_tables
