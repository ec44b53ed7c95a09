"""Messages written in OpenAI chat form, which is what agents are given."""

from schemas.jsontext import Json, dumps
from schemas.trajectory import Message, ToolCall


def arguments_text(call: ToolCall) -> str:
    """Arguments that were not valid JSON were kept as text, and go out as they came."""
    return call.args if isinstance(call.args, str) else dumps({} if call.args is None else call.args)


def chat_message(message: Message) -> dict[str, Json]:
    chat: dict[str, Json] = {"role": message.role, "content": message.content}
    if message.tool_calls:
        chat["tool_calls"] = [
            {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments_text(call)}}
            for call in message.tool_calls
        ]
    if message.role == "tool":
        chat |= {"tool_call_id": message.call_id, "content": message.content or ""}
    return chat
