"""Runs that are spread over several traces: one stops after asking for tools, and another starts with their results."""

from __future__ import annotations

from hashlib import blake2b
from typing import NamedTuple

from collector.dialects.identity import IdentityReader
from collector.normalize.runs import Run
from collector.normalize.steps import latest_exchange
from schemas.jsontext import dumps
from schemas.trajectory import Message, ToolCall

_DAY = 86_400 * 10**9
_AFTER_MIDNIGHT = 3_600 * 10**9  # how long a run from the day before may still be continued


class RunBreak(NamedTuple):
    """A point where a run stops after asking for tools, or starts from their results."""

    run: Run
    time: int
    asks: bool  # otherwise it resumes
    point: bytes  # a digest of who is talking and what has been said
    calls: list[ToolCall]

    def links(self) -> set[bytes]:
        days = {self.time // _DAY} if self.asks else {self.time // _DAY, (self.time - _AFTER_MIDNIGHT) // _DAY}
        return {blake2b(b"%d %b" % (day, self.point), digest_size=16).digest() for day in days}


def find_breaks(run: Run, identities: IdentityReader) -> list[RunBreak]:
    if not run.calls:
        return []
    spoken = run.spoken
    first, last = spoken[0], spoken[-1]
    resumes = bool(first.prompt) and first.prompt[-1].role == "tool"
    asks = last.wants_tools and last.replied
    if not resumes and not asks:
        return []
    emitter = run.head.facts.span.emitter
    who = (emitter.service, *identities.identity([node.facts for node in run.nodes + run.around], emitter.resource)[:2])
    ends = []
    if resumes:
        start, calls, results = latest_exchange(first.prompt)
        ids = [result.call_id or "" for result in results]
        point = _point(who, first.prompt[:start], ids if all(ids) else [call.name for call in calls])
        ends.append(RunBreak(run, first.node.start, False, point, calls))
        if last.error and first is last:  # whatever tries again starts from the same point
            ends.append(RunBreak(run, first.node.start + 1, True, point, calls))
    if asks:
        ids = [call.id for call in last.requests]
        marks = ids if all(ids) else [call.name for call in last.requests]
        points = {_point(who, last.prompt, marks)}
        if all(ids):  # where the provider keeps the history, the next call sends nothing but results
            points.add(_point(who, [], marks))
        ends += [RunBreak(run, last.node.start + 1, True, point, last.requests) for point in sorted(points)]
    return ends


def _point(who: tuple[str | None, ...], history: list[Message], marks: list[str]) -> bytes:
    # The model's own words are left out: some instrumentations lose or reword them when they are sent again.
    heard = [message.content for message in history if message.role in ("user", "tool")]
    return blake2b(dumps([who, heard, sorted(marks)]).encode(), digest_size=16).digest()


def join_runs(runs: list[Run], ends: list[RunBreak]) -> list[Run]:
    """The runs, with each one that continues another appended to it. If two could, neither is."""
    following = _pairs(ends)
    continuations = set(following.values())
    joined = []
    for run in runs:
        if run not in continuations:
            chain = [run]
            while chain[-1] in following:
                chain.append(following[chain[-1]])
            joined.append(_concatenated(chain) if len(chain) > 1 else run)
    return joined


def _pairs(ends: list[RunBreak]) -> dict[Run, Run]:
    waiting: dict[bytes, list[RunBreak]] = {}
    taken: dict[bytes, RunBreak] = {}
    following: dict[Run, Run] = {}
    for end in sorted(ends, key=lambda end: (end.time, not end.asks)):
        askers = waiting.setdefault(end.point, [])
        if end.asks:
            askers.append(end)
            continue
        fitting = [asker for asker in askers if _fits(asker, end)]
        if len(fitting) == 1 and fitting[0].run not in following:
            askers.remove(fitting[0])
            taken[end.point], following[fitting[0].run] = fitting[0], end.run
        elif not fitting and end.point in taken and _fits(taken[end.point], end):
            following.pop(taken[end.point].run, None)  # a second continuation of the same call
    return following


def _fits(asker: RunBreak, resumer: RunBreak) -> bool:
    if asker.run.trace_ids == resumer.run.trace_ids:
        return False
    if len(asker.calls) != len(resumer.calls):
        return True  # the calls were not sent again, so only their results can tell
    return all(a.name == b.name and a.args == b.args for a, b in zip(asker.calls, resumer.calls, strict=True))


def _concatenated(chain: list[Run]) -> Run:
    return Run(
        trace_ids=list(dict.fromkeys(trace_id for run in chain for trace_id in run.trace_ids)),
        calls=[call for run in chain for call in run.calls],
        executions=[execution for run in chain for execution in run.executions],
        nodes=[node for run in chain for node in run.nodes],
        around=[node for run in chain for node in run.around],
        inherited=[node for run in chain for node in run.inherited],
    )
