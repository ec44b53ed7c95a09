"""Where requests would go. Nothing here opens a connection."""

import pytest

from miner.runner.proxy.endpoints import Endpoints
from miner.runner.proxy.errors import RefusedError
from miner.runner.proxy.routes import protocol_for
from schemas.errors import FailmineError

BASE = "http://proxy/p"


def find(inherited, variable, path):
    endpoints = Endpoints(inherited)
    return endpoints.find((endpoints.environment(BASE)[variable] + path).removeprefix(f"{BASE}/"))


@pytest.mark.parametrize(
    ("inherited", "variable", "path", "real"),
    [
        ({}, "OPENAI_API_BASE", "/responses", "api.openai.com/v1/responses"),
        ({"OPENAI_API_BASE": "https://gate/x/"}, "OPENAI_BASE_URL", "responses", "gate/x/responses"),
        ({"OPENAI_API_BASE": "https://a", "OPENAI_BASE_URL": "https://b"}, "OPENAI_API_BASE", "/models", "a/models"),
        ({"AZURE_OPENAI_ENDPOINT": "https://az"}, "AZURE_OPENAI_ENDPOINT", "/openai/models", "az/openai/models"),
        ({}, "ANTHROPIC_BASE_URL", "/v1/messages", "api.anthropic.com/v1/messages"),
        ({}, "ANTHROPIC_BASE_URL", "/messages", "api.anthropic.com/v1/messages"),
        ({}, "GEMINI_API_BASE", "/models/m", "generativelanguage.googleapis.com/v1beta/models/m"),
        (
            {},
            "GOOGLE_VERTEX_BASE_URL",
            "/v1/locations/us-east5/m",
            "us-east5-aiplatform.googleapis.com/v1/locations/us-east5/m",
        ),
    ],
)
def test_a_variable_leads_to_the_endpoint_that_it_stood_for(inherited, variable, path, real):
    endpoint, rest = find(inherited, variable, path)
    assert endpoint.url.netloc + rest == real


def test_a_variable_that_would_switch_a_client_to_azure_is_not_added():
    assert "AZURE_OPENAI_ENDPOINT" not in Endpoints({}).environment(BASE)


@pytest.mark.parametrize("value", ["secret", "ftp://secret", "http://host:secret", "http://[secret"])
def test_a_bad_address_is_named_and_not_repeated(value):
    with pytest.raises(
        FailmineError, match=r"^OPENAI_BASE_URL is not an http or https address\. Correct it, or unset it\.$"
    ):
        Endpoints({"OPENAI_BASE_URL": value})


def test_another_company_s_key_is_not_sent_to_an_assumed_endpoint():
    assumed, _ = find({}, "OPENAI_BASE_URL", "/responses")
    assumed.check_key({"authorization": "Bearer sk-proj-1"})
    with pytest.raises(RefusedError, match="Set OPENAI_BASE_URL"):
        assumed.check_key({"authorization": "Bearer sk-or-1"})
    stated, _ = find({"OPENAI_BASE_URL": "https://api.openai.com/v1"}, "OPENAI_BASE_URL", "/responses")
    stated.check_key({"authorization": "Bearer any"})


@pytest.mark.parametrize(
    ("path", "base", "protocol"),
    [
        ("/openai/deployments/d/chat/completions", "", "ChatCompletions"),
        ("/ws/7/v1/responses/", "/ws/7/v1", "Responses"),
        ("/v1/messages", "/v1/messages", "AnthropicMessages"),
        ("/v1/projects/p/publishers/anthropic/models/m@1:streamRawPredict", "/v1", "AnthropicMessages"),
        ("/v1/messages/count_tokens", "", "NoneType"),
        ("/v1/responses/input_tokens", "/v1", "NoneType"),
        ("/v1beta/models/m:batchEmbedContents", "", "NoneType"),
    ],
)
def test_a_route_is_intercepted_or_passes(path, base, protocol):
    assert type(protocol_for("POST", path, base)).__name__ == protocol


@pytest.mark.parametrize(
    "route",
    [
        "POST /v1/threads/t/messages",
        "POST /v1/threads/t/runs",
        "POST /v1/messages/batches",
        "POST /v1/completions",
        "POST /v1beta/models/m:batchGenerateContent",
        "POST /v1beta/interactions",
        "POST /v1/files/../agents",
        "POST /api/chat",
        "GET /v1/realtime",
        "GET /v1/responses",
        "GET /v1/responses/resp_1",
    ],
)
def test_any_other_route_is_refused(route):
    with pytest.raises(RefusedError, match="--own-tools"):
        protocol_for(*route.split())
