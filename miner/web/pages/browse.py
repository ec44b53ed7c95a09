"""Any production run, and a way to queue it."""

from starlette.responses import Response

from collector.store import queries
from miner.mining.findings import signals_of
from miner.queue import case_queue
from miner.reports import traffic
from miner.reports.evals import all_verdicts
from miner.reports.filters import TrajectoryFilter
from miner.web.forms import EnqueueForm
from miner.web.pages.parts import show_part
from miner.web.request import RequestContext, route
from miner.web.transcript import lay_out_turns
from schemas.errors import NotFoundError


def listing(visit: RequestContext) -> Response:
    wanted = visit.query(TrajectoryFilter)
    runs, more = traffic.list_runs(visit.store, wanted)
    return visit.page("browse.html", wanted=wanted, runs=runs, more=more, scopes=traffic.scopes(visit.store))


def show(visit: RequestContext) -> Response:
    run = traffic.get_run(visit.store, visit["trajectory_id"])
    turns, at = traffic.turns_around(visit.store, run)
    votes = queries.feedback_on(visit.store, [turn.id for turn in turns])
    laid_out = lay_out_turns(turns, signals_of(visit.store, turns), votes, at)
    context = {"run": run, "passages": laid_out, "focus": at}
    if visit.is_scripted:
        return visit.render("peek.html", **context)
    return visit.page("trajectory.html", **context, **all_verdicts(visit.store, run.id))


def part(visit: RequestContext) -> Response:
    """With the turns around it, since one of them may name a credential that this one only repeats."""
    if visit["turn"]:
        raise NotFoundError("a run has only one turn.")
    return show_part(visit, *traffic.turns_around(visit.store, traffic.get_run(visit.store, visit["trajectory_id"])))


def enqueue(visit: RequestContext) -> Response:
    reason = visit.posted(EnqueueForm).reason
    case, is_new = case_queue.enqueue_by_hand(visit.store, visit["trajectory_id"], by=visit.by, reason=reason)
    visit.tell("Added to the queue." if is_new else "This conversation already has a case. Here it is.")
    return visit.go(f"/cases/{case.case_id}")


ROUTES = [
    route("GET", "/trajectories", listing),
    route("GET", "/trajectories/{trajectory_id}", show),
    route("POST", "/trajectories/{trajectory_id}/queue", enqueue),
    route("GET", "/trajectories/{trajectory_id}/turns/{turn:int}/{part}/{number:int}", part),
]
