import ssl
import stat

import grpc
import httpx
import pytest
import trustme

from collector.common.http.rate_limit import RateLimiter
from tests.support.server import Server, run
from tests.support.traffic import request, turn

TOKENS = {name: f"{name}-0123456789abcdef" for name in ("send_token", "feedback_token", "read_token")}
VOTE = {"conversation_id": "c", "rating": "negative"}


@pytest.mark.parametrize(
    ("token", "statuses"),
    [
        (None, [401, 401, 401]),
        ("send_token", [200, 200, 401]),
        ("feedback_token", [401, 200, 401]),
        ("read_token", [401, 401, 200]),
    ],
)
def test_each_token_grants_only_its_own_rights(listen, token, statuses):
    http, headers = listen(access=TOKENS).http, {"authorization": f"Bearer {TOKENS.get(token, 'wrong')}"}
    answers = [
        http.post("/v1/traces", json={}, headers=headers),
        http.post("/v1/feedback", json=VOTE, headers=headers),
        http.get("/metrics", headers=headers),
    ]
    assert [answer.status_code for answer in answers] == statuses
    assert http.get("/healthz").status_code == 200


def test_vendors_ways_of_sending_a_key_work(listen):
    http, token = listen(access=TOKENS).http, TOKENS["send_token"]
    assert http.post("/api/public/otel/v1/traces", json={}, auth=("public", token)).status_code == 200
    assert http.post("/v1/traces", json={}, headers={"x-api-key": token}).status_code == 200
    assert http.post("/v1/traces", json={}, headers={"authorization": "Basic !"}).status_code == 401


def test_pages_are_refused_until_their_origin_is_configured(listen):
    page = {"origin": "https://shop.example"}
    closed = listen().http.post("/v1/feedback", json=VOTE, headers=page)
    assert (closed.status_code, "access-control-allow-origin" in closed.headers) == (403, False)
    http = listen(receiver={"cors_origins": ["https://shop.example"]}, access=TOKENS).http
    asking = page | {"access-control-request-method": "POST", "access-control-request-headers": "authorization"}
    assert http.options("/v1/feedback", headers=asking).status_code == 200
    signed = {"authorization": f"Bearer {TOKENS['feedback_token']}"}
    answer = http.post("/v1/feedback", json=VOTE, headers=page | signed)
    assert (answer.status_code, answer.headers["access-control-allow-origin"]) == (200, "https://shop.example")
    assert http.post("/v1/feedback", json=VOTE, headers={"origin": "https://other.example"} | signed).status_code == 403


def test_feedback_past_its_rate_is_asked_to_wait(listen):
    http = listen(receiver={"feedback_per_second": 0.001}).http
    assert [http.post("/v1/feedback", json=VOTE).status_code for _ in range(2)] == [200, 429]
    assert http.post("/v1/traces", json={}).status_code == 200


def test_a_rate_is_for_one_address_and_recovers():
    now = [1000.0]
    rate = RateLimiter(10, lambda: now[0])
    rate.charge("a", 201)
    assert rate.allows("b")
    assert not rate.allows("a")
    now[0] += 1
    assert rate.allows("a")


def test_an_open_address_needs_a_token_or_a_flag():
    assert "--allow-open" in run("collector", "serve", "--host", "0.0.0.0", status=2).stderr


def test_the_data_folder_is_private(store):
    assert stat.S_IMODE(store.folder.stat().st_mode) == 0o700


def test_tls_and_a_token_on_both_transports(tmp_path):
    authority = trustme.CA()
    issued = authority.issue_cert("127.0.0.1")
    issued.cert_chain_pems[0].write_to_path(tmp_path / "cert.pem")
    issued.private_key_pem.write_to_path(tmp_path / "key.pem")
    settings = {
        "TLS_CERTIFICATE": tmp_path / "cert.pem",
        "TLS_KEY": tmp_path / "key.pem",
        "SEND_TOKEN": TOKENS["send_token"],
    }
    signed = {"authorization": f"Bearer {TOKENS['send_token']}"}
    with Server(tmp_path, env={f"FAILMINE_ACCESS__{key}": str(value) for key, value in settings.items()}) as server:
        trust = ssl.create_default_context()
        authority.configure_trust(trust)
        answer = httpx.post(
            server.http + "/v1/traces", json={}, headers=signed, verify=trust, trust_env=False, timeout=60
        )
        assert (server.http[:6], answer.status_code) == ("https:", 200)
        credentials = grpc.ssl_channel_credentials(authority.cert_pem.bytes())
        with grpc.secure_channel(
            server.grpc.removeprefix("https://"), credentials, [("grpc.enable_http_proxy", 0)]
        ) as channel:
            export = channel.unary_unary("/opentelemetry.proto.collector.trace.v1.TraceService/Export")
            body = request(turn("a")).SerializeToString()
            assert export(body, metadata=list(signed.items()), timeout=60) == b""
            with pytest.raises(grpc.RpcError) as refused:
                export(body, timeout=60)
        assert refused.value.code() is grpc.StatusCode.UNAUTHENTICATED
        assert TOKENS["send_token"] not in server.log.read_text()
