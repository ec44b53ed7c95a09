"""Seeded over real traffic: arrival never changes a trajectory, and no value stops the normalizer."""

import json
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from opentelemetry.proto.common.v1.common_pb2 import AnyValue

from collector.messages.transcript import exchanges
from collector.otlp.records import Log, Span
from schemas.jsontext import dumps, loads
from schemas.trajectory import Trajectory
from tests.support.captures import captures
from tests.support.spans import agent, asks, chat, normalize, returns, says, span, tool

STACKS = sorted({name.partition("/")[0] for name in captures()})
ODD = [
    None,
    "",
    "x",
    "[",
    '{"',
    "null",
    "[[]]",
    "[{}]",
    '"',
    0,
    -1,
    2**62,
    1.5,
    True,
    [],
    {},
    [None],
    [[]],
    [{}],
    ["x"],
]
ODD += [{"type": []}, {"role": {}}, {"lc": 1}, [["user", {}]], {"parts": 1}, {"type": "text", "value": 1}, "1e999"]
ODD += [json.loads("[" * 30 + "]" * 30), "[" * 195 + "]" * 195, '["\\ud83e"]', '{"a": NaN}']


def cases_of(stack):
    return [capture for name, capture in captures().items() if name.startswith(f"{stack}/") and "long_run" not in name]


def check_sound(trajectories):
    for trajectory in trajectories:
        written = dumps(trajectory)
        json.loads(written, parse_constant=pytest.fail)
        assert dumps(Trajectory.model_validate(loads(written))) == written
        ids = [exchange.call.id for exchange in exchanges(trajectory.steps)]
        assert len(set(ids)) == len(ids) and all(ids)
        assert {step.call_id for step in trajectory.steps if step.type == "tool_result"} <= set(ids)
        assert trajectory.anchor.span_id in trajectory.span_ids
    spans = [span_id for trajectory in trajectories for span_id in trajectory.span_ids]
    assert len(set(spans)) == len(spans)


@pytest.mark.parametrize("stack", STACKS)
def test_order_batching_and_duplication_change_nothing(stack):
    rng = random.Random(stack)
    for capture in cases_of(stack):
        records = capture.records()
        resent = records + rng.choices(capture.records(), k=len(records))
        rng.shuffle(resent)
        assert normalize(resent) == normalize(records)


def set_value(slot, value):
    slot.Clear()
    if isinstance(value, dict):
        slot.kvlist_value.SetInParent()
        for key, item in value.items():
            set_value(slot.kvlist_value.values.add(key=key).value, item)
    elif isinstance(value, list):
        slot.array_value.SetInParent()
        for item in value:
            set_value(slot.array_value.values.add(), item)
    elif value is not None:
        field = {str: "string_value", bool: "bool_value", int: "int_value", float: "double_value"}[type(value)]
        slot.CopyFrom(AnyValue(**{field: value}))


def spoiled(value, rng):
    """The value with one part of it, at any depth, replaced by something odd."""
    if not value or not isinstance(value, dict | list) or rng.random() < 0.15:
        return rng.choice(ODD)
    key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    value[key] = spoiled(value[key], rng)
    return value


def spoil(slot, rng):
    text = slot.string_value
    if slot.kvlist_value.values and rng.random() < 0.8:
        spoil(rng.choice(slot.kvlist_value.values).value, rng)
    elif slot.array_value.values and rng.random() < 0.8:
        spoil(rng.choice(slot.array_value.values), rng)
    elif text[:2] in ('{"', "[{") and "'" not in text[:3] and rng.random() < 0.8:
        slot.string_value = (
            text[: rng.randrange(len(text))] if rng.random() < 0.2 else json.dumps(spoiled(loads(text), rng))
        )
    else:
        set_value(slot, rng.choice([*ODD, float("nan")]))


def spoiled_records(capture, rng):
    records = []
    for record in capture.records():
        proto = record.proto
        if rng.random() < 0.1:
            continue
        holders = [proto, *proto.events] if isinstance(record, Span) else [proto]
        slots = [attribute.value for holder in holders for attribute in holder.attributes]
        share = rng.choice((0.05, 0.5))
        for slot in slots if isinstance(record, Span) else [*slots, proto.body]:
            if rng.random() < share:
                spoil(slot, rng)
        records.append((Span if isinstance(record, Span) else Log)(proto, record.emitter))
    return records


@pytest.mark.parametrize("stack", STACKS)
def test_no_value_of_any_type_stops_the_normalizer(stack):
    rng = random.Random(stack)
    for capture in cases_of(stack):
        check_sound(normalize(spoiled_records(capture, rng), context_attributes=["*"]))


HI, REQUEST = says("user", "Hi"), asks(("c", "get", {}), (None, "get", {"n": 1}))
PIECES = [
    {},
    agent(),
    agent("other", "c2"),
    {"gen_ai.operation.name": "invoke_workflow"},
    {"openinference.span.kind": "EVALUATOR"},
    {"openinference.span.kind": "GUARDRAIL"},
    {"mcp.method.name": "tools/call", "gen_ai.tool.name": "get"},
    tool("get", {}, "ok", "c"),
    tool("get"),
    chat([HI], REQUEST),
    chat([HI, REQUEST, returns("c", "ok"), returns(None, "ok")], REQUEST),
    chat([HI, REQUEST, returns("c", "ok"), returns(None, "ok")], "Done."),
    chat([HI, says("assistant", "Done."), says("user", "More")], "No."),
    chat(None, None, None),
]
SMALL = st.integers(0, 11)


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.lists(st.tuples(st.sampled_from(PIECES), SMALL, SMALL, SMALL, st.integers(0, 7)), max_size=12), st.randoms())
def test_any_tree_gives_sound_trajectories_in_any_order(rows, rng):
    """Times tie and run backwards, parents are missing or form circles, and runs cross traces."""
    spans = [
        span(
            f"s{n}", piece, (start, end), f"s{parent}", trace="ttttttuv"[luck], **({"error": "x"} if luck == 1 else {})
        )
        for n, (piece, start, end, parent, luck) in enumerate(rows)
    ]
    found = normalize(spans)
    check_sound(found)
    assert normalize(rng.sample(spans * 2, 2 * len(spans))) == found
