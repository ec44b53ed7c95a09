"""Langfuse's traces, observations and scores: from its page, its API and clients, and its exports of tables."""

from collections.abc import Iterator
from functools import partial

from collector.common.json_reader import BadRow
from collector.dialects.langfuse import usage_in
from collector.feedback.fields import hex_id
from collector.importers.formats.base import FileVotes, Format, Imported
from collector.importers.formats.langfuse_origin import Origin, as_messages
from collector.importers.formats.langfuse_scores import is_score, read_score, scores_in_columns
from collector.importers.formats.spans import export_of, make_span, nanoseconds, span_id_of, time_of, trace_id_of
from collector.importers.formats.vendor_rows import each_vote, field_names, fields_of, last_turn, structure
from collector.importers.otlp import FileExport
from collector.messages.values import amount, first, identifier, mapping, sequence, text
from schemas.errors import FailmineError
from schemas.jsontext import Json

_AT = "langfuse.observation."
_TRACE_MARKS = frozenset(("bookmarked", "html_path", "release", "public", "project_id"))
_OBSERVATION_MARKS = frozenset(("parent_observation_id", "level", "project_id", "usage_details", "status_message"))
_JUDGES = "langfuse-llm-as-a-judge"  # the environment of its own evaluators' calls
_COUNTS = {
    "input": ("input_usage", "prompt_tokens", "input_tokens"),
    "output": ("output_usage", "completion_tokens", "output_tokens"),
}


def _is_observation(names: set[str]) -> bool:
    return names >= {"id", "trace_id", "type", "start_time"} and not names.isdisjoint(_OBSERVATION_MARKS)


def _is_trace(names: set[str]) -> bool:
    if not names >= {"id", "timestamp"} or "messages" in names:
        return False
    has_content = names >= {"input", "output"}
    return ("observations" in names and (has_content or "scores" in names)) or (
        len(names & _TRACE_MARKS) >= (1 if has_content else 2) and "name" in names and "trace_id" not in names
    )


def _is_download(document: dict[str, Json]) -> bool:
    """A trace beside its observations, or observations beside their scores."""
    listed = next(iter(sequence(document.get("observations"))), None)
    return _is_observation(field_names(mapping(listed))) or _is_trace(field_names(mapping(document.get("trace"))))


class Langfuse(Format):
    name = "langfuse"
    title = "Langfuse"
    parts = ("observations",)

    @staticmethod
    def recognizes(document: dict[str, Json]) -> bool:
        names = field_names(document)
        return is_score(names, document) or _is_observation(names) or _is_trace(names) or _is_download(document)

    def read(self, line: int, document: dict[str, Json]) -> Iterator[Imported]:
        names = field_names(document)
        score = partial(read_score, options=self.options, read_at=self.file.read_at)
        if is_score(names, document):
            yield from each_vote(line, [document], score)
            return
        if _is_observation(names):
            yield self._observation(line, fields_of(document), {})
            yield from self._summaries(line, document, "trace_id", "start_time")
            return
        trace = fields_of(document if _is_trace(names) else document.get("trace"))
        # The copies within `trace` lack their content, and a page of traces lists only ids.
        rows = list(map(fields_of, _objects(document.get("observations")) or _objects(trace.get("observations"))))
        if trace or _is_trace(names):
            roots = list(filter(_is_root_span, rows))
            yield self._trace(line, trace, _error(roots[0]) if len(roots) == 1 else None)
        for row in rows:
            try:
                yield self._observation(line, row, trace)
            except FailmineError as error:
                yield BadRow(line, f"an observation: {error}")
        holders = (document,) if _is_trace(names) else (document, trace)
        scores = [it for holder in holders for key in ("scores", "corrections") for it in _objects(holder.get(key))]
        yield from each_vote(line, ({"trace_id": trace.get("id")} | fields_of(it) for it in scores), score)
        if _is_trace(names) and not scores:
            yield from self._summaries(line, document, "id", "timestamp")

    def _trace(self, line: int, trace: dict[str, Json], error: str | None) -> FileExport:
        """A span around all its observations, which may be in another file or in none."""
        given, returned = structure(trace.get("input")), structure(trace.get("output"))
        trace_id = _required(trace, "id")
        start, origin = self._start(trace, "timestamp"), Origin.of(trace.get("metadata"))
        seconds = amount(trace.get("latency"))
        kind = "span" if given is None and returned is None else "agent"
        attributes = _identity(trace) | {f"langfuse.trace.metadata.{k}": v for k, v in origin.metadata.items()}
        attributes |= {
            _AT + "type": "evaluator" if trace.get("environment") == _JUDGES else kind,
            _AT + "input": given,
            _AT + "output": returned,
            "gen_ai.output.messages": last_turn(returned),
            "failmine.untimed": True if seconds is None else None,
        }
        end = start + int(min(seconds or 0, 1e7) * 1e6) * 1000
        span = make_span(trace_id_of(trace_id), _top_of(trace_id), _name(trace), start, end, attributes, error=error)
        return export_of(line, self._resource(trace, origin), [span])

    def _observation(self, line: int, row: dict[str, Json], trace: dict[str, Json]) -> FileExport:
        origin, name = Origin.of(row.get("metadata")), _name(row)
        given, returned = (as_messages(structure(row.get(side))) for side in ("input", "output"))
        model, usage = first(row, ("model", "provided_model_name")), _usage(row)
        cost = amount(mapping(structure(row.get("cost_details"))).get("total"))
        cost = cost or amount(first(row, ("total_cost", "calculated_total_cost"))) or None  # 0 stands for no price
        kind = "evaluator" if row.get("environment") == _JUDGES else str(row.get("type", "span")).lower()
        is_root = _is_root_span(row)
        # A generation with no model is a traced handler, around the real calls.
        is_plumbing = kind in ("span", "chain") or (kind == "generation" and not (model or usage))
        if is_root and is_plumbing and (given or returned or kind == "generation"):
            kind = "agent"  # it may be all that was saved
        known = _identity(row) | {_AT + "prompt.version": row.get("prompt_version")}
        known |= {f"{_AT}metadata.{key}": value for key, value in origin.metadata.items()}
        measured = _measured(model, usage, cost) if kind == "generation" else {}
        attributes = None if kind == "evaluator" else origin.restored(name, given, returned, known | measured)
        if attributes is None:
            attributes = origin.unmarked() | known
            attributes |= {
                _AT + "type": kind,
                _AT + "input": given,
                _AT + "output": returned,
                "gen_ai.output.messages": last_turn(returned) if is_root and kind == "agent" else None,
                _AT + "model.name": model,
                _AT + "usage_details": usage or None,
                _AT + "cost_details": cost and {"total": cost},
            }
        trace_id = identifier(row.get("trace_id")) or _required(trace, "id")
        span_id = span_id_of(_required(row, "id"))
        parent_id = span_id_of(row.get("parent_observation_id")) or _top_of(trace_id)
        # Since version 4, each row has its trace's fields, and an older trace is itself an observation.
        is_top = parent_id == span_id or (is_root and "trace_name" in row and kind != "agent")
        span = make_span(
            trace_id_of(trace_id),
            span_id,
            name,
            self._start(row, "start_time"),
            nanoseconds(row.get("end_time"), self.options),
            attributes,
            parent_id=b"" if is_top else parent_id,
            error=_error(row),
        )
        return export_of(line, self._resource(trace | row, origin), [span], origin.scope)

    def _summaries(self, line: int, document: dict[str, Json], trace_key: str, time_key: str) -> Iterator[FileVotes]:
        row = fields_of(document)
        trace_id, began = trace_id_of(row[trace_key]).hex(), time_of(row[time_key], self.options)
        observation_id = row["id"] if trace_key != "id" else None
        if votes := list(scores_in_columns(document, trace_id, observation_id, began, self.file.read_at)):
            yield FileVotes(line, votes)

    def _start(self, row: dict[str, Json], key: str) -> int:
        if (start := nanoseconds(row.get(key), self.options)) is None:
            raise FailmineError(f"it has no {key}")
        return start

    def _resource(self, row: dict[str, Json], origin: Origin) -> dict[str, Json]:
        service, environment = text(origin.resource.get("service.name")) or "", row.get("environment")
        named = None if service.startswith("unknown_service") else service
        stated = None if environment == "default" else environment  # which is its word for none
        return origin.resource | self.options.resource(named, stated)


def _objects(cell: Json) -> list[dict[str, Json]]:
    return [item for item in sequence(structure(cell)) if isinstance(item, dict)]


def _required(row: dict[str, Json], key: str) -> str:
    if not (found := identifier(row.get(key))):
        raise FailmineError(f"it has no {key}")
    return found


def _name(row: dict[str, Json]) -> str:
    return identifier(row.get("name")) or ""


def _top_of(trace_id: str) -> bytes:
    return span_id_of(f"t-{trace_id}")


def _error(row: dict[str, Json]) -> str | None:
    return str(row.get("status_message", "")) if row.get("level") == "ERROR" else None


def _is_root_span(row: dict[str, Json]) -> bool:
    """Before Langfuse took OpenTelemetry's spans, ids were UUIDs, and a trace's own children had no parent."""
    return "parent_observation_id" not in row and hex_id(str(row.get("id")), 16) is not None


def _identity(row: dict[str, Json]) -> dict[str, Json]:
    stated = {
        "session.id": row.get("session_id"),
        "user.id": row.get("user_id"),
        "agent_version": row.get("version") if "timestamp" in row or "trace_name" in row else None,
        "service.version": row.get("release"),
    }
    return {key: value for key, value in stated.items() if value is not None}


def _usage(row: dict[str, Json]) -> dict[str, Json]:
    if details := mapping(structure(row.get("usage_details"))):
        return details
    older = mapping(structure(row.get("usage")))
    if older.get("unit") not in (None, "TOKENS"):
        return {}
    counts = {side: older.get(side) or first(row, keys) for side, keys in _COUNTS.items()}
    return counts if any(counts.values()) else {}


def _measured(model: Json, details: dict[str, Json], cost: float | None) -> dict[str, Json]:
    """Langfuse's figures, for a span whose own attributes lack them."""
    names = ("input_tokens", "output_tokens", "cache_read.input_tokens", "cache_write.input_tokens")
    counts = {f"gen_ai.usage.{name}": n or None for name, n in zip(names, usage_in(details) or (), strict=False)}
    return counts | {"gen_ai.response.model": model, "gen_ai.usage.cost": cost}
