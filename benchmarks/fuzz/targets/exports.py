"""The exports of other tracing products."""

import json
from collections.abc import Iterator

from benchmarks.fuzz.importing import ImportTarget, as_file, as_files
from benchmarks.fuzz.targets.base import Input
from tests.collector.importers import test_mlflow as mlflow
from tests.collector.importers import test_phoenix as phoenix
from tests.collector.importers.formats import test_langfuse as langfuse
from tests.collector.importers.formats import test_langsmith as langsmith

TAGS = [
    {"key": "gen_ai.operation.name", "type": "string", "value": "chat"},
    {"key": "gen_ai.usage.input_tokens", "type": "int64", "value": 1},
    {"key": "error", "type": "bool", "value": True},
]
SPAN = {
    "traceID": "ab" * 16,
    "spanID": "cd" * 8,
    "operationName": "chat",
    "tags": TAGS,
    "startTime": 1790000000000000,
    "duration": 5,
    "logs": [{"timestamp": 1790000000000000, "fields": TAGS}],
    "references": [{"refType": "CHILD_OF", "traceID": "ab" * 16, "spanID": "ef" * 8}],
}
PROCESS = {"serviceName": "s", "tags": TAGS}
JAEGER = {"data": [{"spans": [SPAN | {"processID": "p1"}], "processes": {"p1": PROCESS}}]}
GRAFANA_ROW = SPAN | {"startTime": 1790000000000, "serviceName": "s", "serviceTags": TAGS, "kind": "client"}
GRAFANA = {
    "schema": {"fields": [{"name": name} for name in GRAFANA_ROW]},
    "data": {"values": [[cell] for cell in GRAFANA_ROW.values()]},
}
OTLP_SPAN = {
    "traceId": "ab" * 16,
    "spanId": "cd" * 8,
    "startTimeUnixNano": "1790000000000000000",
    "attributes": [{"key": "gen_ai.operation.name", "value": {"stringValue": "chat"}}],
}
TEMPO = {"batches": [{"resource": {}, "instrumentationLibrarySpans": [{"spans": [OTLP_SPAN]}]}]}

# Langfuse keeps the attributes that another library's span came with.
ORIGINS = (
    {"ai.operationId": "ai.generateText.doGenerate"},
    {"ai.operationId": "ai.toolCall", "ai.toolCall.name": "timetable"},
    {"openinference.span.kind": "LLM"},
    {"gen_ai.operation.name": "chat"},
)
REBUILT_MESSAGES = (
    [{"message": {"role": "assistant", "tool_calls": [{"tool_call": langfuse.CALL}], "contents": [{"text": "a"}]}}],
    [{"role": "assistant", "content": json.dumps([langfuse.CALL], sort_keys=True)}, {"role": "tool", "content": "6"}],
    {"content": "a", "tool_calls": [langfuse.CALL]},
)
FETCHED = {
    "messages": [langsmith.USER, langsmith.SAYS],
    "metadata": {"run_type": "chain"},
    "feedback": [langsmith.DOWN],
}
STATE = {key: langsmith.RUNS[0][key] for key in ("inputs", "outputs", "start_time")}


class Exports(ImportTarget):
    sources = (
        *(f"collector/importers/formats/{name}*.py" for name in ("lang", "phoenix", "mlflow", "jaeger", "tempo")),
        *(f"collector/importers/formats/{name}*.py" for name in ("span", "vendor_rows", "cells")),
        "collector/feedback/vendors",
    )

    def seeds(self) -> Iterator[Input]:
        for files in langfuse.FORMS.values():
            yield from as_files(*files)
        yield from as_files(*langsmith.FORMS.values(), [langsmith.DOWN], langsmith.table([langsmith.DOWN]))
        yield as_file([langsmith.RUNS[0] | {"feedback_stats": {"user_score": {"n": 1, "avg": 0}}}])
        rows = [*mlflow.FORMS.values(), mlflow.WHOLE | {"info": mlflow.INFO | {"assessments": [mlflow.DOWN]}}]
        rows += [*phoenix.FORMS.values(), phoenix.DOWN, phoenix.SPAN | {"annotations": [phoenix.DOWN]}]
        rows += [mlflow.DOWN, JAEGER, {"traceID": "ab", "spans": [SPAN | {"process": PROCESS}]}, GRAFANA, TEMPO]
        rows += [
            langfuse.STEPS[0] | {"output": output, "metadata": {"attributes": origin, "scope.name": "ai"}}
            for origin in ORIGINS
            for output in REBUILT_MESSAGES
        ]
        rows += [langfuse.score("s", "NUMERIC", "0,5") | {"subject": {"kind": "trace", "id": langfuse.TRACE}}]
        rows += [FETCHED | {"trace_id": langsmith.ROOT}, FETCHED | {"thread_id": "t"}, {"run": langsmith.RUNS[0]}]
        rows += [STATE | {"metadata": {}, "langsmith": {"tracing_project": {"name": "p"}}}]
        yield from (as_file([row]) for row in rows)
        yield from as_files(phoenix.table(phoenix.ROW), phoenix.table(mlflow.FORMS["frame of reprs"]))
