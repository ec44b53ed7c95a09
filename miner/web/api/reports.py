"""Trajectories, modes, trends, trials and status."""

from starlette.responses import Response

from collector.admin.status.report import survey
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
from miner.web.pages.trials import Ruled, TrialFilter, failed_trials, rulings
from miner.web.request import Visit, as_json, route


def trajectories(visit: Visit) -> Response:
    runs, more = traffic.runs(visit.store, visit.query(TrajectoryFilter))
    return as_json({"trajectories": runs, "more": more})


def trajectory(visit: Visit) -> Response:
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


def failure_modes(visit: Visit) -> Response:
    return as_json({"modes": modes(visit.store, visit.query(Window).selection)})


def production(visit: Visit) -> Response:
    return as_json({"points": traffic.production(visit.store, visit.query(Grouping))})


def production_modes(visit: Visit) -> Response:
    return as_json({"modes": traffic.mode_trends(visit.store, visit.query(Grouping))})


def evals(visit: Visit) -> Response:
    return as_json({"points": eval_points(visit, visit.query(EvalFilter)), "calibration": calibrate(visit.store)})


def trials(visit: Visit) -> Response:
    found, more = failed_trials(visit, visit.query(TrialFilter))
    return as_json({"trials": found, "more": more})


def record_verdict(visit: Visit) -> Response:
    given = visit.posted(Ruled)
    ruled = records.record_verdict(visit.store, visit["subject_id"], given.item, given.verdict, visit.by, given.note)
    return as_json({"verdict": ruled})


def status(visit: Visit) -> Response:
    return as_json({"collector": survey(visit.store), "schedule": schedule.status(visit.store)})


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
