"""Trajectories, modes, trends, trials and status."""

from starlette.responses import Response

from collector.admin.status.report import report_status
from collector.store import queries
from miner import schedule
from miner.judge import records
from miner.judge.calibration import calibrate
from miner.mining.findings import signals_of
from miner.mining.modes import modes
from miner.reports import traffic
from miner.reports.filters import EvalFilter, Grouping, TrajectoryFilter, Window
from miner.results import history
from miner.web.pages.browse import trajectory_of
from miner.web.pages.trends import eval_points
from miner.web.pages.trials import TrialFilter, VerdictForm, failed_trials, rulings
from miner.web.request import RequestContext, as_json, route


def trajectories(visit: RequestContext) -> Response:
    runs, more = traffic.runs(visit.store, visit.query(TrajectoryFilter))
    return as_json({"trajectories": runs, "more": more})


def trajectory(visit: RequestContext) -> Response:
    run = trajectory_of(visit)
    turns = queries.conversation(visit.store, run)
    return as_json(
        {
            "trajectory": run,
            "conversation": [turn.id for turn in turns],
            "feedback": queries.feedback_on(visit.store, [run.id]),
            "signals": [signal for signal in signals_of(visit.store, turns) if signal.trajectory_id == run.id],
        }
    )


def failure_modes(visit: RequestContext) -> Response:
    return as_json({"modes": modes(visit.store, visit.query(Window).selection)})


def production(visit: RequestContext) -> Response:
    return as_json({"points": traffic.production(visit.store, visit.query(Grouping))})


def production_modes(visit: RequestContext) -> Response:
    return as_json({"modes": traffic.mode_trends(visit.store, visit.query(Grouping))})


def evals(visit: RequestContext) -> Response:
    return as_json({"points": eval_points(visit, visit.query(EvalFilter)), "calibration": calibrate(visit.store)})


def trials(visit: RequestContext) -> Response:
    found, more = failed_trials(visit, visit.query(TrialFilter))
    return as_json({"trials": found, "more": more})


def record_verdict(visit: RequestContext) -> Response:
    given = visit.posted(VerdictForm)
    ruled = records.record_verdict(visit.store, visit["subject_id"], given.item, given.verdict, visit.by, given.note)
    return as_json({"verdict": ruled})


def status(visit: RequestContext) -> Response:
    return as_json({"collector": report_status(visit.store), "schedule": schedule.status(visit.store)})


ROUTES = [
    route("GET", "/api/v1/trajectories", trajectories),
    route("GET", "/api/v1/trajectories/{trajectory_id}", trajectory),
    route("GET", "/api/v1/modes", failure_modes),
    route("GET", "/api/v1/trends/production", production),
    route("GET", "/api/v1/trends/modes", production_modes),
    route("GET", "/api/v1/trends/evals", evals),
    route("GET", "/api/v1/trials", trials),
    route(
        "GET", "/api/v1/trials/{subject_id}", lambda v: as_json({"trial": history.kept_trial(v.store, v["subject_id"])})
    ),
    route("GET", "/api/v1/verdicts/{subject_id}", lambda visit: as_json(rulings(visit, visit["subject_id"]))),
    route("POST", "/api/v1/verdicts/{subject_id}", record_verdict),
    route("GET", "/api/v1/status", status),
]
