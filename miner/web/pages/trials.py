"""The trials behind a point of a trend, and people's verdicts on them."""

from starlette.responses import Response

from miner.judge import records
from miner.labels.masks import Mask
from miner.reports.evals import all_verdicts, failed_trials
from miner.reports.filters import TrialFilter
from miner.results import history
from miner.web.forms import VerdictForm
from miner.web.pages.parts import show_part
from miner.web.request import RequestContext, route
from miner.web.transcript import lay_out_turns


def listing(visit: RequestContext) -> Response:
    wanted = visit.query(TrialFilter)
    evaluation = history.find(visit.store, wanted.evaluations.rpartition(",")[2])
    trials, more = failed_trials(visit.store, wanted)
    return visit.page("trials.html", wanted=wanted, evaluation=evaluation, trials=trials, more=more)


def show(visit: RequestContext) -> Response:
    store, subject_id = visit.store, visit["subject_id"]
    kept = history.kept_trial(store, subject_id)
    mask = Mask(kept.trial)
    return visit.page(
        "trial.html",
        kept=mask.apply(kept),
        passages=lay_out_turns(kept.trial.turns if kept.trial else [], mask=mask),
        **all_verdicts(visit.store, subject_id),
    )


def part(visit: RequestContext) -> Response:
    trial = history.kept_trial(visit.store, visit["subject_id"]).trial
    return show_part(visit, trial.turns if trial else [])


def record(visit: RequestContext) -> Response:
    given = visit.posted(VerdictForm)
    ruled = records.record_verdict(visit.store, visit["subject_id"], given.item, given.verdict, visit.by, given.note)
    visit.tell("Your verdict is recorded.")
    return visit.go(f"/{'trials' if ruled.subject_id.startswith('trial-') else 'trajectories'}/{ruled.subject_id}")


ROUTES = [
    route("GET", "/trials", listing),
    route("GET", "/trials/{subject_id}", show),
    route("GET", "/trials/{subject_id}/turns/{turn:int}/{part}/{number:int}", part),
    route("POST", "/verdicts/{subject_id}", record),
]
