"""Finds the runs that users liked, and whose request was like a case's."""

import hashlib
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from threading import Lock
from typing import NamedTuple

import numpy as np

from collector.store import Store, conversations, queries, views
from miner.documents.words import words
from miner.grading.good_runs import GoodRun
from miner.labels.source_run import history_before
from miner.mining.ranking.neighbours import Index
from miner.mining.text import terms
from schemas.trajectory import Trajectory

MOST_CONVERSATIONS, MOST_TURNS = 2000, 20  # a service's latest liked ones, and the first turns of each
MOST_RUNS = 12
SIMILAR, AS_CLOSE_AS_THE_BEST = 0.4, 0.6
FAMILIAR = 0.25  # the share of a request's words that liked requests must have used
KEPT_SECONDS = 60  # the page asks again at every keystroke
_MESSAGES = 3  # "Yes, please" is only like another request together with the messages before it

_VOTED = """
    CREATE TEMP TABLE voted AS
    SELECT id, conversation_id, started_at, left(user_message, 1000) AS request, crashed, user_feedback
    FROM internal.rated WHERE service = $1 AND (user_feedback = 'positive' OR conversation_id IN (
        SELECT conversation_id FROM internal.rated WHERE service = $1 AND user_feedback = 'positive'
        GROUP BY ALL ORDER BY max(started_at) DESC LIMIT {most}))"""
_LIKED = """
    SELECT list(id ORDER BY started_at, id)[:{turns}], list(request ORDER BY started_at, id)[:{turns}]
    FROM ({keyed}) GROUP BY conversation_key
    HAVING bool_or(user_feedback = 'positive') AND NOT bool_or(crashed OR coalesce(user_feedback = 'negative', false))
    ORDER BY max(started_at) DESC, conversation_key LIMIT {most}"""
_CONTENTS = "SELECT id, hash(t) FROM (SELECT * EXCLUDE (tools, system_prompt) FROM internal.rated WHERE {among}) t"


def _digest(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()


def _request(messages: Sequence[str | None], at: int) -> set[str]:
    """Ids and amounts say whose request it is, not what is asked."""
    said = " ".join((message or "")[:1000] for message in messages[max(0, at + 1 - _MESSAGES) : at + 1])
    return set(filter(str.isalpha, words(said)))


class _Place(NamedTuple):
    ids: tuple[str, ...]  # of a conversation's turns
    at: int


@dataclass
class _Service:
    places: list[_Place]
    times: dict[str, str]  # when each turn started
    vocabulary: set[str]
    index: Index
    files: views.ViewFiles  # while they are the same, reading again would give the same
    until: float
    requests: str  # a digest of what the index was made from
    near: dict[str, dict[_Place, GoodRun]] = field(default_factory=dict)  # by focus turn, for the last few cases
    contents: dict[str, int] | None = None  # a hash of each turn
    digest: str | None = None


class LikedRuns:
    """A conversation is liked if it has a positive vote, no negative one and no crash."""

    def __init__(self, store: Store, clock: Callable[[], float] = time.monotonic) -> None:
        self._store, self._clock, self._lock = store, clock, Lock()
        self._services: dict[str, _Service] = {}

    def near(self, turns: Sequence[Trajectory], focus: int) -> list[GoodRun]:
        """The closest turn of each of the closest conversations."""
        turn = turns[focus]
        with self._lock:
            service = self._service(turn.service)
            if turn.id not in service.near:
                recent = list(service.near.items())[-7:]
                service.near = dict([*recent, (turn.id, self._runs(service, _closest(service, turns, focus)))])
            return list(service.near[turn.id].values())

    def digest(self, service: str) -> str:
        """While this stays the same, so does every answer of `near` for the service."""
        with self._lock:
            kept = self._service(service)
            kept.digest = kept.digest or _digest(kept.requests, sorted(self._contents(kept).items()))
            return kept.digest

    def digest_near(self, turns: Sequence[Trajectory], focus: int) -> str:
        """While this stays the same, so does the answer of `near` for this turn. It reads no run."""
        with self._lock:
            service = self._service(turns[focus].service)
            contents = self._contents(service)
            return _digest([(place, [*map(contents.get, place.ids)]) for place in _closest(service, turns, focus)])

    def _service(self, name: str) -> _Service:
        for one, kept in list(self._services.items()):
            if kept.until <= self._clock():
                kept.until = self._clock() + KEPT_SECONDS
                if kept.files != self._files():
                    del self._services[one]
        if name not in self._services:
            self._services[name] = self._read(name)
        return self._services[name]

    def _contents(self, service: _Service) -> dict[str, int]:
        if service.contents is None:
            with self._store.query(public=False) as connection:
                among = queries.ids_condition(connection, [place.ids[place.at] for place in service.places])
                service.contents = dict(connection.execute(_CONTENTS.format(among=among)).fetchall())
        return service.contents

    def _files(self) -> views.ViewFiles:
        return views.current_files(self._store)._replace(cases=[])

    def _read(self, service: str) -> _Service:
        files = self._files()
        splits = conversations.split_shared_ids("(FROM internal.trajectories SEMI JOIN voted USING (id))")
        keyed = conversations.with_keys("voted", f"({splits})")
        with self._store.query(public=False) as connection:
            connection.execute(_VOTED.format(most=MOST_CONVERSATIONS), [service])
            liked = connection.execute(_LIKED.format(keyed=keyed, turns=MOST_TURNS, most=MOST_CONVERSATIONS)).fetchall()
            times = dict(connection.execute("SELECT id, started_at::VARCHAR FROM voted").fetchall())
        places = [_Place(tuple(ids), at) for ids, _ in liked for at in range(len(ids))]
        requests = [[_request(messages, at) for at in range(len(messages))] for _, messages in liked]
        # A word that only one user wrote, such as a name, would outweigh all that two requests share.
        users = Counter(word for own in requests for word in set().union(*own))
        vocabulary = {word for word, count in users.items() if count > 1 or len(liked) < MOST_RUNS}
        index = Index([terms(request & vocabulary) for own in requests for request in own])
        return _Service(places, times, vocabulary, index, files, self._clock() + KEPT_SECONDS, _digest(liked))

    def _runs(self, service: _Service, places: list[_Place]) -> dict[_Place, GoodRun]:
        """Cases of one mode are near the same runs, so those of the last few cases are not read again."""
        runs = {place: run for near in service.near.values() for place, run in near.items()}
        unread = [place for place in places if place not in runs]
        times = {turn_id: service.times[turn_id] for place in unread for turn_id in place.ids}
        read = {turn.id: turn for turn in queries.by_starts(self._store, times, ("tools", "system_prompt"))}
        for place in unread:
            if read.keys() >= set(place.ids):
                turns = [read[it] for it in place.ids]
                runs[place] = GoodRun(history_before(turns, place.at), turns[place.at :])
        return {place: runs[place] for place in places if place in runs}


def _closest(service: _Service, turns: Sequence[Trajectory], focus: int) -> list[_Place]:
    own = {turn.id for turn in turns}
    others = np.array([own.isdisjoint(place.ids) for place in service.places], np.bool_)
    request = _request([turn.user_message for turn in turns], focus)
    familiar = request & service.vocabulary
    if not (familiar and others.any()) or len(familiar) < FAMILIAR * len(request):
        return []
    positions, similarities = service.index.nearest(terms(familiar), MOST_RUNS * MOST_TURNS, among=others)
    best: dict[tuple[str, ...], _Place] = {}
    for position, similarity in zip(positions, similarities, strict=True):
        if similarity >= max(SIMILAR, AS_CLOSE_AS_THE_BEST * similarities[0]):
            best.setdefault(service.places[position].ids, service.places[position])
    return list(best.values())[:MOST_RUNS]
