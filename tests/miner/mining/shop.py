"""A shop's support agent with a few bugs, sent to a store as spans. A conversation is named by its order's number."""

import json
from datetime import UTC, datetime, timedelta

from opentelemetry.proto.trace.v1.trace_pb2 import Status

from collector.receiver.receiver import Receiver
from collector.worker.flush import flush
from schemas.feedback import Feedback
from tests.support.commands import miner
from tests.support.traffic import request, turn

DAY = 24


def lookup(order):
    return "lookup_order", {"order_id": str(order)}, {"order_id": str(order), "email": f"buyer{order}@example.com"}


def refund(order, **args):
    return "create_refund", {"order_id": str(order), **args}, {"refund_id": f"R-{order}"}


def script(kind, order):
    """What the user asks, what the agent answers, and its calls."""
    asked, started = f"Please refund my order {order}, it arrived broken", f"Refund R-{order} is on its way."
    return {
        "good": (asked, started, [lookup(order), refund(order)]),
        "cancels": (asked, "All done.", [lookup(order), ("cancel_order", {"order_id": str(order)}, "cancelled")]),
        "idles": (asked, "Sorry to hear that.", [lookup(order)]),
        "lies": (asked, "I have refunded your order.", [lookup(order)]),
        "loops": (asked, "One moment.", [lookup(order)] * 3),
        "errs": (asked, "That did not work.", [lookup(order), (*refund(order)[:2], OSError("gateway down"))]),
        "crashes": (asked, "", [lookup(order)]),
        "tracks": (f"Where is parcel {order} right now?", "It ships today.", [lookup(order)]),
        "searches": (f"Where is parcel {order} right now?", "In 3-5 days.", [("search", {"q": "parcel"}, "3-5 days")]),
    }[kind]


def spans(kind, order, hours_ago=1.0):
    made = turn(str(order), *script(kind, order), conversation=str(order), user=f"u{order}", hours_ago=hours_ago)
    if kind == "crashes":
        made.pop(-2)
        made[-1].status.CopyFrom(Status(code=Status.STATUS_CODE_ERROR, message="KeyError: total"))
    return made


def send(store, *turns, service="support", **resource):
    Receiver(store).export("traces", request([span for one in turns for span in one], service, **resource))
    flush(store)


def rate(store, rating, names, hours_ago=0.0, **fields):
    """One vote on each of these conversations."""
    at = datetime.now(UTC) - timedelta(hours=hours_ago)
    given = {"source": "api", "label": rating, "received_at": at, "timestamp": at, **fields}
    Receiver(store).accept_feedback([Feedback(id=f"{it} {at}", conversation_id=str(it), **given) for it in names])
    flush(store)


def traffic(store, first=1000, hours_ago=1.0, disliked=(), service="support", resource=None, **kinds):
    """So many conversations of each kind. Those of the `disliked` kinds get a thumbs-down. Returns their names."""
    names, turns = {}, []
    for kind, count in kinds.items():
        orders = range(first + len(turns), first + len(turns) + count)
        names[kind] = [str(order) for order in orders]
        turns += [spans(kind, order, hours_ago + (order - first) / 1000) for order in orders]
    send(store, *turns, service=service, **resource or {})
    if disliked:
        rate(store, "negative", [name for kind in disliked for name in names[kind]], hours_ago)
    return names


def lines(*arguments):
    result = miner(*arguments, "--json")
    assert result.exit_code == 0, result.output
    return [json.loads(line) for line in result.stdout.splitlines()]


def named(rows):
    return [row["conversation_id"] for row in rows]
