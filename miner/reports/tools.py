"""The tools that a window's runs called or were offered, and whether each changes things."""

from pydantic import BaseModel, TypeAdapter

from collector.store import Store, queries
from miner.tools.effects import Effects
from schemas.selection import Selection
from schemas.trajectory import ToolDefinition

_DEFINITIONS = TypeAdapter(list[ToolDefinition])


class ToolUsage(BaseModel):
    service: str
    name: str
    calls: int
    changes: bool
    source: str


def list_tools(store: Store, selection: Selection) -> list[ToolUsage]:
    where, parameters = queries.condition(selection)
    offered: dict[str, dict[str, ToolDefinition]] = {}
    with store.query() as connection:
        counting = f"SELECT service, name, count(*) FROM tool_calls WHERE {where} GROUP BY ALL"
        calls = {(service, name): count for service, name, count in connection.execute(counting, parameters).fetchall()}
        lists = f"""
            SELECT service, tools FROM internal.trajectories WHERE {where} AND tools IS NOT NULL
            GROUP BY ALL ORDER BY max(started_at)
        """
        for service, definitions in connection.execute(lists, parameters).fetchall():
            offered.setdefault(service, {}).update((it.name, it) for it in _DEFINITIONS.validate_json(definitions))
    every = sorted(calls.keys() | {(service, name) for service, named in offered.items() for name in named})
    effects = {service: Effects(store.settings.mining, offered.get(service, {}).values()) for service in dict(every)}
    return [
        ToolUsage(
            service=service, name=name, calls=calls.get((service, name), 0), **effects[service].explain(name)._asdict()
        )
        for service, name in every
    ]
