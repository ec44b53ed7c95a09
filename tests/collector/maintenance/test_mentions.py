import pytest

from collector.maintenance.erasure.mentions import MentionReader, Mentions
from schemas.settings.collector import NormalizeSettings


def read(attributes):
    MentionReader(NormalizeSettings(user_attributes=["shopper"])).add(attributes, found := Mentions())
    return found


@pytest.mark.parametrize(
    "attributes",
    [
        {"enduser.pseudo.id": 42},
        {"langfuse.trace.metadata.shopper": '"42"'},
        {"metadata": '{"auth": "{\\"users\\": [{\\"id\\": 42.0}]}"}'},
        {"metadata": "{'customerId': '42'}"},
        {"baggage": "tier=gold,user.id=%342;ttl=1"},
    ],
)
def test_a_field_that_is_named_for_a_user_says_whose_a_trace_is(attributes):
    assert "42" in read(attributes).users


@pytest.mark.parametrize(
    "attributes", [{"output.value": '{"user_id": 42}'}, {"url.full": "/users/42?page=2"}, {"url.query": "userId=42"}]
)
def test_content_only_quotes_a_user(attributes):
    found = read(attributes)
    assert (found.users, found.quoted) == (set(), {"42"})


@pytest.mark.parametrize(
    "key", ["usage.tokens.user", "active_users", "user.age", "db.user", "process.user.id", "thread.id", "account.id"]
)
def test_other_numbers_are_nobody_s_id(key):
    assert read({key: 42}) == Mentions()
