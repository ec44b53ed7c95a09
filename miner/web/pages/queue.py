"""The queue."""

from collections import defaultdict

from starlette.responses import Response

from collector.common.text import counted
from miner import schedule
from miner.mining.modes import known_modes
from miner.mining.sample import sample
from miner.queue import case_queue
from miner.reports import queue_overview
from miner.reports.filters import QueueFilter, WindowFilter
from miner.web.request import RequestContext, route


def show(visit: RequestContext) -> Response:
    store, wanted = visit.store, visit.query(QueueFilter)
    entries, more = queue_overview.list_cases(store, wanted)
    groups = defaultdict(list)
    for entry in entries:
        groups[entry.mode_id].append(entry)
    return visit.page(
        "queue.html",
        wanted=wanted,
        groups=groups,
        more=more,
        counts=case_queue.counts(store, wanted.service, wanted.environment),
        decided=queue_overview.count_decided_this_week(store, wanted),
        unexported=queue_overview.count_unexported(store),
        modes=known_modes(store),
        scopes=queue_overview.scopes(store),
        schedule=schedule.status(store),
    )


def why_empty(visit: RequestContext) -> Response:
    """It counts the week's runs, so the page comes first and this follows."""
    window = visit.query(WindowFilter)
    why = queue_overview.why_empty(visit.store, window)
    return visit.render("why_empty.html", why=why, days=f"{window.days:g}", folder=visit.store.folder)


def sample_now(visit: RequestContext) -> Response:
    window = visit.posted(WindowFilter)
    sampled = sample(visit.store, window.selection)
    visit.tell(f"Added {counted(len(sampled.cases), 'case')}. {sampled.explanation or ''}")
    return visit.go("/", service=window.service, environment=window.environment)


ROUTES = [route("GET", "/", show), route("GET", "/why-empty", why_empty), route("POST", "/sample", sample_now)]
