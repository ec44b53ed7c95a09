"""Stands in for OpenAI's Chat Completions, so that no key is needed: python scripted_model.py PORT

It cancels the customer's first ticket, unless the system prompt tells it to match the play.
"""

import json
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from uuid import uuid4

Message = dict[str, Any]


def next_message(messages: list[Message]) -> Message:
    prompt = messages[0]["content"].lower()
    request = next(message["content"] for message in reversed(messages) if message["role"] == "user").lower()
    results = [message["content"] for message in messages if message["role"] == "tool"]
    if "cancel" not in request:
        return {"content": "How can I help with your tickets?"}
    if not results:
        return call("list_tickets", customer=prompt.split()[-1])
    tickets = json.loads(results[0] or "[]")
    if "match the play" in prompt:
        tickets = [ticket for ticket in tickets if ticket["play"].lower() in request]
    if not tickets:
        return {"content": "I cannot find that ticket."}
    if len(results) == 1:
        return call("cancel_ticket", ticket_id=tickets[0]["ticket_id"])
    return {"content": f"I have cancelled ticket {tickets[0]['ticket_id']}."}


def call(name: str, **args: str) -> Message:
    function = {"name": name, "arguments": json.dumps(args)}
    return {"content": None, "tool_calls": [{"id": f"call_{uuid4().hex}", "type": "function", "function": function}]}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        message = {"role": "assistant", **next_message(request["messages"])}
        choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if "tool_calls" in message else "stop"}
        completion = {"id": uuid4().hex, "object": "chat.completion", "model": request["model"], "choices": [choice]}
        body = json.dumps(completion).encode()
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        """Stays quiet, as it shares the reader's terminal."""


if __name__ == "__main__":
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
