"""Tells the spans of a test's trial from those of production."""

import secrets

from collector.otlp.records import Log, Span
from schemas.trial import TRIAL_ATTRIBUTE

# A running service has one resource for all its requests, so its trials are marked in the trace's id.
# Every span and log record carries that, whatever the SDK. The adapters hold a copy.
TRACE_PREFIX = "fa11ed7e57ed"

_PREFIX_BYTES = bytes.fromhex(TRACE_PREFIX)


def new_trial_trace_id() -> str:
    return TRACE_PREFIX + secrets.token_hex(16 - len(_PREFIX_BYTES))


def is_from_a_trial(record: Span | Log) -> bool:
    return TRIAL_ATTRIBUTE in record.emitter.resource or record.proto.trace_id.startswith(_PREFIX_BYTES)
