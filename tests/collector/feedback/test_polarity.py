import tomllib
from datetime import UTC, datetime

import pytest
from pydantic import ValidationError

from collector.feedback.polarity import decide
from collector.feedback.suggested_rules import suggest_rule
from schemas.feedback import Feedback
from schemas.settings.collector import FeedbackRule, FeedbackSettings


def read(name, verdict, rules=None, **fields):
    said = {"label" if isinstance(verdict, str) else "value": verdict}
    vote = Feedback(id="v", source="test", name=name, received_at=datetime.now(UTC), **said | fields)
    return decide(vote, FeedbackSettings(rules=rules or {}))


@pytest.mark.parametrize(
    ("name", "verdict", "scale", "polarity"),
    [
        ("reaction", "Thumbs Down", None, "negative"),
        ("reaction", "👎🏽", None, "negative"),
        ("reaction", "👍 Helpful", None, "positive"),
        ("reaction", "not helpful", None, "negative"),
        ("reaction", "nonsense", None, None),
        ("helpful", "No", None, "negative"),
        ("helpful", True, None, "positive"),
        ("flagged", True, None, None),
        ("thumbs_down", "no", None, None),
        ("thumbs_down", 0, None, None),
        ("thumbs_up_down", 0, None, "negative"),
        ("userFeedback", 0, None, "negative"),
        ("userFeedback", 1, None, None),
        ("quality", 0, None, None),
        ("quality", -1, None, "negative"),
        ("stars", 2, (1, 5), "negative"),
        ("stars", 3, (1, 5), "neutral"),
        ("stars", 4, (1, 5), "positive"),
        ("stars", 0, (1, 5), None),
        ("user_effort", 5, (5, 1), "negative"),
        ("user_feedback", 0, (-1, 1), "neutral"),
        ("toxicity", 0, (0, 1), None),
    ],
)
def test_polarity_without_a_rule(name, verdict, scale, polarity):
    assert read(name, verdict, scale=scale).polarity == polarity


@pytest.mark.parametrize(
    ("name", "verdict", "rater"),
    [
        ("llm_rating", 1, "judge"),
        ("AnswerRelevancy", 0.2, "judge"),
        ("politeness", "fail", "judge"),
        ("user_relevance", 1, "user"),
        ("relevance", "thumbs_down", "user"),
        ("user_feedback", "fail", "user"),
        ("quality", "bad", "user"),
    ],
)
def test_who_spoke_when_the_wire_does_not_say(name, verdict, rater):
    assert read(name, verdict).rater == rater


@pytest.mark.parametrize(
    ("rule", "verdicts"),
    [
        ({"scale": [0, 1]}, {1: "positive", 0: "negative", 2: None, "good": "positive"}),
        ({"scale": [1, 5]}, {1: "negative", 0: None}),
        ({"scale": [1, 0]}, {True: "negative", "no": "positive"}),
        ({"negative_up_to": 6, "positive_from": 9}, {6: "negative", 8: "neutral", 9: "positive"}),
        ({"negative_up_to": 3}, {3: "negative", 4: "positive"}),
        ({"positive_from": 0.8}, {0.7: "negative", 0.8: "positive"}),
        ({"negative": ["Too slow", "good", "-1"]}, {"too_slow": "negative", "good": "negative", 1: None}),
    ],
)
def test_a_rule_comes_first_however_its_name_is_spelled(rule, verdicts):
    assert {v: read("user-score", v, {"User Score": rule}).polarity for v in verdicts} == verdicts


def test_a_rule_outranks_what_the_wire_says_of_the_rater():
    assert read("toxicity", 0, {"toxicity": {"rater": "user"}}, stated_rater="judge").rater == "user"


@pytest.mark.parametrize("rule", [{"scale": [1, 1]}, {"negative_up_to": 3, "positive_from": 3}, {"scales": [1, 5]}])
def test_a_rule_that_cannot_work_is_refused(rule):
    with pytest.raises(ValidationError):
        FeedbackRule(**rule)


@pytest.mark.parametrize("name", ["stars", 'odd "name".\n', "flagged"])
@pytest.mark.parametrize("verdicts", [[1], [2, 9], [0.5, 250], ["meh", 'so "so"']])
def test_the_suggested_rule_settles_the_votes(name, verdicts):
    rules = tomllib.loads(suggest_rule(name, 2, verdicts).rule)["feedback"]["rules"]
    assert all(read(name, verdict, rules).polarity for verdict in verdicts)
