"""Puts the page together."""

from jinja2 import Environment, PackageLoader, StrictUndefined
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.routing import Mount
from starlette.staticfiles import StaticFiles

from collector.common.http.body import BodyLimitMiddleware
from collector.store import Store
from miner.labels.masks import HIDDEN, hidden
from miner.web import outline, text
from miner.web.api import cases, reports
from miner.web.auth import Authenticator
from miner.web.cache import ResultCache
from miner.web.guards import Guard
from miner.web.pages import browse, case, decisions, editor, export, modes, queue, signin, status, trends, trials
from miner.web.request import MAX_BODY_BYTES, link, refuse

_VIEWS = (queue, case, editor, decisions, export, browse, modes, trends, trials, status, signin, cases, reports)


def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("miner.web"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.filters |= text.FILTERS | {"outline": outline.outline, "gist": outline.gist, "hidden": hidden}
    templates.globals |= {"link": link, "note": None, "HIDDEN": HIDDEN}
    return templates


def application(store: Store) -> Starlette:
    static = Mount("/static", StaticFiles(packages=[("miner.web", "static")]))
    app = Starlette(
        routes=[static, *(route for view in _VIEWS for route in view.ROUTES)],
        middleware=[Middleware(Guard, store.settings.web), Middleware(BodyLimitMiddleware, 8 * MAX_BODY_BYTES)],
        exception_handlers={HTTPException: refuse},
    )
    app.state.store, app.state.door, app.state.templates = store, Authenticator(store.settings), _templates()
    app.state.notes, app.state.slow = {}, ResultCache()
    return app
