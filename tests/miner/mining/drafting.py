"""Drafts a label for a conversation built by hand, and grades others by it."""

from miner.grading.grader import grade
from miner.grading.trials import from_trajectories
from miner.mining.drafts.suggest import build_findings, closest_references
from schemas.scenario import Scenario
from tests.miner.mining.talks import profiled, service_of


def drafted(failed, *goods, verdicts=None, complaint=None):
    service, own = service_of(goods, verdicts), profiled(failed, "negative")
    read = {id(known): good for known, good in zip(service.known, goods, strict=True)}
    return build_findings(
        service, own, failed, 0, [(it, read[id(it.run)]) for it in closest_references(service, own)], complaint
    ).draft


def expected(draft):
    return draft.expectations.model_dump(exclude_none=True, exclude_defaults=True).get("expected_tools")


def passes(draft, conversation):
    scenario = Scenario(id="draft", input="-", **dict(draft.expectations))
    return grade(scenario, from_trajectories("draft", "run", conversation.turns)).passed
