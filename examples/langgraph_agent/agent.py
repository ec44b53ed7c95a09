"""A theatre's box office, on LangGraph: python agent.py CHAT_ID CUSTOMER_EMAIL MESSAGE"""

import sys
from pathlib import Path

from box_office import cancel_ticket, list_tickets
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from openinference.instrumentation.langchain import LangChainInstrumentor
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

PROMPT = Path(__file__).with_name("prompt.txt").read_text(encoding="utf-8")
TOOLS = [list_tickets, cancel_ticket]

provider = TracerProvider(resource=Resource.create({"service.name": "tickets"}))
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
LangChainInstrumentor().instrument(tracer_provider=provider)

model = ChatOpenAI(model="gpt-4o-mini").bind_tools(TOOLS)
graph = StateGraph(MessagesState)
graph.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
graph.add_node("tools", ToolNode(TOOLS))
graph.add_edge(START, "model")
graph.add_conditional_edges("model", tools_condition)
graph.add_edge("tools", "model")
agent = graph.compile()


def reply(chat_id: str, customer: str, message: str) -> str:
    messages = [("system", f"{PROMPT}The customer is signed in as {customer}"), ("user", message)]
    ids = {"gen_ai.conversation.id": chat_id, "user.id": customer}
    with provider.get_tracer("tickets").start_as_current_span("turn", attributes=ids):
        return agent.invoke({"messages": messages})["messages"][-1].text


if __name__ == "__main__":
    print(reply(*sys.argv[1:]))
