"""The queue, labels and export."""

from collections.abc import Callable
from typing import Any

from pydantic import BaseModel, Field
from starlette.responses import Response

from miner.labels.scenario import Preview
from miner.mining.sample import sample
from miner.queue import case_queue, claims, decisions, review
from miner.reports import queue_overview
from miner.reports.filters import QueueFilter, QueueScope, Window
from miner.web import export_request
from miner.web.editor.state import EditorState
from miner.web.export_request import Choice, ExportRequest
from miner.web.pages.browse import EnqueueForm
from miner.web.request import RequestContext, as_json, route
from schemas.case import Case, Label


class CaseChangeBody(BaseModel):
    version: int | None = None


class Labelling(CaseChangeBody):
    label: Label


class Dismissal(CaseChangeBody):
    reason: str


class Duplication(CaseChangeBody):
    original: str


class Move(CaseChangeBody):
    trajectory_id: str
    step: int | None = None


class Sampling(Window):
    limit: int | None = Field(None, ge=1, le=100_000)
    silent: int | None = Field(None, ge=0)
    dry_run: bool = False


class Queueing(EnqueueForm):
    trajectory_id: str


def listing(visit: RequestContext) -> Response:
    wanted = visit.query(QueueFilter)
    found = queue_overview.listing(visit.store, wanted)
    counts = case_queue.counts(visit.store, wanted.service, wanted.environment)
    return as_json({"cases": found.entries, "more": found.more, "counts": counts})


def show(visit: RequestContext) -> Response:
    desk = EditorState.open(visit.store, visit["case_id"], visit.by)
    seen = desk.seen
    return as_json(
        {
            "case": seen.case,
            "complaint": seen.complaint,
            "transcript": seen.transcript,
            "focus": seen.position,
            "signals": desk.signals,
            "similar": desk.similar,
            "draft": desk.draft,
            "label": seen.label,
            "claim": seen.claim,
            "revisions": decisions.revisions(visit.store, seen.case.case_id),
        }
    )


def _previewed(preview: Preview) -> dict[str, Any]:
    return {
        "scenario": preview.scenario,
        "yaml": preview.text,
        "proof": preview.proved.proof,
        "reasons": preview.proved.reasons,
        "replacements": preview.replacements,
        "warnings": preview.warnings,
    }


def preview(visit: RequestContext) -> Response:
    seen = review.review(visit.store, visit["case_id"])
    return as_json(_previewed(review.preview(visit.store, seen, visit.posted(Labelling).label)))


def label(visit: RequestContext) -> Response:
    given = visit.posted(Labelling)
    case, made = decisions.save_label(visit.store, visit["case_id"], given.label, by=visit.by, version=given.version)
    return as_json({"case": case, **_previewed(made)})


def _deciding(decide: Callable[..., Case], body: type[CaseChangeBody]) -> Callable[[RequestContext], Response]:
    """The fields of `body` after `version` are the decision's own arguments, in order."""

    def handle(visit: RequestContext) -> Response:
        version, *own = dict(visit.posted(body)).values()
        return as_json({"case": decide(visit.store, visit["case_id"], *own, by=visit.by, version=version)})

    return handle


def enqueue(visit: RequestContext) -> Response:
    given = visit.posted(Queueing)
    case, is_new = case_queue.enqueue_by_hand(visit.store, given.trajectory_id, by=visit.by, reason=given.reason)
    return as_json({"case": case}, 201 if is_new else 200)


def claim_next(visit: RequestContext) -> Response:
    return as_json({"case": claims.claim_next(visit.store, by=visit.by, **dict(visit.posted(QueueScope)))})


def sample_now(visit: RequestContext) -> Response:
    given = visit.posted(Sampling)
    sampled = sample(visit.store, given.selection, given.limit, given.silent, dry_run=given.dry_run)
    picked = sampled.picks if given.dry_run else sampled.cases
    lines = [case_queue.line(one) for one in picked]
    return as_json({"cases": lines, "waiting": sampled.waiting, "explanation": sampled.explanation})


def export_plan(visit: RequestContext) -> Response:
    plan = export_request.plan(visit.store, visit.query(Choice))
    changes = [
        {"path": one.path.as_posix(), "action": one.action, "case_id": one.case_id, "why": one.why, "diff": one.diff}
        for one in plan.changes
        if not one.follows
    ]
    notes = {"refused": plan.refused, "retired": [path.as_posix() for path in plan.retired], "losses": plan.losses}
    return as_json({"folder": plan.folder, "fingerprint": plan.fingerprint, "changes": changes, **notes})


def export(visit: RequestContext) -> Response:
    applied = export_request.apply(visit.store, visit.posted(ExportRequest))
    written, conflicts = (
        [one.path.as_posix() for one in some if not one.follows] for some in (applied.written, applied.conflicts)
    )
    return as_json({"written": written, "conflicts": conflicts, "commit": applied.commit})


ROUTES = [
    route("GET", "/api/v1/cases", listing),
    route("POST", "/api/v1/cases", enqueue),
    route("POST", "/api/v1/cases/next", claim_next),
    route("GET", "/api/v1/cases/{case_id}", show),
    route("POST", "/api/v1/cases/{case_id}/preview", preview),
    route("POST", "/api/v1/cases/{case_id}/label", label),
    route("POST", "/api/v1/cases/{case_id}/skip", _deciding(decisions.skip, CaseChangeBody)),
    route("POST", "/api/v1/cases/{case_id}/dismiss", _deciding(decisions.dismiss, Dismissal)),
    route("POST", "/api/v1/cases/{case_id}/duplicate", _deciding(decisions.mark_duplicate, Duplication)),
    route("POST", "/api/v1/cases/{case_id}/reopen", _deciding(decisions.reopen, CaseChangeBody)),
    route("POST", "/api/v1/cases/{case_id}/focus", _deciding(decisions.move_focus, Move)),
    route("POST", "/api/v1/cases/{case_id}/undo", _deciding(decisions.undo, CaseChangeBody)),
    route("POST", "/api/v1/sample", sample_now),
    route("GET", "/api/v1/export", export_plan),
    route("POST", "/api/v1/export", export),
    route("POST", "/api/v1/export/download", lambda visit: export_request.download(visit.store, visit.posted(Choice))),
]
