"""The rule that would settle votes whose polarity is unknown."""

import re
from collections.abc import Collection, Iterable

from pydantic import BaseModel

from collector.feedback import vocabulary
from schemas.jsontext import Json, dumps

MAX_SHOWN = 8

_USUAL_SCALES: tuple[tuple[float, float], ...] = ((0, 1), (1, 5), (0, 5), (0, 10), (0, 100), (-1, 1))


class SuggestedRule(BaseModel):
    """The votes under one name that have a verdict but no polarity."""

    name: str
    votes: int
    seen: list[str]  # some of their values and labels
    rule: str  # TOML to check and paste into failmine.toml


def suggest_rule(name: str, votes: int, verdicts: Collection[Json]) -> SuggestedRule:
    """`verdicts` are the different values and labels among the votes."""
    numbers = sorted(v for v in verdicts if isinstance(v, int | float) and not isinstance(v, bool))
    labels = sorted(v if isinstance(v, str) else dumps(v) for v in verdicts if isinstance(v, str | bool))[:MAX_SHOWN]
    key = name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else dumps(name)
    lines = [f"[feedback.rules.{key}]", *_scale_lines(name, numbers), *_label_lines(labels)]
    if not (numbers or labels):
        lines.append('rater = "judge"  # these are lists or objects, and no verdict')
    shown = numbers if len(numbers) <= MAX_SHOWN else [numbers[0], numbers[-1]]
    return SuggestedRule(name=name, votes=votes, seen=[*(f"{n:g}" for n in shown), *labels], rule="\n".join(lines))


def _scale_lines(name: str, numbers: list[float]) -> list[str]:
    if not numbers:
        return []
    low, high = numbers[0], numbers[-1]
    fitting = [scale for scale in _USUAL_SCALES if scale[0] <= low and high <= scale[1]] or [(min(low, 0), high or 1)]
    if low == high == 1:
        stars = any(word in vocabulary.plain(name) for word in ("star", "rating", "csat"))
        return [f"scale = {[1, 5] if stars else [0, 1]}  # [0, 1] if 1 is a thumbs-up, [1, 5] if it is one star"]
    return [f"scale = {list(fitting[0])}  # the worst score, then the best: a guess from the scores seen"]


def _label_lines(labels: list[str]) -> Iterable[str]:
    if labels:
        yield f"negative = [{', '.join(map(dumps, labels))}]  # move those that are no complaint to the next line"
        yield "positive = []"
