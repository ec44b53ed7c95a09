"""Failure modes."""

from collections import Counter

from starlette.responses import Response

from miner.mining.modes import modes
from miner.queue import case_queue
from miner.reports import traffic
from miner.reports.filters import Window
from miner.web.request import RequestContext, route


def show(visit: RequestContext) -> Response:
    return visit.page("modes.html", wanted=visit.query(Window), scopes=traffic.scopes(visit.store))


def table(visit: RequestContext) -> Response:
    """Grouping reads the whole window, so the page comes first and this follows."""
    wanted = visit.query(Window)
    found, at = visit.slow.get(repr(wanted), lambda: modes(visit.store, wanted.selection))
    waiting = Counter(
        case.mode_id for case in case_queue.cases(visit.store, "open", wanted.service, wanted.environment)
    )
    return visit.render("mode_table.html", wanted=wanted, modes=found, waiting=waiting, at=at)


ROUTES = [route("GET", "/modes", show), route("GET", "/modes/table", table)]
