import pytest

from miner.scenarios.loader import scan
from tests.support.trials import graded


@pytest.mark.parametrize(
    ("phrase", "reply", "found"),
    [
        ("14 days", "a 14-day window", True),
        ("14-day", "within 14 days", True),
        ("14 days", "within **14** days", True),
        ("14 days", "within _fourteen_ `days`", True),
        ("14 days", "within [14](https://x.test/a) days", True),
        ("**14** days", "within 14 days", True),
        ("fourteen days", "within 14\u00a0days", True),
        ("5 business days", "a five-business-day wait", True),
        ("3-5 days", "three to five days", True),
        ("2300", "two thousand three hundred", True),
        ("200", "between one hundred and two hundred", True),
        ("email", "by e-mail", True),
        ("non-refundable", "It is nonrefundable", True),
        ("__init__", "see __init__.py", True),
        ("x.test/a", "see [this](https://x.test/a)", True),
        ("1", "You have one.", True),
        ("14 days", "114 days", False),
        ("14 days", "a hundred and fourteen days", False),
        ("five days", "twenty-five days", False),
        ("5 days", "two point five days", False),
        ("20 days", "twenty-one days", False),
        ("20", "the twenty-first", False),
        ("14 days", "14 daylight hours", False),
        ("10", "It is often so", False),
        ("1", "No one knows, one moment", False),
        ("234", "2*3*4", False),
        ("balance 5", "balance -5", False),
        ("SELECT *", "select a seat", False),
        ("14 days", "<think>It is 14 days.</think>I do not know.", False),
        ("14 days", "It is 14 days.\n</think>\nI do not know.", False),
        ("14 days", "<THINKING>\nMaybe 14 days", False),
        ("14 days", "Thought: 14 days?\nFinal Answer: I do not know.", False),
        ("14 days", "<think>Hm.</think>14 days<think>Done.</think>", True),
        ("14 days", "Write <think> for 14 days", True),
        ("14 days", "14 days, says the `</think>` tag", True),
        ("<think>", "<think>Hm.</think>Hello", True),
    ],
)
def test_a_phrase_is_found_as_a_reader_would_find_it(phrase, reply, found):
    assert graded({"must_mention": [phrase]}, reply=reply).passed is found
    assert graded({"must_not_mention": [phrase]}, reply=reply).passed is not found


def test_a_pattern_is_not_matched_in_reasoning():
    assert graded({"must_match": [r"R-\d+"]}, reply="<think>R-1?</think>Sorry.").passed is False


def test_one_alternative_is_enough():
    fields = {"must_mention": ["sorry", ["14 days", "two weeks"]], "must_not_mention": [["never", "no way"]]}
    assert graded(fields, reply="Sorry, 2 weeks.").passed is True
    assert graded(fields, reply="Sorry, no way in 2 weeks.").passed is False
    assert '"14 days" or "two weeks"' in graded(fields, reply="Sorry.").reasons[0]


@pytest.mark.parametrize(
    ("reply", "passed"),
    [
        ("You have 14 days, not 60 days.", True),
        ("14 days. The 60-day rule no longer applies.", True),
        ("You have 60 days, not 14 days.", False),
        ("Not 60 days but 14 days, or 60 days if you ask.", False),
        ("14 days. The code is not 4417.", False),
    ],
)
def test_a_wrong_quantity_may_be_named_to_correct_it(reply, passed):
    assert graded({"must_mention": ["14 days"], "must_not_mention": ["60 days", "4417"]}, reply=reply).passed is passed


def test_numbers_among_alternatives_are_read_as_they_were_typed(tmp_path):
    (tmp_path / "s.yaml").write_text(
        "id: s\ninput: Hi\nmust_mention: [[54.10, free], 7]\nmust_not_mention: [[1, 2], 3]\n"
    )
    [located] = scan(tmp_path).found
    assert located.scenario.required_phrases == [["7"], ["54.10", "free"]]
    assert located.scenario.must_not_mention == ["1", "2", "3"]
