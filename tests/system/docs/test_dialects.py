"""What the manual says of dialects is true of the code."""

import json
import tomllib

from collector.dialects import registry
from schemas.trajectory import Gap
from tests.support.paths import DOCS, ROOT
from tests.support.spans import calls_of, chat, only, span
from tests.system.docs.pages import blocks

PAGE = DOCS / "reference/dialects.md"


def test_every_dialect_and_gap_is_listed():
    listed = PAGE.read_text()
    assert [name for name in [*(d.dialect for d in registry.DIALECTS), *Gap] if f"`{name}`" not in listed] == []


def test_the_settings_shown_work():
    call = chat("Hi", "Hello", model="support-ft-2") | {"app.ticket": 7, "langsmith.metadata.plan": "pro"}
    run = only(span("call", call), **tomllib.loads(blocks(PAGE, "toml")[0])["normalize"])
    assert (run.conversation_id, run.context, run.cost_usd) == ("7", {"app.ticket": 7, "plan": "pro"}, 0.000042)


def test_the_dialect_shown_reads_a_run(monkeypatch):
    module = {}
    exec(blocks(ROOT / "CONTRIBUTING.md", "python")[0], module)
    monkeypatch.setattr(registry, "DIALECTS", (module["Acme"], *registry.DIALECTS))

    def acme(name, kind, given, returned, at):
        stated = {"acme.kind": kind, "acme.input": json.dumps(given), "acme.output": json.dumps(returned)}
        return span(name, stated, at, scope="acme")

    asked = {"role": "assistant", "tool_calls": [{"id": "a", "function": {"name": "find", "arguments": '{"n": 1}'}}]}
    run = only(
        acme("first", "model", {"messages": [{"role": "user", "content": "Is it in?"}]}, asked, (0, 1)),
        acme("find", "tool", {"n": 1}, {"copies": 2}, (1, 2)),
        acme("second", "model", {}, "Two copies.", (2, 3)),
    )
    assert (run.dialects, run.user_message, run.final_response) == (["acme"], "Is it in?", "Two copies.")
    assert calls_of(run) == [("find", {"n": 1}, {"copies": 2}, None)]
