"""Export as the page and the API offer it: to the configured folder alone, or as a download."""

from pydantic import BaseModel
from starlette.responses import Response

from collector.store import Store
from miner.export import formats, planner, writer
from schemas.errors import ConflictError, FailmineError


class ExportChoice(BaseModel):
    service: str | None = None
    format: str = formats.NATIVE


class ExportRequest(ExportChoice):
    fingerprint: str | None = None  # of the plan that was shown
    commit: bool = False
    force: bool = False


def plan(store: Store, choice: ExportChoice) -> planner.Plan:
    return planner.plan(store, store.settings.export.repo, format_name=choice.format, service=choice.service)


def apply(store: Store, order: ExportRequest) -> writer.Applied:
    planned = plan(store, order)
    if order.fingerprint not in (None, planned.fingerprint):
        raise ConflictError("the labels or the files changed after you looked. Reload to see the changes, then export.")
    return writer.apply(store, planned, force=order.force, commit=order.commit)


def download(store: Store, choice: ExportChoice) -> Response:
    planned = planner.plan(store, None, format_name=choice.format, service=choice.service)
    if not planned.changes:
        raise FailmineError("no case is labelled yet, so there is nothing to download.")
    headers = {"content-disposition": 'attachment; filename="scenarios.zip"'}
    return Response(writer.archive(store, planned), media_type="application/zip", headers=headers)
