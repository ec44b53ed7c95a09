"""What a labeller is shown about a failure: its score, its signals, a similar good run and a draft."""

from collections.abc import Sequence
from datetime import timedelta

from collector.store import Store, queries
from miner.mining.analysis import ServiceAnalysis, analyze_window
from miner.mining.conversation import Conversation
from miner.mining.diagnosis import ReferenceRun, usual_reads
from miner.mining.drafts.compose import compose
from miner.mining.features import Profile, profile
from miner.mining.findings import findings_for_turn, save_for_turn
from miner.mining.signals.builtin import detect
from miner.tools.effects import Effects
from schemas.mining import Draft, Findings, SimilarRun
from schemas.selection import Selection
from schemas.trajectory import Trajectory

QUICK_READ = 500  # conversations, for a case that no sample prepared: someone is waiting
CLOSE_ENOUGH = 0.25  # a draft asks more of a match than a mode does
TRIES = 2


def suggest(store: Store, conversation: Sequence[Trajectory], focus: Trajectory) -> Draft | None:
    """A case's draft is kept from its sample, or else from its first view. It is composed anew if the focus moves."""
    kept = findings_for_turn(store, conversation, focus)
    if kept and (kept.similar is None or kept.trajectory_id == focus.id):
        return kept.draft
    settings = store.settings.mining
    failed = Conversation(conversation, Effects.of(settings, conversation))
    position = [turn.id for turn in conversation].index(focus.id)
    if kept is None or kept.similar is None:
        found = _mine_around(store, failed, position)
        save_for_turn(store, found)
        return found.draft
    turn = queries.find(store, kept.similar.trajectory_id)
    if turn is None:  # it has expired or been erased
        return None
    turns = queries.conversation(store, turn)
    good = Conversation(turns, Effects.of(settings, turns))
    return compose(failed, position, good, kept.similar, kept)


def _mine_around(store: Store, failed: Conversation, focus: int) -> Findings:
    turn = failed.turns[focus]
    settings = store.settings.mining.model_copy(update={"read_limit": QUICK_READ})
    run = profile(failed, detect(failed, settings.muted_signals), "negative")
    around = Selection(turn.started_at - timedelta(days=1), turn.started_at + timedelta(days=7), turn.service)
    with analyze_window(store, around, settings, on_fault=lambda _: None) as analysis:
        for it in analysis.examined:
            if turn.id in it.sampled.turn_ids:
                it.profile.verdict = "negative"  # so that it is not its own example
        service = analysis.services[turn.service]
        if not service.known:
            return Findings(trajectory_id=turn.id, score=0, signals=run.signals)
        examples = closest_references(service, run)
        read = analysis.read_in_full([it.run for it in examples])
        return build_findings(service, run, failed, focus, [(it, read[id(it.run)]) for it in examples])


def closest_references(service: ServiceAnalysis, run: Profile) -> list[ReferenceRun]:
    """The good runs that are near enough to draft from."""
    return [it for it in service.examples.near(run) if it.similarity >= CLOSE_ENOUGH][:TRIES]


def build_findings(
    service: ServiceAnalysis,
    run: Profile,
    failed: Conversation,
    focus: int,
    goods: Sequence[tuple[ReferenceRun, Conversation]],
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
