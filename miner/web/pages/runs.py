"""Production runs and kept trials, turn by turn, with a way to queue a run and to give a verdict."""

from starlette.responses import Response

from collector.store import queries
from miner.judge import records
from miner.labels.masks import Mask
from miner.mining.findings import signals_of
from miner.queue import case_queue
from miner.reports import traffic
from miner.reports.evals import all_verdicts, failed_trials
from miner.reports.filters import TrajectoryFilter, TrialFilter
from miner.results import history
from miner.web.forms import EnqueueForm, VerdictForm
from miner.web.pages.parts import show_part
from miner.web.request import RequestContext, route
from miner.web.transcript import lay_out_turns
from schemas.errors import NotFoundError


def list_runs(visit: RequestContext) -> Response:
    wanted = visit.query(TrajectoryFilter)
    runs, more = traffic.list_runs(visit.store, wanted)
    return visit.page("browse.html", wanted=wanted, runs=runs, more=more, scopes=traffic.scopes(visit.store))


def show_run(visit: RequestContext) -> Response:
    run = traffic.get_run(visit.store, visit["trajectory_id"])
    turns, at = traffic.turns_around(visit.store, run)
    votes = queries.feedback_on(visit.store, [turn.id for turn in turns])
    laid_out = lay_out_turns(turns, signals_of(visit.store, turns), votes, at)
    context = {"run": run, "turn_views": laid_out, "focus": at}
    if visit.is_scripted:
        return visit.render("peek.html", **context)
    return visit.page("trajectory.html", **context, **all_verdicts(visit.store, run.id))


def run_part(visit: RequestContext) -> Response:
    """With the turns around it, since one of them may name a credential that this one only repeats."""
    if visit["turn"]:
        raise NotFoundError("a run has only one turn.")
    return show_part(visit, *traffic.turns_around(visit.store, traffic.get_run(visit.store, visit["trajectory_id"])))


def enqueue(visit: RequestContext) -> Response:
    reason = visit.posted(EnqueueForm).reason
    case, is_new = case_queue.enqueue_by_hand(visit.store, visit["trajectory_id"], by=visit.by, reason=reason)
    visit.tell("Added to the queue." if is_new else "This conversation already has a case. Here it is.")
    return visit.go(f"/cases/{case.case_id}")


def list_trials(visit: RequestContext) -> Response:
    wanted = visit.query(TrialFilter)
    evaluation = history.find_evaluation(visit.store, wanted.evaluations.rpartition(",")[2])
    trials, more = failed_trials(visit.store, wanted)
    return visit.page("trials.html", wanted=wanted, evaluation=evaluation, trials=trials, more=more)


def show_trial(visit: RequestContext) -> Response:
    store, subject_id = visit.store, visit["subject_id"]
    kept = history.kept_trial(store, subject_id)
    mask = Mask(kept.trial)
    turn_views = lay_out_turns(kept.trial.turns if kept.trial else [], mask=mask)
    return visit.page("trial.html", kept=mask.apply(kept), turn_views=turn_views, **all_verdicts(store, subject_id))


def trial_part(visit: RequestContext) -> Response:
    trial = history.kept_trial(visit.store, visit["subject_id"]).trial
    return show_part(visit, trial.turns if trial else [])


def record_verdict(visit: RequestContext) -> Response:
    given = visit.posted(VerdictForm)
    ruled = records.record_verdict(visit.store, visit["subject_id"], given.item, given.verdict, visit.by, given.note)
    visit.tell("Your verdict is recorded.")
    return visit.go(f"/{'trials' if ruled.subject_id.startswith('trial-') else 'trajectories'}/{ruled.subject_id}")


ROUTES = [
    route("GET", "/trajectories", list_runs),
    route("GET", "/trajectories/{trajectory_id}", show_run),
    route("POST", "/trajectories/{trajectory_id}/queue", enqueue),
    route("GET", "/trajectories/{trajectory_id}/turns/{turn:int}/{part}/{number:int}", run_part),
    route("GET", "/trials", list_trials),
    route("GET", "/trials/{subject_id}", show_trial),
    route("GET", "/trials/{subject_id}/turns/{turn:int}/{part}/{number:int}", trial_part),
    route("POST", "/verdicts/{subject_id}", record_verdict),
]
