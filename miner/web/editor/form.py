"""A label as a form, and the label that a filled form means.

The form carries the label that it was drawn from. Only a field whose text differs from what was drawn changes it, so
what the form cannot show, or cannot show exactly, stays as it was.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from miner.labels import arguments, editor, source_run
from miner.labels.arguments import ArgumentField
from miner.labels.context import LabelContext
from miner.labels.editor import changed
from schemas.case import Label
from schemas.errors import FailmineError
from schemas.scenario import ExpectedCall
from schemas.trajectory import ToolCall


@dataclass(frozen=True)
class CallForm:
    call: ExpectedCall
    fields: list[ArgumentField]
    result: str  # as the label supplies it
    recorded: bool  # the conversation holds a result for it
    sent: dict[arguments.ArgumentPath, str] | None  # what the agent put in each field, if it called this tool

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


def field_texts(label: Label) -> dict[str, str]:
    """The text of each field that is not part of a call."""
    values = {name: getattr(label, name) or "" for name in _READERS} | {"tags": ", ".join(label.tags)}
    return {name: "\n".join(value) if isinstance(value, list) else value for name, value in values.items()}


def call_forms(label: Label, context: LabelContext) -> list[CallForm]:
    """The part of the form for each expected call."""
    recorded = source_run.tool_results(changed(label, tool_results=[]), context.source_run(label), context.turns)
    unanswered = source_run.unanswered(label, recorded)
    sent = {
        index: {field.path: field.text for field in _fields(made, context)}
        for index, made in editor.counterparts(label, context).items()
        if isinstance(made.args, dict)
    }
    return [
        CallForm(call, _fields(call, context), editor.result_text(label, call), call not in unanswered, sent.get(index))
        for index, call in enumerate(label.expected_calls)
    ]


def _fields(call: ExpectedCall | ToolCall, context: LabelContext) -> list[ArgumentField]:
    return arguments.list_fields(call.args, context.schema(call.name))


def _edited(form: Mapping[str, str], name: str, drawn: str) -> str | None:
    typed = form.get(name)
    return None if typed is None or typed.splitlines() == drawn.splitlines() else typed


def read(label: Label, context: LabelContext, form: Mapping[str, str]) -> tuple[Label, dict[str, str]]:
    """The label with what was typed, and by field name what is wrong with any text that was left out of it."""
    problems: dict[str, str] = {}
    for index in range(len(label.expected_calls)):
        label = _with_typed_call(label, context, form, index, problems)
    for name, drawn in field_texts(label).items():
        if (typed := _edited(form, name, drawn)) is not None:
            label = changed(label, **{name: _READERS[name](typed)})
    if form.get("reply", "").strip():
        label = changed(label, followups=[*label.followups, form["reply"].strip()])
    return editor.validate(label), problems


def _with_typed_call(
    label: Label, context: LabelContext, form: Mapping[str, str], index: int, problems: dict[str, str]
) -> Label:
    call = label.expected_calls[index]
    args, result = call.args, editor.result_text(label, call)
    # Last first, so that taking an item out of a list moves none that is still to be read.
    for at, field in reversed(list(enumerate(_fields(call, context)))):
        name = f"arg-{index}-{at}"
        if not field.is_heading and (typed := _edited(form, name, field.text)) is not None:
            try:
                args = arguments.set_value(args, field.path, field.parse(typed))
            except FailmineError as error:
                problems[name] = str(error)
    label = editor.set_args(label, index, args)
    if (typed := _edited(form, f"result-{index}", result)) is not None:
        label = editor.set_result(label, label.expected_calls[index], typed.strip())
    return label
