"""Tool results over MCP's Streamable HTTP transport, with no sessions."""

from importlib.metadata import version

from starlette.requests import Request
from starlette.responses import Response

from miner.runner.replay.http import call_tool, json_response, read_object
from miner.runner.replay.recordings import Replay, ServedCall
from schemas.errors import FailmineError
from schemas.jsontext import Json, dumps
from schemas.trajectory import ToolDefinition

# A client of a later revision falls back to these when `server/discover` is not found.
_REVISIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
_PARSE_ERROR, _NO_SUCH_METHOD, _INVALID_PARAMS = -32700, -32601, -32602


async def handle(request: Request, replay: Replay) -> Response:
    try:
        message = await read_object(request)
    except FailmineError as error:
        return json_response({"jsonrpc": "2.0", "id": None, **_error(_PARSE_ERROR, str(error))}, 400)
    if "id" not in message or "method" not in message:
        return Response(status_code=202)  # a notification
    params = message["params"] if isinstance(message.get("params"), dict) else {}
    outcome = await _outcome(request, replay, message["method"], params)
    return json_response({"jsonrpc": "2.0", "id": message["id"], **outcome})


async def _outcome(request: Request, replay: Replay, method: Json, params: dict[str, Json]) -> dict[str, Json]:
    if method == "initialize":
        asked = params.get("protocolVersion")
        revision = asked if asked in _REVISIONS else _REVISIONS[-1]
        about = {"name": "failmine-replay", "version": version("failmine")}
        return {"result": {"protocolVersion": revision, "capabilities": {"tools": {}}, "serverInfo": about}}
    if method == "ping":
        return {"result": {}}
    if method == "tools/list":
        return {"result": {"tools": [_listed(tool) for tool in replay.tools]}}
    if method != "tools/call":
        return _error(_NO_SUCH_METHOD, "this server has tools only")
    name, args = params.get("name"), params.get("arguments") or {}
    if not isinstance(name, str) or not isinstance(args, dict):
        return _error(_INVALID_PARAMS, "tools/call takes a name and an object of arguments")
    return {"result": _result(await call_tool(request, replay, name, args))}


def _error(code: int, message: str) -> dict[str, Json]:
    return {"error": {"code": code, "message": message}}


def _listed(tool: ToolDefinition) -> dict[str, Json]:
    schema = {**(tool.parameters if isinstance(tool.parameters, dict) else {}), "type": "object"}
    return {**tool.model_dump(exclude={"parameters"}, exclude_none=True), "inputSchema": schema}


def _result(served: ServedCall) -> dict[str, Json]:
    if served.failure:
        return {"content": [{"type": "text", "text": served.error}], "isError": True}
    output = served.output
    if isinstance(output, dict) and _is_content(output.get("content")):
        return output  # recorded in MCP's own form
    if _is_content(output):
        return {"content": output}
    content = [{"type": "text", "text": output if isinstance(output, str) else dumps(output)}]
    return {"content": content, **({"structuredContent": output} if isinstance(output, dict) else {})}


def _is_content(value: Json) -> bool:
    blocks = value if isinstance(value, list) else []
    return bool(blocks) and all(
        isinstance(block, dict) and block.get("type") == "text" and isinstance(block.get("text"), str)
        for block in blocks
    )
