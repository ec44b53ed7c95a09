"""Scripted replies in each provider's form, and an agent on each provider's own SDK."""

import json
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

SCHEMA = {"type": "object", "properties": {"id": {"type": "string"}}}
_numbers = count(1)


@dataclass
class Call:
    name: str
    args: object = field(default_factory=dict)
    id: str = field(default_factory=lambda: f"call_{next(_numbers)}")

    @property
    def arguments(self):
        return self.args if isinstance(self.args, str) else json.dumps(self.args)


class Got(NamedTuple):
    """What an agent received. `said` is what it would add to its history."""

    text: str
    calls: list[Call]
    tokens: tuple[int, int]
    said: list


def _dump(model):
    return model.model_dump(mode="json", exclude_none=True, warnings=False)


class Chat:
    history = "messages"

    def reply(self, text, calls):
        listed = [
            {"id": c.id, "type": "function", "function": {"name": c.name, "arguments": c.arguments}} for c in calls
        ]
        message = {"role": "assistant", "content": text, "reasoning_content": "signed", "tool_calls": listed or None}
        choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if calls else "stop"}
        usage = {"prompt_tokens": 10, "completion_tokens": 2, "total_tokens": 12}
        return {
            "id": "c",
            "object": "chat.completion",
            "created": 1,
            "model": "m-1",
            "choices": [choice],
            "usage": usage,
        }

    def client(self, environment):
        import openai

        return openai.OpenAI(base_url=environment["OPENAI_BASE_URL"], api_key="sk-secret", max_retries=0)

    def tool(self, name):
        return {"type": "function", "function": {"name": name, "parameters": SCHEMA, "strict": True}}

    def force(self, name):
        return {"tool_choice": {"type": "function", "function": {"name": name}} if name else "required"}

    def is_forced(self, body):
        return "tool_choice" in body

    def message(self, role, text):
        return {"role": role, "content": text}

    def result(self, call):
        return {"role": "tool", "tool_call_id": call.id, "content": "handed over"}

    def ask(self, client, items, tools, stream, **more):
        request = {"model": "m", "messages": items, **({"tools": tools} if tools else {}), **more}
        if stream:
            with client.chat.completions.stream(**request, stream_options={"include_usage": True}) as events:
                reply = events.get_final_completion()
        else:
            reply = client.chat.completions.create(**request)
        message = reply.choices[0].message
        calls = [Call(c.function.name, json.loads(c.function.arguments), c.id) for c in message.tool_calls or ()]
        tokens = reply.usage.prompt_tokens, reply.usage.completion_tokens
        return Got(message.content or "", calls, tokens, [_dump(message)])


class Responses(Chat):
    history = "input"

    def reply(self, text, calls):
        number = next(_numbers)
        summary = [{"type": "summary_text", "text": "hm"}]
        output = [{"type": "reasoning", "id": f"rs_{number}", "summary": summary, "encrypted_content": "signed"}]
        if text:
            content = [{"type": "output_text", "text": text, "annotations": []}]
            output.append({"type": "message", "id": f"msg_{number}", "role": "assistant", "content": content})
        for c in calls:
            output.append(
                {"type": "function_call", "id": f"fc_{c.id}", "call_id": c.id, "name": c.name, "arguments": c.arguments}
            )
        usage = {"input_tokens": 10, "output_tokens": 2, "total_tokens": 12}
        return {
            "id": f"resp_{number}",
            "created_at": 1,
            "model": "m-1",
            "status": "completed",
            "output": output,
            "usage": usage,
        }

    def tool(self, name):
        return {"type": "function", "name": name, "parameters": SCHEMA}

    def force(self, name):
        return {"tool_choice": {"type": "function", "name": name} if name else "required"}

    def result(self, call):
        return {"type": "function_call_output", "call_id": call.id, "output": "handed over"}

    def ask(self, client, items, tools, stream, **more):
        request = {"model": "m", "input": items, "tools": tools, **more}
        if stream:
            with client.responses.stream(**request) as events:
                text = "".join(event.delta for event in events if event.type == "response.output_text.delta")
                reply = events.get_final_response()
        else:
            text = (reply := client.responses.create(**request)).output_text
        calls = [Call(c.name, json.loads(c.arguments), c.call_id) for c in reply.output if c.type == "function_call"]
        return Got(text, calls, (reply.usage.input_tokens, reply.usage.output_tokens), list(map(_dump, reply.output)))


class Anthropic(Chat):
    def reply(self, text, calls):
        content = [{"type": "thinking", "thinking": "hm", "signature": "signed"}]
        content += [{"type": "text", "text": text}] if text else []
        content += [{"type": "tool_use", "id": c.id, "name": c.name, "input": c.args} for c in calls]
        about = {"id": "msg", "type": "message", "role": "assistant", "model": "m-1"}
        usage = {"input_tokens": 10, "output_tokens": 2}
        return {**about, "content": content, "stop_reason": "tool_use" if calls else "end_turn", "usage": usage}

    def client(self, environment):
        import anthropic

        return anthropic.Anthropic(base_url=environment["ANTHROPIC_BASE_URL"], api_key="sk-secret", max_retries=0)

    def tool(self, name):
        return {"name": name, "input_schema": SCHEMA}

    def force(self, name):
        return {"tool_choice": {"type": "tool", "name": name} if name else {"type": "any"}}

    def is_forced(self, body):
        return body["tool_choice"] != {"type": "auto"}

    def result(self, call):
        return {"role": "user", "content": [{"type": "tool_result", "tool_use_id": call.id, "content": "handed over"}]}

    def ask(self, client, items, tools, stream, **more):
        request = {"model": "m", "max_tokens": 100, "messages": items, "tools": tools, **more}
        if stream:
            with client.messages.stream(**request) as events:
                reply = events.get_final_message()
        else:
            reply = client.messages.create(**request)
        text = "".join(block.text for block in reply.content if block.type == "text")
        calls = [Call(block.name, block.input, block.id) for block in reply.content if block.type == "tool_use"]
        said = [{"role": "assistant", "content": list(map(_dump, reply.content))}]
        return Got(text, calls, (reply.usage.input_tokens, reply.usage.output_tokens), said)


class Gemini(Chat):
    history = "contents"

    def reply(self, text, calls):
        parts = [{"text": "hm", "thought": True}, *([{"text": text}] if text else [])]
        parts += [{"functionCall": {"name": c.name, "args": c.args}} for c in calls]
        parts[1]["thoughtSignature"] = "signedAA"
        candidate = {"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}
        usage = {"promptTokenCount": 10, "candidatesTokenCount": 2}
        return {"candidates": [candidate], "modelVersion": "m-1", "usageMetadata": usage}

    def client(self, environment):
        from google import genai

        options = {"base_url": environment["GOOGLE_GEMINI_BASE_URL"], "retry_options": {"attempts": 1}}
        return genai.Client(vertexai=False, api_key="sk-secret", http_options=options)

    def tool(self, name):
        return {"function_declarations": [{"name": name, "parameters": SCHEMA}]}

    def force(self, name):
        calling = {"mode": "ANY", "allowed_function_names": [name] if name else None}
        return {"tool_config": {"function_calling_config": calling}}

    def is_forced(self, body):
        return body["toolConfig"]["functionCallingConfig"]["mode"] == "ANY"

    def message(self, role, text):
        return {"role": "model" if role == "assistant" else role, "parts": [{"text": text}]}

    def result(self, call):
        return {"role": "user", "parts": [{"function_response": {"name": call.name, "response": {"r": "handed over"}}}]}

    def ask(self, client, items, tools, stream, **more):
        request = {"model": "m", "contents": items, "config": {"tools": tools, **more}}
        if stream:
            (reply,) = client.models.generate_content_stream(**request)
        else:
            reply = client.models.generate_content(**request)
        content, usage = reply.candidates[0].content, reply.usage_metadata
        text = "".join(part.text for part in content.parts if part.text and not part.thought)
        calls = [Call(call.name, call.args, "") for call in reply.function_calls or ()]
        return Got(text, calls, (usage.prompt_token_count, usage.candidates_token_count), [content])


CHAT, RESPONSES, ANTHROPIC, GEMINI = Chat(), Responses(), Anthropic(), Gemini()
PROVIDERS = {"chat": CHAT, "responses": RESPONSES, "anthropic": ANTHROPIC, "gemini": GEMINI}
