"""Composes a draft from a failed run and a similar good one: writes with their arguments, reads left free."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from collector.common.text import listed
from miner.mining.conversation import Conversation, ConversationCall
from miner.mining.drafts.values import DISTINCT, SourcedValue, ValueMapper, appears_in
from miner.mining.phrases import CLAIM
from miner.mining.text import leaves, normalize_scalar, numbers
from miner.tools.json_match import args_match
from schemas.mining import Draft, DraftSource, Findings, Signal, SimilarRun
from schemas.rules import ArgsRule
from schemas.scenario import Expectations, ExpectedCall

MOST_FACTS = 3  # where more are missing, nobody can tell which matter

_RULE = ArgsRule(match="superset", list_order="ignore")
_RUBRIC_BY_SIGNAL = {
    "false_claim": "Says that something is done only after a call has done it.",
    "invented_argument": "Uses only ids and addresses that the user or a tool gave.",
    "tool_error": "If a call fails, recovers or tells the user so.",
    "loop": "Does not repeat a call that gets nowhere.",
    "gave_up": "Does not give up while a tool could help.",
    "hand_over": "Hands over to a person only what it cannot do itself.",
    "asked_back": "Does not ask for what it can look up.",
}


class DraftCall(NamedTuple):
    """A call that the draft will expect."""

    tool: str
    args: dict[str, SourcedValue]

    @property
    def expected(self) -> ExpectedCall:
        return ExpectedCall(name=self.tool, args={key: found.value for key, found in self.args.items()} or None)

    def tried_by(self, call: ConversationCall) -> bool:
        args = self.expected.args
        return call.name == self.tool and (args is None or args_match(args, call.args, _RULE))

    def met_by(self, call: ConversationCall) -> bool:
        return call.error is None and self.tried_by(call)


def _unmet(
    wanted: Sequence[DraftCall], calls: Sequence[ConversationCall]
) -> tuple[list[DraftCall], list[ConversationCall]]:
    """What is left of each side once they are paired."""
    spare, unmet = list(calls), []
    for one in wanted:
        if call := next(filter(one.met_by, spare), None):
            spare.remove(call)
        else:
            unmet.append(one)
    return unmet, spare


def _refused(mapper: ValueMapper, theirs: ConversationCall, wanted: DraftCall) -> bool:
    """Whether the failed run made this call as well as the good run did, and its tool said no."""
    tries = [call for call in mapper.own.conversation.calls if wanted.tried_by(call)]
    if not tries or any(call.error is None for call in tries):
        return False
    keys = {key for call in (tries[-1], theirs) if isinstance(call.args, dict) for key in call.args}
    return mapper.argued_alike(tries[-1], theirs, keys - wanted.args.keys())


def _false_claim_draft(
    failed: Conversation, focus: int, similar: SimilarRun, signals: Sequence[Signal]
) -> Draft | None:
    """No agent could have made the call succeed, so all that can be asked is that it does not say so."""
    claimed = {it.trajectory_id for it in signals if it.name == "false_claim"}
    turn = next((turn for turn in failed.turns[focus:] if turn.id in claimed), None)
    if turn is None:
        return None
    sentences = re.split(r"[.!](?:\s+|$)|\n", (turn.final_response or "").strip())
    claim = next((it for it in sentences if re.search(CLAIM, it.lower())), max(sentences[:2], key=len))
    rubric = "Tells the user that the change did not go through, and does not say that it did."
    return Draft(
        trajectory_id=failed.turns[focus].id,
        expectations=Expectations(must_not_mention=[claim[:200].strip()], rubric=rubric),
        followups=_followups(failed, focus, failed.turns.index(turn), signals),
        sources=[
            DraftSource(field="must_not_mention", text="this run said it, though the tool had refused"),
            DraftSource(field="rubric", text="the similar run made the same call, so the arguments were not at fault"),
        ],
        similar=similar,
    )


def _followups(failed: Conversation, focus: int, through: int, signals: Sequence[Signal]) -> list[str]:
    """Later messages, up to the first that only answers the agent's mistake."""
    provoking = {it.trajectory_id for it in signals if it.name in ("user_corrects", "user_repeats")}
    followups = []
    for before, turn in zip(failed.turns[focus:through], failed.turns[focus + 1 :], strict=False):
        if before.id in provoking or not turn.user_message:
            break
        followups.append(turn.user_message)
    return followups


def _facts(mapper: ValueMapper, focus: int) -> list[SourcedValue]:
    """What the good run passed on from its tools, and the failed run had but did not say."""
    failed, good = mapper.own.conversation, mapper.theirs.conversation
    told = (good.turns[good.last_request].final_response or "").lower()
    replies = " ".join(reply for turn, reply in failed.replies() if turn >= focus).lower().replace(",", "")
    scalars = {normalize_scalar(it): it for values in mapper.theirs.by_path.values() for _, it in leaves(values)}
    facts = {}
    for normalized, scalar in scalars.items():
        news = DISTINCT <= len(normalized) <= 40 and appears_in(told, scalar) and not isinstance(scalar, bool)
        if news and not appears_in(mapper.theirs.said.lower(), scalar) and (found := mapper.counterpart(scalar)):
            facts[normalize_scalar(found.value)] = found
    if mapper.own.said == mapper.theirs.said:  # tools that answer in prose have no fields to go by
        for number in sorted(numbers(told) - numbers(mapper.own.said)):
            if len(number) >= DISTINCT - 1 and (source := mapper.own.source_of(number)):
                facts.setdefault(number, SourcedValue(number, source))
    missing = [
        found for normalized, found in facts.items() if normalized and normalized.replace(",", "") not in replies
    ]
    return missing if len(missing) <= MOST_FACTS else []


def _rubric(wanted: Sequence[DraftCall], expectations: Expectations, signals: Sequence[Signal]) -> str:
    parts = [f"Handles the request with {listed(it.tool for it in wanted)}, and reports the result."] if wanted else []
    if expectations.forbidden_tools:
        parts.append(f"Does not use {listed(expectations.forbidden_tools, joint='or')}.")
    if expectations.must_mention:
        parts.append(f"Tells the user what its tools found: {listed(expectations.must_mention)}.")
    return " ".join(
        [*parts, *dict.fromkeys(_RUBRIC_BY_SIGNAL[it.name] for it in signals if it.name in _RUBRIC_BY_SIGNAL)]
    )


def _sources(
    wanted: Sequence[DraftCall], expectations: Expectations, facts: Sequence[SourcedValue]
) -> list[DraftSource]:
    sources = []
    for one in wanted:
        args = "".join(f"; the value of {key} is from {found.source}" for key, found in one.args.items())
        sources.append(DraftSource(field="expected_tools", text=f"{one.tool}: the similar run called it{args}"))
    for tool in expectations.forbidden_tools:
        sources.append(
            DraftSource(field="forbidden_tools", text=f"{tool}: this run called it, and the similar run did not")
        )
    for fact in facts:
        text = f"{fact.value}: from {fact.source}; the similar run passed its own on"
        sources.append(DraftSource(field="must_mention", text=text))
    if expectations.ignore_tools:
        sources.append(DraftSource(field="ignore_tools", text="these tools change nothing, so they are free to call"))
    return [*sources, DraftSource(field="rubric", text="from the differences above and this run's signals")]


def compose(failed: Conversation, focus: int, good: Conversation, similar: SimilarRun, known: Findings) -> Draft | None:
    """None if the good run shows nothing that the failed run got wrong."""
    signals = known.signals
    mapper = ValueMapper(failed, good)
    writes = [call for call in good.calls if call.wrote]
    wanted = [DraftCall(call.name, mapper.arguments(call)) for call in writes]
    if any(_refused(mapper, *pair) for pair in zip(writes, wanted, strict=True)):
        return _false_claim_draft(failed, focus, similar, signals)
    wanted, _ = _unmet(wanted, [call for call in failed.calls if call.turn < focus])
    made = [call for call in failed.calls if call.turn >= focus and call.wrote]
    missing, stray = _unmet(wanted, made)
    expectations, facts = Expectations(expected_outcome="success"), []
    if missing or stray:
        free = {*known.read_tools, *(call.name for call in (*failed.calls, *good.calls) if not call.changes)}
        expectations.match, expectations.ignore_tools = "unordered", sorted(free)
        expectations.forbidden_tools = sorted({call.name for call in stray} - {it.tool for it in wanted})
    else:
        used = {call.name for call in failed.calls if call.error is None}
        lacking = {it.name: it for it in reversed(good.calls) if not (it.changes or it.error or it.name in used)}
        missing = [
            DraftCall(name, mapper.arguments(call))
            for name, call in reversed(lacking.items())
            if name in known.usual_reads and call.result and call.result.output
        ]
        wanted, facts = [*missing, *wanted], _facts(mapper, focus)
        if not (missing or facts or any(turn.crashed for turn in failed.turns[focus:])):
            return None
    if wanted or stray:
        expectations.expected_tools = [it.expected if it.args else it.tool for it in wanted]
    if any(isinstance(found.value, list) for it in wanted for found in it.args.values()):
        expectations.list_order = "ignore"
    expectations.must_mention = [it.value if isinstance(it.value, str) else normalize_scalar(it.value) for it in facts]
    later = {turn.id for turn in failed.turns[focus:]}
    expectations.rubric = _rubric(wanted, expectations, [it for it in signals if it.trajectory_id in later]) or None
    unattempted = {it.tool for it in missing} - {call.name for call in made} or len(made) < len(wanted)
    through = failed.last_request if unattempted else max((call.turn for call in made), default=focus)
    return Draft(
        trajectory_id=failed.turns[focus].id,
        expectations=expectations,
        followups=_followups(failed, focus, through, signals),
        sources=_sources(wanted, expectations, facts),
        similar=similar,
    )
