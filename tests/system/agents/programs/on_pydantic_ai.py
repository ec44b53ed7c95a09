"""A Pydantic AI agent on Anthropic's Messages API. It gives its reply through a structured-output tool."""

import hotel
from failmine_adapter import serve
from pydantic import BaseModel
from pydantic_ai import Agent, ToolOutput
from pydantic_ai.messages import ModelRequest, ModelResponse, TextPart


class Reply(BaseModel):
    text: str


hotel.start_tracing()
Agent.instrument_all()
agent = Agent("anthropic:claude-haiku-4-5", tools=hotel.TOOLS, output_type=ToolOutput(Reply))


def reply(turn):
    context = turn["context"]
    history = [
        ModelRequest.user_text_prompt(message["content"])
        if message["role"] == "user"
        else ModelResponse([TextPart(message["content"])])
        for message in hotel.spoken(turn["history"])
    ]
    with hotel.turn_span(context):
        return agent.run_sync(
            turn["input"],
            message_history=history,
            instructions=hotel.prompt_for(context),
            conversation_id=context.get("chat_id"),
        ).output.text


serve(reply)
