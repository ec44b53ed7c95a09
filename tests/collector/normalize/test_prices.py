"""Cost comes from the wire, else from the settings, else from the bundled prices, else it is unknown."""

from datetime import UTC, datetime

import pytest
from genai_prices import Usage, calc_price

from tests.support.spans import NOON, chat, only, span


def cost(model, tokens=(1000, 100), more=(), **settings):
    return only(span("one", chat("Hi", "Hello.", tokens, model) | dict(more)), **settings).cost_usd


@pytest.mark.parametrize("model", ["gpt-4o-2024-08-06", "claude-sonnet-4-5", "gemini-2.5-pro", "deepseek-chat"])
@pytest.mark.parametrize(("sent", "cached"), [(1000, 0), (5000, 4000), (200_000, 0), (200_001, 0), (300_000, 9000)])
def test_kept_rates_agree_with_the_library(model, sent, cached):
    usage = Usage(input_tokens=sent, output_tokens=100, cache_read_tokens=cached)
    wanted = calc_price(usage, model, genai_request_timestamp=datetime.fromtimestamp(NOON / 1e9, UTC)).total_price
    assert cost(model, (sent, 100), {"gen_ai.usage.cache_read.input_tokens": cached}) == pytest.approx(float(wanted))


def test_a_gateways_prefix_or_a_frameworks_name_does_not_hide_the_model():
    assert cost("openai/gpt-4o", more={"gen_ai.provider.name": "strands-agents"}) == cost("gpt-4o") == 0.0035


def test_a_stated_cost_outranks_the_settings_which_outrank_the_library():
    prices = {"gpt-*": {"input": 1, "output": 2}, "gpt-4o": {"input": 10, "output": 20, "cache_read": 0}}
    assert cost("gpt-4o", more={"gen_ai.usage.cost": 0.5}, prices=prices) == 0.5
    assert cost("gpt-4o", more={"gen_ai.usage.cost": 0}, prices=prices) == 0.012
    assert cost("gpt-4o", more={"gen_ai.usage.cache_read.input_tokens": 1000}, prices=prices) == 0.002
    assert cost("GPT-4.1", prices=prices) == 0.0012


def test_an_unknown_model_has_no_cost_and_a_free_one_costs_nothing():
    trajectory = only(span("one", chat("Hi", "Hello.", model="our-own")))
    assert trajectory.cost_usd is None and "price" in trajectory.missing
    assert cost("our-own", prices={"our-own": {"input": 0, "output": 0}}) == 0
