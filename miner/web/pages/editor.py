"""The label editor. Every change is posted here, kept as a half-written label, and answered with what to redraw."""

from typing import Any

from pydantic import BaseModel, Json
from starlette.responses import Response

from miner.labels import editor
from miner.labels.scenario import Preview
from miner.queue import claims, decisions, review, unfinished
from miner.reports.filters import QueueScope
from miner.web.editor import form, text
from miner.web.editor.actions import Done, act
from miner.web.editor.state import EditorState
from miner.web.pages.decisions import go_next
from miner.web.request import RequestContext, as_json, route
from schemas.case import Label
from schemas.errors import ConflictError, FailmineError

MOST_PREVIEWED = 60_000  # characters of the file


class EditorForm(BaseModel):
    """The hidden fields of the editor, and the button that was pressed."""

    label: Json[Label]
    version: int
    action: str = "type"
    showing: str = "label"


def editor_context(desk: EditorState, label: Label, version: int) -> dict[str, Any]:
    label = desk.mask.apply(label)
    return {
        "desk": desk,
        "case": desk.seen.case,
        "label": label,
        "version": version,
        "calls": form.call_forms(label, desk.masked),
        "texts": form.field_texts(label),
        "marks": editor.read_marks(label, desk.masked),
        "last_turn": editor.last_turn(label, desk.masked),
        "phrasing": text,
    }


def _preview(desk: EditorState, label: Label) -> tuple[Preview | None, text.Verdict]:
    try:
        preview = review.preview(desk.store, desk.seen, label)
    except FailmineError as error:
        return None, text.Verdict("warn", "This label makes no test yet", str(error))
    blank = preview.proved.proof != "fails_source" and text.says_nothing(label)
    return preview, text.NOTHING_YET if blank else text.VERDICTS[preview.proved.proof]


def _redrawn(
    visit: RequestContext, desk: EditorState, sheet: EditorForm, done: Done, problems: dict[str, str], doubt: bool
) -> Response:
    context = editor_context(desk, done.label, sheet.version)
    preview, verdict = _preview(desk, done.label)
    context |= {"preview": preview, "verdict": verdict, "doubt": doubt, "most": MOST_PREVIEWED, "problems": problems}
    # Fields are left alone while someone types in them, and while one holds text that the label could not take.
    typing = sheet.action in ("type", "look", "save") or problems
    parts = ["proof", *(["file"] if sheet.showing == "file" else []), *([] if typing else ["fields"])]
    drawn = {part: bytes(visit.render(f"case/{part}.html", **context).body).decode() for part in parts}
    return as_json(
        {
            "parts": drawn | {f"answers-{index}": call.remark for index, call in enumerate(context["calls"])},
            "marks": {f"{place.turn} {place.call}": mark for place, mark in context["marks"].items()},
            "last_turn": context["last_turn"],
            "expected": [call.name for call in done.label.expected_calls],
            "problems": problems,
            "said": f"{done.said} {verdict.title}.".strip(),
            "attend": "anyway" if doubt else done.attend,
        }
    )


def edit(visit: RequestContext) -> Response:
    sheet, desk = visit.posted(EditorForm), EditorState.open(visit.store, visit["case_id"], visit.by)
    case = desk.seen.case
    typed, problems = form.read(desk.mask.apply(sheet.label), desk.masked, visit.form)
    label = desk.mask.restore(typed)
    done, doubt = Done(label, ""), False
    if sheet.action in ("save", "save anyway") and not problems:
        doubt = sheet.action == "save" and _is_doubtful(desk, label)
        if not doubt:
            return _save(visit, desk, label, sheet.version)
    elif sheet.action not in ("type", "look") and not problems:
        done = act(desk.mask.apply(label), desk.masked, sheet.action, visit.form)
        done = done._replace(label=desk.mask.restore(done.label))
    if sheet.action not in ("look", "save") or done.label != desk.mask.restore(sheet.label):
        desk.keep(done.label, sheet.version)
    if case.status == "open":
        claims.claim(visit.store, case.case_id, by=visit.by)
    return _redrawn(visit, desk, sheet, done, problems, doubt) if visit.is_scripted else _back(visit)


def _is_doubtful(desk: EditorState, label: Label) -> bool:
    """One key saves, so a slip of the finger must not make a test that catches nothing."""
    verdict = _preview(desk, label)[1]
    return verdict not in (text.VERDICTS["fails_source"], text.VERDICTS["judge_only"])


def _save(visit: RequestContext, desk: EditorState, label: Label, version: int) -> Response:
    try:
        case, _ = decisions.save_label(visit.store, visit["case_id"], label, by=visit.by, version=version)
    except ConflictError:
        desk.keep(label, version)
        if EditorState.open(visit.store, visit["case_id"], visit.by).seen.case.version == version:
            raise
        return _back(visit)  # the case's page shows both labels, and asks which stays
    unfinished.discard(visit.store, case.case_id, by=visit.by)
    return go_next(visit, "Label saved.", case)


def _back(visit: RequestContext) -> Response:
    return visit.go(f"/cases/{visit['case_id']}", **dict(visit.query(QueueScope)))


class VersionForm(BaseModel):
    version: int


def keep_mine(visit: RequestContext) -> Response:
    """Having seen what someone else did, go on with one's own label."""
    desk = EditorState.open(visit.store, visit["case_id"], visit.by)
    desk.keep(desk.label, visit.posted(VersionForm).version)
    return _back(visit)


def start_over(visit: RequestContext) -> Response:
    unfinished.discard(visit.store, visit["case_id"], by=visit.by)
    return _back(visit)


def catch_up(visit: RequestContext) -> Response:
    """Take in turns and votes that came after the case was queued. The script asks once the case is on screen."""
    untouched = EditorState.open(visit.store, visit["case_id"], visit.by).begun is None
    if untouched and review.refresh(visit.store, visit["case_id"], by=visit.by):
        return _back(visit)
    return Response(status_code=204)


ROUTES = [
    route("POST", "/cases/{case_id}/edit", edit),
    route("POST", "/cases/{case_id}/keep-mine", keep_mine),
    route("POST", "/cases/{case_id}/start-over", start_over),
    route("POST", "/cases/{case_id}/catch-up", catch_up),
]
