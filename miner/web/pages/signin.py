"""Signing in, which without a token is only giving a name."""

import re

from starlette.responses import RedirectResponse, Response

from collector.common.http.errors import refusal_for
from miner.web.auth import COOKIE
from miner.web.request import RequestContext, route
from schemas.errors import FailmineError


def _local(path: str) -> str:
    """Only a path of this page, so that a link to the sign-in cannot lead on to another site."""
    return path if re.fullmatch(r"/(?![/\\])[!-~]*", path) else "/"


def show(visit: RequestContext) -> Response:
    return visit.render("signin.html", then=_local(visit.request.query_params.get("then", "/")), name="", problem=None)


def sign_in(visit: RequestContext) -> Response:
    name, then = visit.form.get("name", ""), _local(visit.form.get("then", "/"))
    response = RedirectResponse(then, 303)
    try:
        visit.door.sign_in(visit.request, response, name, visit.form.get("token", ""))
    except FailmineError as error:
        return visit.render("signin.html", refusal_for(error).http, then=then, name=name, problem=str(error))
    return response


def sign_out(visit: RequestContext) -> Response:
    visit.door.sign_out(visit.request)
    response = visit.go("/sign-in")
    response.delete_cookie(COOKIE)
    return response


ROUTES = [
    route("GET", "/sign-in", show, open_to_all=True),
    route("POST", "/sign-in", sign_in, open_to_all=True),
    route("POST", "/sign-out", sign_out, open_to_all=True),
]
