"""Works out all that a labeller will be shown about some failures, in one pass over the store."""

from collections.abc import Sequence

from miner.mining.analysis import Service
from miner.mining.conversation import Conversation
from miner.mining.diagnosis import ReferenceRun, usual_reads
from miner.mining.drafts.compose import compose
from miner.mining.ranking.features import Profile
from schemas.mining import Findings, SimilarRun

CLOSE_ENOUGH = 0.25  # a draft asks more of a match than a mode does
TRIES = 2


def closest(service: Service, run: Profile) -> list[ReferenceRun]:
    """The good runs that are near enough to draft from."""
    return [it for it in service.examples.near(run) if it.similarity >= CLOSE_ENOUGH][:TRIES]


def work_out(
    service: Service, run: Profile, failed: Conversation, focus: int, goods: Sequence[tuple[ReferenceRun, Conversation]]
) -> Findings:
    """The findings for a failed run, with a draft from the first of the good runs that gives one."""
    score, signals = service.assess(run)
    findings = Findings(
        trajectory_id=failed.turns[focus].id,
        score=round(score.total, 4),
        signals=signals,
        read_tools=service.read_tools,
    )
    findings.usual_reads = usual_reads(service.examples.near(run))
    for example, good in goods:
        similar = SimilarRun(
            trajectory_id=good.turns[good.last_request].id,
            similarity=round(example.similarity, 2),
            rated=example.run.verdict == "positive",
            tools=[call.name for call in good.calls if call.error is None],
        )
        findings.draft = compose(failed, focus, good, similar, findings)
        findings.similar = similar if findings.draft else findings.similar or similar
        if findings.draft:
            break
    return findings
