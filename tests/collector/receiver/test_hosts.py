"""The host names that the collector answers to. Only the header varies: every request goes to this test's server."""

import pytest

TOKEN = "0123456789abcdef-read"
FOREIGN = {"host": "elsewhere.example:4318"}


def statuses(collector, headers):
    reads = [collector.http.get(path, headers=headers) for path in ("/healthz", "/metrics")]
    return [answer.status_code for answer in (*reads, collector.http.post("/v1/traces", json={}, headers=headers))]


def test_a_foreign_name_is_refused_and_those_of_deployments_are_not(listen):
    collector = listen(receiver={"hostnames": ["otlp.shop.example"]})
    for host in ("elsewhere.example", "localhost.elsewhere.example", "127.0.0.1.elsewhere.example", "[", ""):
        assert statuses(collector, {"host": host}) == [403] * 3
    assert "receiver.hostnames" in collector.http.get("/readyz", headers=FOREIGN).text
    services = ("failmine:4318", "host.docker.internal:4318", "receiver.prod.svc", "receiver.prod.svc.cluster.local.")
    for host in ("localhost", "192.0.2.7:4318", "[::1]:4318", "OTLP.shop.example", *services):
        assert statuses(collector, {"host": host}) == [200] * 3


@pytest.mark.parametrize(("token", "status"), [(TOKEN, 200), ("wrong", 403)])
def test_a_valid_token_may_use_any_name(listen, token, status):
    collector = listen(access={"read_token": TOKEN})
    assert statuses(collector, FOREIGN | {"authorization": f"Bearer {token}"}) == [status] * 3


def test_on_a_network_a_sender_may_use_any_name_and_a_page_may_not(listen):
    collector = listen(receiver={"host": "0.0.0.0"})  # the fixture still binds loopback
    assert statuses(collector, FOREIGN) == [403, 403, 200]
    assert statuses(collector, FOREIGN | {"origin": "http://elsewhere.example:4318"}) == [403] * 3
