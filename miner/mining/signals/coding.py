"""Signals in the tests that an agent runs and edits through a shell."""

import re
from collections.abc import Iterator

from collector.common.text import excerpt
from miner.mining.conversation import Conversation
from miner.mining.signals.calls import signal_at
from miner.tools import shell
from schemas.mining import Signal, Strength

SUMMARY = 2000  # characters at the end of a test run's output

_COLOUR = re.compile(r"(?:\x1b|\\u001b)\[[\d;]*m")
_FAILED = re.compile(
    r"\b[1-9]\d{0,5} (?:failed|failing|failures?|errors?)\b|\b(?:failures|errors)[=:] ?[1-9]|--- fail:|result: failed"
)


def failing_test(conversation: Conversation) -> Iterator[Signal]:
    """Only the last run of tests counts: one that fails and later passes is ordinary work."""
    runs = [
        (call, _FAILED.search(_COLOUR.sub("", result[-SUMMARY:].lower())))
        for call, result in zip(conversation.calls, conversation.results, strict=True)
        if call.command and result and shell.runs_tests(call.command)
    ]
    if runs and (failed := runs[-1][1]):
        last = runs[-1][0]
        # Unless these tests were seen to pass, they may have been failing before the agent came.
        broke = any(call.command == last.command and not (failure or call.error) for call, failure in runs)
        evidence = f"the last run of tests did not pass ({failed[0]}): {excerpt(last.command or '')}"
        yield signal_at(conversation, last, "failing_test", evidence, Strength.LIKELY if broke else Strength.HINT)


def edited_tests(conversation: Conversation) -> Iterator[Signal]:
    """The task may call for it, so it is only a hint. The agent's own new tests are its to edit."""
    own: set[str] = set()
    for call in conversation.calls:
        if call.command and call.wrote:
            own |= shell.written_files(call.command)
            if (path := shell.edited_test(call.command)) and path not in own:
                yield signal_at(conversation, call, "edited_tests", f"edited the test {excerpt(path)}", Strength.HINT)
                return
