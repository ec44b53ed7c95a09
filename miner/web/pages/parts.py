"""One long piece of a transcript, which the page fetches only when someone asks for it."""

import json
from collections.abc import Sequence

from starlette.responses import PlainTextResponse, Response

from miner.labels.masks import Mask
from miner.web.request import RequestContext
from miner.web.transcript import part
from schemas.errors import NotFoundError
from schemas.trajectory import Trajectory
from schemas.trial import Turn


def show_part(visit: RequestContext, turns: Sequence[Trajectory | Turn], at: int | None = None) -> Response:
    """The script gets an outline of its start. A link gets all of it, as plain text."""
    at = visit["turn"] if at is None else at
    if at >= len(turns):
        raise NotFoundError("the conversation has no such turn.")
    value = part(Mask([*turns]).apply(turns[at]), visit["part"], visit["number"])
    if visit.is_scripted:
        return visit.render("part.html", value=value)
    return PlainTextResponse(value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False))
