"""A case, on one screen."""

from functools import partial

from starlette.responses import Response

from miner.mining.modes import known_modes
from miner.queue import case_queue, decisions
from miner.queue.transcripts import transcript
from miner.reports.filters import QueueScope
from miner.web.editor.state import EditorState
from miner.web.pages.editor import editor_context
from miner.web.pages.parts import show_part
from miner.web.request import RequestContext, route
from miner.web.transcript import compare_tools, lay_out_turns

_CANDIDATES = 40


def show(visit: RequestContext) -> Response:
    store = visit.store
    found = case_queue.find(store, visit["case_id"])
    if found and found.case_id != visit["case_id"]:
        return visit.go(f"/cases/{found.case_id}")
    state = EditorState.open(store, visit["case_id"], visit.by)
    seen, scope = state.seen, visit.query(QueueScope)
    turns = seen.transcript.turns
    return visit.page(
        "case/page.html",
        **editor_context(state, state.label, state.version),
        scope=scope,
        turn_views=lay_out_turns(turns, state.signals, seen.transcript.feedback, seen.position, state.mask),
        comparison=compare_tools(turns, state.similar.tools) if state.similar else None,
        mode=known_modes(store, seen.case.service).get(seen.case.mode_id or ""),
        revisions=decisions.revisions(store, seen.case.case_id),
        waiting=case_queue.counts(store, scope.service, scope.environment)["open"],
    )


def part(visit: RequestContext) -> Response:
    return show_part(visit, transcript(visit.store, visit["case_id"]).turns)


def originals(visit: RequestContext) -> Response:
    """The cases that this one may be a duplicate of, those of its own mode first."""
    case = case_queue.get(visit.store, visit["case_id"])
    listed = partial(case_queue.entries, visit.store, None, case.service, limit=_CANDIDATES)
    others = {one.case_id: one for one in (*listed(mode_id=case.mode_id), *listed())}
    entries = [one for one in others.values() if one.case_id != case.case_id and one.status != "dismissed"]
    return visit.render("case/originals.html", case=case, entries=entries)


ROUTES = [
    route("GET", "/cases/{case_id}", show),
    route("GET", "/cases/{case_id}/originals", originals),
    route("GET", "/cases/{case_id}/turns/{turn:int}/{part}/{number:int}", part),
]
