"""What `collector status` knows, and the schedule."""

from starlette.responses import PlainTextResponse, Response

from collector.admin.status.findings import StatusFinding
from collector.admin.status.report import report_status
from miner import schedule
from miner.web.request import RequestContext, route


def show(visit: RequestContext) -> Response:
    status = report_status(visit.store)
    findings: list[tuple[str | None, StatusFinding]] = [(None, finding) for finding in status.findings]
    findings += [(one.service, finding) for one in status.services for finding in one.findings]
    findings.sort(key=lambda pair: pair[1].severity != "problem")
    return visit.page("status.html", status=status, findings=findings, schedule=schedule.status(visit.store))


ROUTES = [
    route("GET", "/status", show),
    route("GET", "/healthz", lambda _: PlainTextResponse("ok\n"), open_to_all=True),
]
