"""OTLP bodies that real agent frameworks sent while running against a scripted model, and what really happened."""

import json
import tarfile
from functools import cache
from pathlib import Path
from typing import NamedTuple

from collector.messages.transcript import exchanges
from collector.otlp import codec
from collector.otlp.records import logs_of, spans_of

ARCHIVE = Path(__file__).parents[1] / "collector" / "dialects" / "captures.tar.xz"


class Capture(NamedTuple):
    expected: dict
    bodies: list[tuple[str, bytes]]

    def batches(self):
        """The records of each request, in order of arrival."""
        found = []
        for name, body in self.bodies:
            signal = "logs" if ".logs." in name else "traces"
            request = (codec.from_json if name.endswith(".json") else codec.from_protobuf)(signal, body)
            found.append(list(logs_of(request) if signal == "logs" else spans_of(request)))
        return found

    def records(self):
        return [record for batch in self.batches() for record in batch]


@cache
def captures():
    """By `stack/case`."""
    with tarfile.open(ARCHIVE) as archive:
        files = {member.name: archive.extractfile(member).read() for member in archive}
    cases = {}
    for path, content in sorted(files.items()):
        case, _, name = path.rpartition("/")
        cases.setdefault(case, {})[name] = content
    return {
        case: Capture(json.loads(held["expected.json"]), [item for item in held.items() if item[0][0].isdigit()])
        for case, held in cases.items()
    }


def assert_turn(trajectory, turn, absent=()):
    """`absent` names what never reached the wire."""
    for field in ("user_message", "final_response", "llm_calls", "input_tokens", "output_tokens", "crashed"):
        if field not in absent:
            found = getattr(trajectory, field)
            assert (found.strip() if isinstance(found, str) else found) == turn[field], field
    if "tool_calls" in absent:
        return
    handovers = {call["name"] for call in turn["tool_calls"] if "kind" in call}
    wanted = [call for call in turn["tool_calls"] if "kind" not in call]
    made = [exchange for exchange in exchanges(trajectory.steps) if exchange.call.name not in handovers]
    assert [exchange.call.name for exchange in made] == [call["name"] for call in wanted]
    for exchange, call in zip(made, wanted, strict=True):
        output = exchange.result and exchange.result.output
        assert "tool_calls.args" in absent or exchange.call.args == call["args"]
        assert bool(exchange.error) == call["error"] or (call["error"] and "tool_calls.error" in absent)
        if "tool_calls.output" in absent:
            continue
        if not call["error"]:
            assert output == call["output"]
        elif "tool_calls.error_message" not in absent:
            assert call["output"] in f"{exchange.error} {output}"
