"""Reasoning that a model wrote into the text of its reply. What a provider sends apart never reaches a step."""

import re

_NAME = "(?:think|thinking|thought|thoughts|reasoning|reflection|scratchpad)"
_OPENS = rf"<{_NAME}(?: [^<>]{{0,100}})?>|\[think\]|◁think▷|<\|begin_of_thought\|>|<\|channel\|>analysis"
_CLOSES = rf"</{_NAME}>|\[/think\]|◁/think▷|<\|end_of_thought\|>|<\|channel\|>final"
MARKER = re.compile(f"(?P<opens>{_OPENS})|{_CLOSES}", re.IGNORECASE)
_REACT_ACTS = re.compile(r"^(?:Action|Final Answer|Answer|Code):|^<code>", re.MULTILINE)


def without_reasoning(reply: str) -> str:
    """What a reply says to the user."""
    if reply.lstrip().startswith("Thought:") and (acts := _REACT_ACTS.search(reply)):
        reply = reply[acts.start() :]
    said: list[str] = []
    start, depth = 0, 0
    for marker in MARKER.finditer(reply):
        if reply[marker.start() - 1 : marker.start()] == "`":
            continue  # the reply speaks of the tag
        if marker["opens"]:
            if not depth:
                said.append(reply[start : marker.start()])
                start = marker.start()
            depth += 1
        elif depth or not start:  # some chat templates put the opening tag in the prompt
            start, depth = marker.end() if depth <= 1 else start, max(0, depth - 1)
    # Reasoning that was cut short has no closing tag, but it does begin a line.
    cut_short = depth and not said[-1].rpartition("\n")[2].strip()
    return "\n".join(filter(None, said if cut_short else [*said, reply[start:]]))
