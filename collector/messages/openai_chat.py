"""Messages written in OpenAI chat form, for agents and for exported datasets."""

from schemas.jsontext import Json, dumps
from schemas.trajectory import Message, ToolCall


def chat_call(call: ToolCall) -> dict[str, Json]:
    """Arguments that were not valid JSON were kept as text, and go out as they came."""
    arguments = call.args if isinstance(call.args, str) else dumps({} if call.args is None else call.args)
    return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments}}


def chat_message(message: Message) -> dict[str, Json]:
    chat: dict[str, Json] = {"role": message.role, "content": message.content}
    if message.tool_calls:
        chat["tool_calls"] = [chat_call(call) for call in message.tool_calls]
    if message.role == "tool":
        chat |= {"tool_call_id": message.call_id, "content": message.content or ""}
    return chat
