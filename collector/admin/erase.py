"""Works out all that erasing a user, a conversation or a trace must take, and adds its tombstones."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from sqlalchemy import select

from collector.maintenance.erasure.id_search import IdSearch
from collector.maintenance.erasure.scope import ErasureScope, find_scope
from collector.receiver.scrubber import make_scrubber
from collector.store import Store, files, integrity, queries, tombstones
from collector.store.database import chunks
from collector.store.tables.erasure import outside_copies
from collector.store.tables.queue import cases
from collector.store.tombstones import digest
from collector.worker.flush import flush

_IN_A_CLUSTER = "PostgreSQL's log and backups, and any old versions that the bucket keeps"
_CLOCKS_APART = 60 * 10**9  # batches are numbered by the clock of whichever worker makes them


@dataclass(frozen=True)
class ErasureTarget:
    """One of `user`, `conversation` and `trace`. `service` narrows a conversation."""

    user: str | None = None
    conversation: str | None = None
    trace: str | None = None
    service: str | None = None


@dataclass(frozen=True)
class Erasure:
    scope: ErasureScope
    began: int  # later batches were not searched
    trajectories: int  # not counting versions that were replaced
    other_users: int  # whose runs share a trace or a conversation with the target, and go too
    scenarios: list[str]  # exported from its cases, as SERVICE/ID
    copies: list[str]  # backups and snapshots that may hold it

    @property
    def counts(self) -> dict[str, int]:
        runs = self.scope.runs.values()
        return {
            "conversations": len({(run.service, run.conversation_id or run.id) for run in runs}),
            "trajectories": self.trajectories,
            "traces": len(self.scope.trace_ids),
            "votes": len(self.scope.vote_ids),
            "cases": len(self.scope.case_ids),
            "set_aside": len(self.scope.request_ids),
        }


def plan(store: Store, target: ErasureTarget) -> Erasure:
    """Work out what an erasure would take. It changes nothing, except to finish what was acknowledged."""
    flush(store)
    now, began = datetime.now(UTC), files.new_batch() - _CLOCKS_APART
    forms = [target]
    if scrub := make_scrubber(store):  # an id may be stored as its mark
        user = scrub.json(target.user, "user.id")
        conversation = scrub.json(target.conversation, "gen_ai.conversation.id")
        forms.append(replace(target, user=user, conversation=conversation))
    named = [key for form in forms for key in _digests(form)]
    search = IdSearch(ids={id_ for form in forms if (id_ := form.user or form.conversation or form.trace)})
    with store.catalog.lock("upkeep"):  # so that no file is replaced meanwhile
        damaged = integrity.check(store, thorough=True)
        scope = find_scope(store, dict.fromkeys(named, now), now, search, onward_from=target.trace)
    users = {run.user_id for run in scope.runs.values() if run.user_id}
    if target.conversation:
        # Only now, as it takes every user's turns. Whoever else comes to use the id is not refused.
        members = tombstones.user_digests(*users)
        for key in named:
            scope.tombstones |= dict.fromkeys(tombstones.conversation_digests(key, members), now)
    others = len(users - {form.user for form in forms}) if target.user else max(0, len(users) - 1)
    current = queries.by_ids(store, scope.runs, without=("steps", "history", "tools"))
    return Erasure(scope, began, len(current), others, _scenarios(store, scope), _copies(store, damaged))


def erase(store: Store, erasure: Erasure) -> dict[str, integrity.Damage]:
    """Returns the damaged files that are still there, which could be neither searched nor rewritten.

    Any flush or upkeep purges what the tombstones cover, so an interrupted erasure finishes by itself.
    """
    flush(store)  # what has come since the plan is in the store before the erasure, whatever its clock says
    with store.catalog.write() as db:
        tombstones.add_and_search(db, dict.fromkeys(erasure.scope.tombstones, datetime.now(UTC)), erasure.began)
    flush(store)
    return {name: damage for name, damage in integrity.check(store).items() if damage != "missing"}


def _digests(target: ErasureTarget) -> Iterator[str]:
    if target.user:
        yield digest("user", target.user)
    if target.conversation:
        yield digest("conversation", target.conversation, target.service)
    if target.trace:
        yield digest("trace", target.trace)


def _scenarios(store: Store, scope: ErasureScope) -> list[str]:
    exported = select(cases.c.service, cases.c.scenario_id).where(cases.c.scenario_id.is_not(None))
    with store.catalog.read() as db:
        queries = (exported.where(cases.c.case_id.in_(chunk)) for chunk in chunks({*scope.case_ids, *scope.trimmed}))
        return sorted(f"{service}/{scenario_id}" for query in queries for service, scenario_id in db.execute(query))


def _copies(store: Store, damaged: Mapping[str, integrity.Damage]) -> list[str]:
    """All of them: a run's date cannot rule one out, as its clock may be fast and its earlier turns expired."""
    with store.catalog.read() as db:
        places = [f"{c.kind} {c.path}" for c in db.execute(select(outside_copies).order_by(outside_copies.c.made_at))]
    places += [f"missing file {name}, wherever it is" for name, damage in damaged.items() if damage == "missing"]
    return [*places, _IN_A_CLUSTER] if store.shared else places
