"""The questions that fill in a label. Each takes the label so far and returns it changed."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

import click

from collector.common.text import printable
from collector.messages.transcript import exchanges
from miner.cli.prompt import inputs
from miner.cli.prompt.display import call_text, row
from miner.labels import source_run
from miner.labels.scenario import known_tools
from miner.queue.review import Review
from miner.tools.effects import Effects
from schemas.case import Label
from schemas.replay import RecordedResult
from schemas.rules import Invariant
from schemas.scenario import ExpectedCall
from schemas.trajectory import Trajectory

_VERDICTS = {"r": "right", "f": "fix arguments", "w": "wrong here", "n": "never allowed", "o": "optional"}


def changed(label: Label, **fields: Any) -> Label:
    return Label.model_validate({**dict(label), **fields})


@dataclass(frozen=True)
class Questions:
    seen: Review
    effects: Effects

    def everything(self, label: Label) -> Label:
        return self.details(self.reply(self.actions(label)))

    def actions(self, label: Label) -> Label:
        return self.results(self.calls(self.followups(label)))

    def _run(self, label: Label) -> list[Trajectory]:
        return source_run.source_run(self.seen.transcript.turns, self.seen.position, label.followups)

    def followups(self, label: Label) -> Label:
        if self.seen.focus.user_message is None:
            label = changed(label, input=inputs.text("The user's message was not captured. Type it", label.input or ""))
        later = []
        for turn in self.seen.transcript.turns[self.seen.position + 1 :]:
            if turn.user_message is None:
                break
            later.append(turn.user_message)
        if not later:
            return label
        click.echo("\nThe user went on to say:")
        for number, said in enumerate(later, 1):
            click.echo(row(str(number), said, "cyan", 200))
        now = len(self._run(label)) - 1
        count = click.prompt("How many of these should the test send too", now, type=click.IntRange(0, len(later)))
        return label if count == now else changed(label, followups=later[:count])

    def calls(self, label: Label) -> Label:
        """Judge each call that was made or is expected, then add the missing ones."""
        made = [
            ExpectedCall(name=call.name, args=call.args if isinstance(call.args, dict) else None)
            for turn in self._run(label)
            for _, call, _ in exchanges(turn.steps)
        ]
        others = [call for index, call in enumerate(made) if call not in [*label.expected_calls, *made[:index]]]
        expected, unwanted = [], []
        forbidden = [name for name in label.forbidden_tools if name not in {call.name for call in made}]
        for call in [*others, *label.expected_calls]:
            click.echo("\n" + row("Called" if call in made else "Expected", call_text(call.name, call.args), most=600))
            verdict = inputs.choice(_VERDICTS, self._likely_verdict(label, call))
            if verdict in "rf":
                expected.append(call if verdict == "r" else self._with_arguments(call))
            # An agent that makes both the wrong change and the right one must not pass.
            if verdict == "w" or (verdict == "f" and self.effects.changes(call.name)):
                unwanted.append(call.name)
            if verdict == "n":
                forbidden.append(call.name)
        expected += self._missing_calls()
        return _with_calls(label, expected, unwanted, list(dict.fromkeys(forbidden)), {call.name for call in made})

    def _likely_verdict(self, label: Label, call: ExpectedCall) -> str | None:
        """Nothing is assumed about a call that changes something, unless the label has judged it."""
        if call in label.expected_calls:
            return "r"
        if call.name in label.forbidden_tools:
            return "n"
        if any(_is_limit(rule) and rule.tool == call.name for rule in label.invariants):
            return "w"
        if call.name in label.ignore_tools or not self.effects.changes(call.name):
            return "o"
        return "w" if label.match != "superset" else None

    def _with_arguments(self, call: ExpectedCall) -> ExpectedCall:
        schemas = {tool.name: tool.parameters for tool in known_tools(self.seen.transcript.turns)}
        click.echo(f"    Enter keeps a value. {inputs.CLEAR} or nothing accepts any.")
        return ExpectedCall(name=call.name, args=inputs.arguments(schemas.get(call.name), call.args) or None)

    def _missing_calls(self) -> list[ExpectedCall]:
        turns, added = self.seen.transcript.turns, []
        names = sorted(tool.name for tool in known_tools(turns))
        while typed := inputs.text("\nA call that is missing (its name, ? for the list, Enter for none)"):
            if typed == "?":
                for number, name in enumerate(names, 1):
                    click.echo(row(str(number), name))
            elif chosen := _tool_named(typed, names):
                # The same call, made elsewhere in the conversation, is a good start.
                like = next((r.args for r in reversed(source_run.results_in(turns)) if r.name == chosen), None)
                added.append(self._with_arguments(ExpectedCall(name=chosen, args=like)))
        return added

    def results(self, label: Label) -> Label:
        supplied = list(label.tool_results)
        turns = self.seen.transcript.turns
        for call in source_run.unanswered(label, source_run.tool_results(label, self._run(label), turns)):
            click.echo(f"\nNo result is recorded for {printable(call_text(call.name, call.args))}.")
            if typed := inputs.text("What should it answer in a replay (text, name=value; name=value, or Enter)"):
                supplied.append(
                    RecordedResult(name=call.name, args=call.args, args_match="superset", output=_result(typed))
                )
        return changed(label, tool_results=supplied)

    def reply(self, label: Label) -> Label:
        click.echo()
        must = inputs.several("Phrases that the reply must have", label.must_mention)
        must_not = inputs.several("Phrases that it must not have", label.must_not_mention)
        items = inputs.several("What else makes a good reply, for the judge", label.rubric_items)
        rubric = label.rubric if items == label.rubric_items else items[0] if len(items) == 1 else items or None
        return changed(label, must_mention=must, must_not_mention=must_not, rubric=rubric)

    def details(self, label: Label) -> Label:
        click.echo()
        redact = inputs.several("Names or addresses to redact", label.redact)
        tags = inputs.several("Tags", label.tags, ",")
        outcome = inputs.text("Outcome", label.expected_outcome or "success")
        gates = click.confirm("Should a failure block CI (the regression suite)", label.suite == "regression")
        suite = "regression" if gates else "capability"
        return changed(label, redact=redact, tags=tags, expected_outcome=outcome or None, suite=suite)


def _tool_named(typed: str, names: Sequence[str]) -> str | None:
    if typed.isdecimal() and len(typed) < 6 and 1 <= int(typed) <= len(names):
        return names[int(typed) - 1]
    fitting = [name for name in names if typed.lower() in name.lower()]
    if typed in names or len(fitting) == 1:
        click.echo(row("Expect", typed if typed in names else fitting[0]))
        return typed if typed in names else fitting[0]
    if close := fitting or get_close_matches(typed, names):
        click.echo(printable(f"Known tools like it: {', '.join(close)}"))
    return typed if click.confirm(f"{printable(typed)} is not a known tool. Expect it anyway") else None


def _result(typed: str) -> Any:
    pairs = [part.partition("=") for part in typed.split(";") if part.strip()]
    if pairs and all(sign and name.strip().isidentifier() for name, sign, _ in pairs):
        return {name.strip(): inputs.typed_as(value.strip(), None) for name, _, value in pairs}
    return inputs.typed_as(typed, None)


def _is_limit(rule: Invariant) -> bool:
    return rule.max_calls is not None and rule == Invariant(tool=rule.tool, max_calls=rule.max_calls, safety=False)


def _with_calls(
    label: Label, expected: list[ExpectedCall], unwanted: list[str], forbidden: list[str], judged: set[str]
) -> Label:
    counts = Counter(call.name for call in expected)
    rules = [rule for rule in label.invariants if not (_is_limit(rule) and rule.tool in judged)]
    closed = label.match != "superset"  # such a match already fails any call that is not expected
    if not closed:
        rules += [Invariant(tool=name, max_calls=counts[name], safety=False) for name in dict.fromkeys(unwanted)]
    optional = sorted(judged - {*unwanted, *forbidden}) if closed else []
    free = [name for name in dict.fromkeys([*label.ignore_tools, *optional]) if name not in (*counts, *unwanted)]
    listed = [call.name if call == ExpectedCall(name=call.name) else call for call in expected]
    return changed(
        label,
        expected_tools=listed if listed or closed or label.expected_tools == [] else None,
        args_overrides={name: rule for name, rule in label.args_overrides.items() if name in counts},
        invariants=rules,
        forbidden_tools=forbidden,
        ignore_tools=free,
    )
