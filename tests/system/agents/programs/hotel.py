"""The tools, prompt and tracing that the Python agents share. Nothing here knows of failmine."""

import json
import os
from urllib.request import Request, urlopen

from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor


def list_bookings(guest_id: str) -> list[dict]:
    """List a guest's bookings."""
    return _post("list_bookings", guest_id=guest_id)


def get_booking(booking_id: str) -> dict:
    """Read one booking."""
    return _post("get_booking", booking_id=booking_id)


def cancel_booking(booking_id: str, reason: str) -> dict:
    """Cancel a booking for good."""
    return _post("cancel_booking", booking_id=booking_id, reason=reason)


def send_message(guest_id: str, text: str) -> dict:
    """Send a text to the guest's phone."""
    return _post("send_message", guest_id=guest_id, text=text)


TOOLS = [list_bookings, get_booking, cancel_booking, send_message]


def _post(route, **args):
    with urlopen(Request(f"{os.environ['HOTEL_URL']}/{route}", json.dumps(args).encode())) as response:
        return json.load(response)


def prompt_for(context):
    return f"{os.environ['HOTEL_PROMPT']} The guest is {context.get('user_id')}."


def spoken(history):
    """What the guest saw of the earlier turns."""
    return [
        {"role": message["role"], "content": message["content"]}
        for message in history
        if message["role"] in ("user", "assistant") and message.get("content")
    ]


def start_tracing():
    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)


def turn_span(context):
    ids = {"gen_ai.conversation.id": context.get("chat_id", ""), "user.id": context.get("user_id", "")}
    return trace.get_tracer("hotel").start_as_current_span("turn", attributes=ids)
