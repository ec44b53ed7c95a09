"""A label as a form, and the label that a filled form means.

The form carries the label that it was drawn from. Only a field whose text differs from what was drawn changes it, so
what the form cannot show, or cannot show exactly, stays as it was.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from miner.labels import arguments, source_run
from miner.labels.arguments import Field
from miner.labels.context import LabelContext
from miner.labels.editor import changed, counterparts, supplied_result, with_calls
from schemas.case import Label
from schemas.errors import FailmineError, explain
from schemas.replay import RecordedResult
from schemas.scenario import ExpectedCall


@dataclass(frozen=True)
class CallForm:
    call: ExpectedCall
    fields: list[Field]
    result: str  # as the label supplies it
    recorded: bool  # the conversation holds a result for it
    sent: dict[arguments.Path, str] | None  # what the agent put in each field, if it called this tool

    @property
    def remark(self) -> str:
        """On where the result will come from."""
        return "" if self.result else "(as recorded)" if self.recorded else "(optional; lets the test run offline)"


def _lines(text: str) -> list[str]:
    return list(dict.fromkeys(line.strip() for line in text.splitlines() if line.strip()))


_READERS: Mapping[str, Callable[[str], Any]] = {
    "expected_outcome": lambda text: text.strip() or None,
    "rubric": lambda text: text.strip() or None,
    "input": lambda text: text.strip() or None,
    "must_mention": _lines,
    "must_not_mention": _lines,
    "tags": lambda text: _lines(text.replace(",", "\n").replace(";", "\n")),
    "suite": str,
    "match": str,
}


def texts_of(label: Label) -> dict[str, str]:
    """The text of each field that is not part of a call."""
    values = {name: getattr(label, name) or "" for name in _READERS} | {"tags": ", ".join(label.tags)}
    return {name: "\n".join(value) if isinstance(value, list) else value for name, value in values.items()}


def calls_of(label: Label, subject: LabelContext) -> list[CallForm]:
    run = source_run.source_run(subject.turns, subject.focus, label.followups)
    unanswered = source_run.unanswered(
        label, source_run.tool_results(changed(label, tool_results=[]), run, subject.turns)
    )
    sent = {
        index: {field.path: field.text for field in arguments.fields_of(made.args, subject.schema(made.name))}
        for index, made in counterparts(label, subject).items()
        if isinstance(made.args, dict)
    }
    return [
        CallForm(
            call,
            fields_of(call, subject),
            _result_text(supplied_result(label, call)),
            call not in unanswered,
            sent.get(index),
        )
        for index, call in enumerate(label.expected_calls)
    ]


def fields_of(call: ExpectedCall, subject: LabelContext) -> list[Field]:
    return arguments.fields_of(call.args, subject.schema(call.name))


def _result_text(result: RecordedResult | None) -> str:
    if result is None:
        return ""
    return f"Error: {result.error}" if result.error else arguments.result_text(result.output)


def _edited(form: Mapping[str, str], name: str, drawn: str) -> str | None:
    typed = form.get(name)
    return None if typed is None or typed.splitlines() == drawn.splitlines() else typed


def read(label: Label, subject: LabelContext, form: Mapping[str, str]) -> tuple[Label, dict[str, str]]:
    """The label with what was typed, and by field name what is wrong with any text that was left out of it."""
    problems: dict[str, str] = {}
    for index in range(len(label.expected_calls)):
        label = _with_typed_call(label, subject, form, index, problems)
    for name, drawn in texts_of(label).items():
        if (typed := _edited(form, name, drawn)) is not None:
            label = changed(label, **{name: _READERS[name](typed)})
    if form.get("reply", "").strip():
        label = changed(label, followups=[*label.followups, form["reply"].strip()])
    return checked(label), problems


def _with_typed_call(
    label: Label, subject: LabelContext, form: Mapping[str, str], index: int, problems: dict[str, str]
) -> Label:
    calls = label.expected_calls
    args, before = calls[index].args, supplied_result(label, calls[index])
    # Last first, so that taking an item out of a list moves none that is still to be read.
    for at, field in reversed(list(enumerate(fields_of(calls[index], subject)))):
        name = f"arg-{index}-{at}"
        if not field.is_heading and (typed := _edited(form, name, field.text)) is not None:
            try:
                args = arguments.with_value(args, field.path, arguments.value_in(field, typed))
            except FailmineError as error:
                problems[name] = str(error)
    label = with_args(label, index, args)
    if (typed := _edited(form, f"result-{index}", _result_text(before))) is not None:
        label = _with_result(label, label.expected_calls[index], typed.strip())
    return label


def with_args(label: Label, index: int, args: dict[str, Any] | None) -> Label:
    """Change an expected call's arguments. A result that was supplied for it follows."""
    calls = label.expected_calls
    if args == calls[index].args:
        return label
    result = supplied_result(label, calls[index])
    calls[index] = calls[index].model_copy(update={"args": args or None})
    results = [one.model_copy(update={"args": args or None}) if one is result else one for one in label.tool_results]
    return with_calls(changed(label, tool_results=results), calls)


def _with_result(label: Label, call: ExpectedCall, typed: str) -> Label:
    results = [one for one in label.tool_results if one is not supplied_result(label, call)]
    if typed:
        failure = typed[6:].strip() if typed.lower().startswith("error:") else ""
        answer = {"error": failure} if failure else {"output": arguments.result_in(typed)}
        results.append(RecordedResult(name=call.name, args=call.args, args_match="superset", **answer))
    return changed(label, tool_results=results)


def checked(label: Label) -> Label:
    """A label that was changed piece by piece, validated as a whole."""
    try:
        return Label.model_validate(dict(label))
    except ValidationError as error:
        raise FailmineError(f"that would not be a valid label: {explain(error)}") from None
