"""What a person can do with a case besides labelling it, and the step to the next one."""

from pydantic import BaseModel
from starlette.responses import Response

from miner.labels.editor import changed, last_turn
from miner.queue import case_queue, claims, decisions
from miner.reports.filters import QueueScope
from miner.web.editor.state import EditorState
from miner.web.request import RequestContext, route
from schemas.case import Case
from schemas.errors import FailmineError


class DecisionForm(BaseModel):
    version: int
    reason: str = ""
    details: str = ""
    original: str = ""
    typed: str = ""
    trajectory_id: str = ""


def go_next(visit: RequestContext, said: str, left: Case | None = None) -> Response:
    """Claim the next case and go to it, or to the queue if none waits. `left` is the case just decided."""
    scope = visit.query(QueueScope)
    following = claims.claim_next(visit.store, by=visit.by, excluding=[left.case_id] if left else [], **dict(scope))
    if following is None:
        visit.tell(f"{said} No other case is waiting for you{' in this mode' if scope.mode_id else ''}.".strip(), left)
        return visit.go("/", service=scope.service, environment=scope.environment)
    if said:
        visit.tell(said, left)
    return visit.go(f"/cases/{following.case_id}", **dict(scope))


def _stay(visit: RequestContext, said: str, case: Case, undoable: bool = True) -> Response:
    visit.tell(said, case if undoable else None)
    return visit.go(f"/cases/{case.case_id}", **dict(visit.query(QueueScope)))


def skip(visit: RequestContext) -> Response:
    state = EditorState.open(visit.store, visit["case_id"], visit.by)
    case = decisions.skip(visit.store, visit["case_id"], by=visit.by, version=visit.posted(DecisionForm).version)
    _carry_over(state, case)
    return go_next(visit, "Skipped. It waits at the back of the queue.", case)


def _carry_over(state: EditorState, case: Case) -> None:
    """A person's own change to a case is no conflict with their half-written label."""
    if state.seen.unfinished_label and state.version == case.version - 1:
        state.keep(state.seen.unfinished_label, case.version)


def dismiss(visit: RequestContext) -> Response:
    given = visit.posted(DecisionForm)
    reason = ": ".join(filter(None, [given.reason, given.details]))
    case = decisions.dismiss(visit.store, visit["case_id"], reason, by=visit.by, version=given.version)
    return go_next(visit, "Dismissed.", case)


def duplicate(visit: RequestContext) -> Response:
    given = visit.posted(DecisionForm)
    named = (given.typed or given.original).partition("?")[0].rpartition("/cases/")[2]
    original = case_queue.find(visit.store, named) if named else None
    if original is None:
        raise FailmineError("choose the case that shows the same failure, or paste its link.")
    case = decisions.mark_duplicate(visit.store, visit["case_id"], original.case_id, by=visit.by, version=given.version)
    return go_next(visit, "Marked as a duplicate.", case)


def reopen(visit: RequestContext) -> Response:
    state = EditorState.open(visit.store, visit["case_id"], visit.by)
    case = decisions.reopen(visit.store, visit["case_id"], by=visit.by, version=visit.posted(DecisionForm).version)
    _carry_over(state, case)
    return _stay(visit, "The case is open again.", case)


def undo(visit: RequestContext) -> Response:
    before = EditorState.open(visit.store, visit["case_id"], visit.by)
    case = decisions.undo(visit.store, visit["case_id"], by=visit.by, version=visit.posted(DecisionForm).version)
    _carry_over(before, case)
    if (
        before.seen.case.status == "labelled"
        and case.status == "open"
        and before.seen.label
        and not before.seen.unfinished_label
    ):
        before.keep(before.seen.label, case.version)  # whoever undoes a save wants to mend that label, not lose it
    return _stay(visit, "Undone.", case, undoable=False)


def move_focus(visit: RequestContext) -> Response:
    given, before = visit.posted(DecisionForm), EditorState.open(visit.store, visit["case_id"], visit.by)
    case = decisions.move_focus(visit.store, visit["case_id"], given.trajectory_id, by=visit.by, version=given.version)
    if label := before.seen.unfinished_label or before.seen.label:
        after = EditorState.open(visit.store, case.case_id, visit.by)
        followups = after.context.followups_to(last_turn(label, before.context))
        after.keep(changed(label, followups=followups, input=None, history=None, model_replies=None), case.version)
    return _stay(visit, "The test now starts at that turn.", case)


ROUTES = [
    route("POST", "/next", lambda visit: go_next(visit, "")),
    route("POST", "/cases/{case_id}/skip", skip),
    route("POST", "/cases/{case_id}/dismiss", dismiss),
    route("POST", "/cases/{case_id}/duplicate", duplicate),
    route("POST", "/cases/{case_id}/reopen", reopen),
    route("POST", "/cases/{case_id}/undo", undo),
    route("POST", "/cases/{case_id}/focus", move_focus),
]
