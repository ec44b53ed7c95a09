"""Export, with its changes shown first."""

from starlette.responses import Response

from collector.common.text import counted
from miner.export import formats
from miner.reports import queue_overview
from miner.scenarios import checksum
from miner.web.forms import ExportChoice, ExportRequest
from miner.web.request import RequestContext, route


def show(ctx: RequestContext) -> Response:
    choice = ctx.query(ExportChoice)
    return ctx.page(
        "export.html",
        choice=choice,
        plan=choice.plan(ctx.store),
        formats=formats.NAMES,
        services=queue_overview.scopes(ctx.store)[0],
        commit=ctx.store.settings.export.commit,
        redacting=ctx.store.settings.redaction.enabled,
        schema_file=checksum.SCHEMA_FILE,
    )


def apply(ctx: RequestContext) -> Response:
    form = ctx.posted(ExportRequest)
    applied = form.apply(ctx.store)
    committed = f" and made commit {applied.commit}" if applied.commit else ""
    left = f" Left {counted(len(applied.conflicts), 'edited file')} alone." if applied.conflicts else ""
    written = [change for change in applied.written if not change.follows]
    ctx.flash(f"Wrote {counted(len(written), 'file')}{committed}.{left}")
    return ctx.redirect("/export", service=form.service, format=form.format)


ROUTES = [
    route("GET", "/export", show),
    route("POST", "/export", apply),
    route("POST", "/export/download", lambda ctx: ctx.posted(ExportChoice).download(ctx.store)),
]
