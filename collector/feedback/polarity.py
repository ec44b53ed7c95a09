"""Decides what a vote means. What is ambiguous stays unknown."""

from collector.feedback import vocabulary
from schemas.feedback import Feedback, FeedbackMeaning, Polarity, Rater
from schemas.settings.collector import FeedbackRule, FeedbackSettings


def decide(vote: Feedback, settings: FeedbackSettings) -> FeedbackMeaning:
    """A rule for the name comes first; then a label, a bool, a range on the wire, a negative number, a zero."""
    rule = rule_for(vote.name, settings)
    rater = (rule and rule.rater) or vote.stated_rater or _likely_rater(vote)
    if vote.retracted:
        return FeedbackMeaning(rater=rater)
    return FeedbackMeaning(polarity=(rule and _by_rule(vote, rule)) or _by_itself(vote, rater, rule), rater=rater)


def rule_for(name: str, settings: FeedbackSettings) -> FeedbackRule | None:
    if not settings.rules or name in settings.rules:
        return settings.rules.get(name)
    spelled = vocabulary.plain(name)
    return next((rule for key, rule in settings.rules.items() if vocabulary.plain(key) == spelled), None)


def _likely_rater(vote: Feedback) -> Rater:
    label = vote.label or ""
    if vocabulary.is_feedback_name(vote.name) or vocabulary.is_human_label(label):
        return "user"
    return "judge" if vocabulary.is_judge_name(vote.name) or vocabulary.is_grade(label) else "user"


def _by_rule(vote: Feedback, rule: FeedbackRule) -> Polarity | None:
    number = float(vote.value) if isinstance(vote.value, int | float) else None
    stated = {
        vocabulary.plain(vote.label or ""),
        vocabulary.plain(str(vote.value)),
        "" if number is None else f"{number:g}",
    } - {""}
    lists: dict[Polarity, tuple[str, ...]] = {
        "negative": rule.negative,
        "positive": rule.positive,
        "neutral": rule.neutral,
    }
    for polarity, labels in lists.items():
        if any(vocabulary.plain(label) in stated for label in labels):
            return polarity
    truth = vote.value if isinstance(vote.value, bool) else vocabulary.truth_of(vote.label or "")
    if truth is not None and rule.scale:
        return _on_scale(max(rule.scale) if truth else min(rule.scale), rule.scale)
    if number is None or (rule.scale and _on_scale(number, rule.scale) is None):
        return None
    if rule.negative_up_to is None and rule.positive_from is None:
        return _on_scale(number, rule.scale) if rule.scale else None
    return _by_boundaries(number, rule.negative_up_to, rule.positive_from)


def _by_boundaries(number: float, negative_up_to: float | None, positive_from: float | None) -> Polarity:
    if negative_up_to is not None and number <= negative_up_to:
        return "negative"
    if positive_from is None or number >= positive_from:
        return "positive"
    return "negative" if negative_up_to is None else "neutral"


def _by_itself(vote: Feedback, rater: Rater, rule: FeedbackRule | None) -> Polarity | None:
    # More is not better under every name: a toxicity of 0 is good, and so is `flagged: false`.
    directed = rater == "user" and not vocabulary.is_inverted_name(vote.name)
    if vote.label and (polarity := vocabulary.polarity_of(vote.label)):
        return polarity if directed or vocabulary.truth_of(vote.label) is None else None
    if not directed or not isinstance(vote.value, int | float):
        return None
    if isinstance(vote.value, bool):
        return "positive" if vote.value else "negative"
    if vote.scale:
        return _on_scale(vote.value, vote.scale)
    if rule and rule.scale:
        return None  # off the configured scale, as the 0 that a form sends for "no stars chosen"
    return "negative" if vote.value < 0 or (vote.value == 0 and vocabulary.is_feedback_name(vote.name)) else None


def _on_scale(number: float, scale: tuple[float, float]) -> Polarity | None:
    worst, best = scale
    if worst == best or not min(scale) <= number <= max(scale):
        return None
    place = round((number - worst) / (best - worst), 9)
    return "negative" if place < 0.5 else "positive" if place > 0.5 else "neutral"
