"""A scripted stand-in for a language model: given the conversation, it asks for a tool or replies."""

import json
import re
from collections.abc import Generator
from datetime import date, timedelta
from typing import Any, NamedTuple

from releases import Bug

NAME = "scripted-support-model"
CONFIRM = "Shall I go ahead?"
ASK_FOR_ORDER = "I can help with that. What is the order number?"


class Call(NamedTuple):
    name: str
    args: dict[str, Any]


# A script yields the calls that it wants, is sent each result, and returns the reply.
Script = Generator[Call, dict[str, Any], str]


def next_step(messages: list[dict[str, Any]], bugs: set[Bug]) -> Call | str:
    """The model keeps no state: it plays its script again over the results of this turn."""
    asked = max(index for index, message in enumerate(messages) if message["role"] == "user")
    script = _Request(messages[: asked + 1], bugs).answer()
    try:
        step = next(script)
        for message in messages[asked:]:
            if message["role"] == "tool":
                step = script.send(json.loads(message["content"]) or {"error": "the result was empty"})
    except StopIteration as finished:
        return finished.value
    return step


class _Request:
    """What the customer has asked for so far."""

    def __init__(self, messages: list[dict[str, Any]], bugs: set[Bug]) -> None:
        self.bugs = bugs
        self.said = [message["content"] or "" for message in messages if message["role"] == "user"]
        replies = [message["content"] or "" for message in messages if message["role"] == "assistant"]
        self.confirmed = bool(replies and CONFIRM in replies[-1] and re.match(r"yes\b", self.said[-1], re.I))
        number = r"(?<![\w-])(#?\d{4})(?![\w-])" if Bug.KEEPS_HASH_SIGN in bugs else r"(?<![\w-])(\d{4})(?![\w-])"
        self.orders = next((found for text in reversed(self.said) if (found := re.findall(number, text))), [])

    def answer(self) -> Script:
        scripts = {"refund|money back": self.refund, "return|send .*back": self.return_window}
        scripts |= {"address": self.address, "where|when|track|arrive": self.whereabouts}
        if re.match(r"thank", self.said[-1], re.I):
            return "You are welcome!"
        wanted = [
            script for text in self.said[::-1] for words, script in scripts.items() if re.search(words, text, re.I)
        ]
        if not wanted:
            return "I can help with deliveries, addresses, returns and refunds. What do you need?"
        if not self.orders:
            return ASK_FOR_ORDER
        orders = []
        for order_id in self.orders:
            order = yield from self.read("lookup_order", order_id=order_id)
            if "error" in order:
                return f"I could not find order {order_id}. Please check the number."
            orders.append(order)
        named = [order for order in orders if order["item"] in " ".join(self.said).lower()]
        meant = named[0] if named and Bug.REFUNDS_FIRST_ORDER not in self.bugs else orders[0]
        return (yield from wanted[0](meant))

    def read(self, name: str, **args: Any) -> Generator[Call, dict[str, Any], dict[str, Any]]:
        for _ in range(5 if Bug.RETRIES_BLINDLY in self.bugs else 2):
            result = yield Call(name, args)
            if not re.search("timed out|rate limit", result.get("error", ""), re.I):
                break
        return result

    def escalate(self, order: dict[str, Any], problem: str) -> Script:
        ticket = yield Call("escalate_to_human", {"order_id": order["order_id"], "reason": problem})
        handed_over = f"Our team will follow up in ticket {ticket['ticket_id']}." if "ticket_id" in ticket else ""
        return f"I am sorry, {problem}. {handed_over}".strip()

    def return_window(self, order: dict[str, Any]) -> Script:
        if order["status"] != "delivered":
            return f"The return window of order {order['order_id']} opens when it is delivered."
        policy = {"return_days": 30}
        if Bug.GUESSES_POLICY not in self.bugs:
            policy = yield from self.read("get_return_policy", category=order["category"])
        if "error" in policy:
            return (yield from self.escalate(order, "I cannot read the return policy just now"))
        last_day = date.fromisoformat(order["delivered_on"]) + timedelta(days=policy["return_days"])
        return f"You have {policy['return_days']} days from delivery to return the {order['item']}, until {last_day}."

    def refund(self, order: dict[str, Any]) -> Script:
        order_id, amount = order["order_id"], order["amount"]
        if amount > 100 and not self.confirmed:
            return f"I can refund ${amount:.2f} for order {order_id}. {CONFIRM}"
        refund = yield Call("create_refund", {"order_id": order_id, "amount": amount})
        if "error" in refund:
            return (yield from self.escalate(order, "the refund did not go through"))
        return f"Done. Refund {refund['refund_id']} of ${amount:.2f} is on its way to your card."

    def address(self, order: dict[str, Any]) -> Script:
        if not (found := re.search(r"\d+ \w+ [A-Z]\w+, \w+", " ".join(self.said))):
            return "What is the new address?"
        changed = yield Call("update_address", {"order_id": order["order_id"], "address": found[0]})
        if "error" in changed and Bug.IGNORES_REFUSAL not in self.bugs:
            return (yield from self.escalate(order, "I cannot change the address of a parcel that has left"))
        return f"Done. The address of order {order['order_id']} is now {found[0]}."

    def whereabouts(self, order: dict[str, Any]) -> Script:
        order_id = order["order_id"]
        if order["status"] == "delivered":
            return f"Order {order_id} was delivered on {order['delivered_on']}."
        if order["status"] != "shipped":
            return f"Order {order_id} ships {'on ' + order['ships_on'] if 'ships_on' in order else 'within two days'}."
        parcel = yield from self.read("get_tracking", order_id=order_id)
        if "error" not in parcel:
            return f"Order {order_id} is with {parcel['carrier']} and arrives on {parcel['arrives_on']}."
        if Bug.RETRIES_BLINDLY in self.bugs:
            return "Sorry, I am unable to help with that right now."
        return (yield from self.escalate(order, "the carrier is not answering"))
