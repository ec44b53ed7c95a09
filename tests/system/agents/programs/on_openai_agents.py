"""Two agents of the OpenAI Agents SDK, streaming from the Responses API. The front desk hands over to reservations."""

import asyncio

import hotel
from agents import Agent, Runner, function_tool, set_trace_processors
from failmine_adapter import serve
from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor

hotel.start_tracing()
set_trace_processors([])  # the SDK would upload its traces to OpenAI
OpenAIAgentsInstrumentor().instrument()
tools = [function_tool(tool) for tool in hotel.TOOLS]


async def reply(turn):
    prompt = hotel.prompt_for(turn["context"])
    reservations = Agent(name="reservations", model="gpt-4o-mini", instructions=prompt, tools=tools)
    desk = Agent(name="desk", model="gpt-4o-mini", instructions="Greet the guest.", handoffs=[reservations])
    with hotel.turn_span(turn["context"]):
        run = Runner.run_streamed(desk, [*hotel.spoken(turn["history"]), {"role": "user", "content": turn["input"]}])
        events = [event.data async for event in run.stream_events() if event.type == "raw_response_event"]
    return "".join(event.delta for event in events if event.type == "response.output_text.delta")


with asyncio.Runner() as loop:
    serve(lambda turn: loop.run(reply(turn)))
