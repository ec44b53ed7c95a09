"""Export, with its changes shown first."""

from starlette.responses import Response

from collector.common.text import counted
from miner.export import formats
from miner.reports import queue_overview
from miner.scenarios import checksum
from miner.web.forms import ExportChoice, ExportRequest
from miner.web.request import RequestContext, route


def show(visit: RequestContext) -> Response:
    choice = visit.query(ExportChoice)
    return visit.page(
        "export.html",
        choice=choice,
        plan=choice.plan(visit.store),
        formats=formats.NAMES,
        services=queue_overview.scopes(visit.store)[0],
        commit=visit.store.settings.export.commit,
        redacting=visit.store.settings.redaction.enabled,
        schema_file=checksum.SCHEMA_FILE,
    )


def apply(visit: RequestContext) -> Response:
    form = visit.posted(ExportRequest)
    applied = form.apply(visit.store)
    committed = f" and made commit {applied.commit}" if applied.commit else ""
    left = f" Left {counted(len(applied.conflicts), 'edited file')} alone." if applied.conflicts else ""
    written = [change for change in applied.written if not change.follows]
    visit.tell(f"Wrote {counted(len(written), 'file')}{committed}.{left}")
    return visit.go("/export", service=form.service, format=form.format)


ROUTES = [
    route("GET", "/export", show),
    route("POST", "/export", apply),
    route("POST", "/export/download", lambda visit: visit.posted(ExportChoice).download(visit.store)),
]
