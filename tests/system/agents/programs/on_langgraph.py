"""A LangGraph agent on Chat Completions."""

import hotel
from failmine_adapter import serve
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from openinference.instrumentation.langchain import LangChainInstrumentor

hotel.start_tracing()
LangChainInstrumentor().instrument()
model = ChatOpenAI(model="gpt-4o-mini").bind_tools(hotel.TOOLS)

graph = StateGraph(MessagesState)
graph.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
graph.add_node("tools", ToolNode(hotel.TOOLS))
graph.add_edge(START, "model")
graph.add_conditional_edges("model", tools_condition)
graph.add_edge("tools", "model")
agent = graph.compile()


def reply(turn):
    messages = [("system", hotel.prompt_for(turn["context"])), *turn["history"], ("user", turn["input"])]
    with hotel.turn_span(turn["context"]):
        return agent.invoke({"messages": messages})["messages"][-1].text


serve(reply)
