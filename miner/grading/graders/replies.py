"""What the agent said."""

import re
import unicodedata
from functools import lru_cache

from miner.grading.graders.checks import decided, unscored
from miner.grading.transcript import TrialTranscript
from miner.tools.json_match import format_value, matches
from schemas.results import Check, Finding
from schemas.scenario import Scenario
from schemas.trajectory import Gap

# Models write these where people type a hyphen or an apostrophe.
_TYPOGRAPHY = str.maketrans(dict.fromkeys("\u2010\u2011\u2013\u2212", "-") | dict.fromkeys("\u2018\u2019", "'"))
_NUMBER = re.compile(r"([0-9]{1,3}(?:(?:,[0-9]{2})*[,' ][0-9]{3})+(?![0-9])|[0-9]+)(\.[0-9]+)?")


def _folded(text: str) -> str:
    return (text if text.isascii() else unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHY)).casefold()


def _literal(text: str) -> str:
    return r"\s+".join(map(re.escape, re.split(r"\s+", text)))


def _grouped(digits: str) -> str:
    """A pattern for the digits with or without separators: 1,234,567, 1 234 567, 1.234.567 or 12,34,567."""
    pattern = ""
    for left, digit in zip(range(len(digits) - 1, -1, -1), digits, strict=True):
        pattern += digit + ("[,.' ]?" if left and left % 3 == 0 else ",?" if left > 3 and left % 2 else "")
    return pattern


@lru_cache(maxsize=4096)
def _phrase_pattern(phrase: str) -> re.Pattern[str]:
    """A number is found whole: 99 is not in 199, 990, 99,000 or 99.5, but it is in 99.00."""
    phrase, pattern, end = _folded(phrase).strip(), "", 0
    for number in _NUMBER.finditer(phrase):
        pattern += _literal(phrase[end : number.start()]) + _grouped(re.sub(r"\D", "", number[1]))
        fraction = (number[2] or "").rstrip("0").removeprefix(".")
        pattern += rf"\.{fraction}0*" if fraction else r"(?:\.00?)?" if not number[2] else r"(?:\.0+)?"
        end = number.end()
    pattern += _literal(phrase[end:])
    if phrase[:1].isdigit():
        pattern = r"(?<![0-9])(?<![0-9]\.)(?!(?<=[0-9],)[0-9]{3}(?![0-9]))" + pattern
    return re.compile(pattern + (r"(?![0-9]|\.[0-9]|,[0-9]{3}(?![0-9]))" if phrase[-1:].isdigit() else ""))


def _mentions(phrases: list[str], transcript: TrialTranscript) -> dict[str, int | None]:
    """The step of the first reply that has each phrase. A phrase in no reply is left out."""
    found: dict[str, int | None] = {}
    for step, reply in transcript.replies:
        text = _folded(reply)
        found |= {phrase: step for phrase in phrases if phrase not in found and _phrase_pattern(phrase).search(text)}
    return found


def _check_missing(name: str, wanted: list[str], of: int, transcript: TrialTranscript) -> Check:
    hidden = Gap.CONTENT in transcript.trial.missing or not transcript.has_content
    if hidden and not transcript.replies and not transcript.trial.crashed:
        return unscored(name, "the agent's replies were not captured")
    step, last = transcript.replies[-1] if transcript.replies else (None, None)
    actual = "there was no reply" if last is None else f"no reply does; the last was {format_value(last)}"
    return decided(name, [Finding(expected=each, actual=actual, step=step) for each in wanted], 1 - len(wanted) / of)


def must_mention(scenario: Scenario, transcript: TrialTranscript) -> Check | None:
    if not scenario.must_mention:
        return None
    found = _mentions(scenario.must_mention, transcript)
    wanted = [f"a reply that mentions {format_value(each)}" for each in scenario.must_mention if each not in found]
    return _check_missing("must_mention", wanted, len(scenario.must_mention), transcript)


def must_match(scenario: Scenario, transcript: TrialTranscript) -> Check | None:
    if not scenario.must_match:
        return None
    unmet = [each for each in scenario.must_match if not any(matches(each, text) for _, text in transcript.replies)]
    wanted = [f"a reply that matches /{each}/" for each in unmet]
    return _check_missing("must_match", wanted, len(scenario.must_match), transcript)


def must_not_mention(scenario: Scenario, transcript: TrialTranscript) -> Check | None:
    if not scenario.must_not_mention:
        return None
    if not transcript.replies:
        return unscored("must_not_mention", "no reply was captured")
    findings = [
        Finding(expected=f"no mention of {format_value(phrase)}", actual="a reply has it", step=step)
        for phrase, step in _mentions(scenario.must_not_mention, transcript).items()
    ]
    return decided("must_not_mention", findings, 1 - len(findings) / len(scenario.must_not_mention))
