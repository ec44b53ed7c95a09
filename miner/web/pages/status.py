"""What `collector status` knows, and the schedule."""

from starlette.responses import PlainTextResponse, Response

from collector.admin.status.findings import Finding
from collector.admin.status.report import survey
from miner import schedule
from miner.web.request import Visit, route


def show(visit: Visit) -> Response:
    status = survey(visit.store)
    findings: list[tuple[str | None, Finding]] = [(None, finding) for finding in status.findings]
    findings += [(one.service, finding) for one in status.services for finding in one.findings]
    findings.sort(key=lambda pair: pair[1].severity != "problem")
    return visit.page("status.html", status=status, findings=findings, schedule=schedule.status(visit.store))


ROUTES = [
    route("GET", "/status", show),
    route("GET", "/healthz", lambda _: PlainTextResponse("ok\n"), open_to_all=True),
]
