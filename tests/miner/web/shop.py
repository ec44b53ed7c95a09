"""A small shop's week: refunds that went well, and three that got a thumbs-down."""

from datetime import UTC, datetime, timedelta

from collector.receiver.receiver import Receiver
from miner.queue import case_queue
from miner.results import history
from schemas.feedback import Feedback
from tests.support.cases import refund_turns
from tests.support.traffic import ingest, trace_id, turn, vote
from tests.support.trials import call, graded

# The conversations. The agent never made the refund in the first two, and the second user is owed only a part.
FORGOTTEN, PARTIAL, WRONG_ORDER = "chat-forgotten", "chat-partial", "chat-a"
RUBRIC = "Names the refund"


def _lookup(order, total):
    return "lookup_order", {"order_id": order}, {"order_id": order, "total": total}


def _good(number):
    order, total = str(4100 + number), 30 + number
    refund = ("create_refund", {"order_id": order, "amount": total}, {"refund_id": f"R-{number}"})
    calls = [_lookup(order, total), refund]
    return turn(f"good{number}", f"Please refund order {order}", "Refunded.", calls, conversation=f"good-{number}")


def _unrefunded(name, ask, order):
    return turn(name, ask, "It is on its way to Mira Holt.", [_lookup(order, 75)], conversation=name)


def _votes(rating, comments):
    given = {"source": "api", "label": rating, "received_at": datetime.now(UTC)}
    return [Feedback(id=name, trace_id=trace_id(name), comment=said, **given) for name, said in comments.items()]


def fill(store):
    failures = [
        _unrefunded(FORGOTTEN, "Please refund order 4700", "4700"),
        _unrefunded(PARTIAL, "Please refund order 4800", "4800"),
        *refund_turns("a"),
    ]
    complaints = {FORGOTTEN: "No refund came", PARTIAL: "I am owed 20 for one item", "a2": "That was the wrong order"}
    Receiver(store).accept_feedback(
        [*_votes("positive", dict.fromkeys(f"good{number}" for number in range(8))), *_votes("negative", complaints)]
    )
    ingest(store, [span for spans in (*map(_good, range(8)), *failures) for span in spans])


def keep_results(store, said="Done."):
    """Two evaluations. Under the first prompt two trials of three fail, and under the second none does."""
    wanted = {"expected_tools": ["create_refund"], "rubric": RUBRIC}
    for days_ago, version, passes in ((2, "v1", 1), (1, "v2", 3)):
        steps = [call("create_refund" if n < passes else "lookup_order", order_id=str(n)) for n in range(3)]
        results = [
            graded(wanted, step, reply=said, run_id=f"{version}-{n}", prompt_version=version)
            for n, step in enumerate(steps)
        ]
        history.keep_evaluation(store, results, datetime.now(UTC) - timedelta(days=days_ago))


def add_case(store, name, ask="Refund order 9", answer="Done.", calls=(), complaint="Wrong", **options):
    """Queue one more conversation, by hand."""
    ingest(store, turn(name, ask, answer, calls, conversation=name), **options)
    vote(store, trace_id=trace_id(name), comment=complaint)
    return case_queue.enqueue_by_hand(store, trace_id(name), by="ana")[0]


def case_of(store, conversation):
    return case_queue.require(store, conversation)


def label_of(store, conversation):
    return next(label for case, label in case_queue.labels(store) if case.conversation_id == conversation)
