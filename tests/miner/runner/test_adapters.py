"""The files that users copy."""

import os
import shutil
import subprocess
import sys
import sysconfig

import pytest

from tests.support.running import EXAMPLES, replies, run

pytestmark = pytest.mark.slow

TYPESCRIPT_AGENT = """
import { callTool, serve } from "./failmine-adapter";

serve(async (turn) => {
  try {
    return (await callTool<{ status: string }>("lookup", { id: turn.input })).status;
  } catch (error) {
    return `${turn.history.length} before: ${(error as Error).message}`;
  }
});
"""
TYPESCRIPT_SERVICE = """
import { ROOT_CONTEXT, trace } from "@opentelemetry/api";
import { BasicTracerProvider, InMemorySpanExporter, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-base";
import { serve, trialsOnly } from "./failmine-adapter";

const exporter = new InMemorySpanExporter();
const provider = new BasicTracerProvider({ spanProcessors: [trialsOnly(new SimpleSpanProcessor(exporter))] });

serve(async (turn) => {
  const [, traceId, spanId] = turn.traceparent.split("-");
  const continued = trace.setSpanContext(ROOT_CONTEXT, { traceId, spanId, traceFlags: 1, isRemote: true });
  provider.getTracer("service").startSpan("a user's").end();
  provider.getTracer("service").startSpan("the trial's", {}, continued).end();
  await provider.forceFlush();
  return exporter.getFinishedSpans().map((span) => span.name).join();
}, { ownTools: true });
"""


def test_the_typescript_adapter_compiles_strictly_and_runs(project):
    quiet = ["--no-audit", "--no-fund", "--no-update-notifier", "--ignore-scripts", "--prefer-offline"]
    install = ["npm", "install", "--prefix=.", *quiet, "typescript@5.9.3", "@types/node@20.19.0"]
    install += ["@opentelemetry/api@1.9.0", "@opentelemetry/sdk-trace-base@2.0.1"]
    subprocess.run(install, check=True)
    shutil.copy(EXAMPLES / "adapters" / "failmine-adapter.ts", project)
    (project / "agent.ts").write_text(TYPESCRIPT_AGENT)
    (project / "service.ts").write_text(TYPESCRIPT_SERVICE)
    options = ["--strict", "--skipLibCheck", "--module", "nodenext", "--lib", "es2022"]
    subprocess.run(["node_modules/.bin/tsc", *options, "agent.ts", "service.ts"], check=True)
    results = [
        {"name": "lookup", "args": {"id": "7"}, "output": {"status": "open"}},
        {"name": "lookup", "args": {"id": "8"}, "error": "not found"},
    ]
    scenario = {"input": "7", "followups": ["8"], "tool_results": results, "expected_tools": ["lookup"]}
    [result] = run(scenario, ["node", "agent.js"])
    assert (result["passed"], replies(result)) == (True, ["open", "2 before: not found"])
    exported = {"trace_id": "t", "tool_results": results}  # so it runs only if the agent declares its own tools
    assert replies(run(exported, ["node", "service.js"])[0]) == ["the trial's"]


def test_the_pytest_recipe_gives_each_scenario_a_test(project):
    shutil.copytree(EXAMPLES, project, dirs_exist_ok=True)
    (project / "scenarios" / "support.yaml").write_text(
        "- {id: good, input: 'Where is order 4000?', must_mention: [Parcelbird]}\n"
        "- {id: bad, input: 'Where is order 4000?', must_mention: [Swiftpost]}\n"
    )
    path = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]
    command = [sys.executable, "-m", "pytest", "-rA", "test_scenarios.py"]
    output = subprocess.run(command, env={**os.environ, "PATH": path}, capture_output=True, text=True).stdout
    assert "PASSED test_scenarios.py::test_scenario[good]" in output
    assert "FAILED test_scenarios.py::test_scenario[bad]" in output
    assert "Swiftpost" in output
