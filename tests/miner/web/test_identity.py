"""Sign-in, the read token, and identity from a proxy."""

import re
import ssl
import time

import httpx
import pytest
import trustme
from sqlalchemy import func, select

from collector.store import sessions
from collector.store.tables.queue import sessions as session_rows
from miner.server import serve as serve_page
from miner.web.app import application
from miner.web.auth import COOKIE
from schemas.errors import FailmineError
from tests.miner.web import shop

TOKEN, SEND_TOKEN = "a-token-for-reading-and-labelling", "a-token-for-sending-spans"
PROXY = {"proxy_header": "X-Forwarded-Email", "proxy_addresses": ["127.0.0.0/8"]}


@pytest.fixture
def locked(serve, store):
    return serve(store, access={"read_token": TOKEN, "send_token": SEND_TOKEN})


def sign_in(client, name="ben", token=TOKEN, headers=None, **fields):
    return client.post("/sign-in", data={"name": name, "token": token, **fields}, headers=headers)


def status(client, cookie):
    return client.get("/api/v1/cases", headers={"cookie": f"{COOKIE}={cookie}"}).status_code


def author(client, store, headers=None):
    """The name under which a change is recorded."""
    path = f"/api/v1/cases/{shop.case_of(store, shop.FORGOTTEN).case_id}/dismiss"
    return client.post(path, json={"reason": "fine"}, headers=headers).json()["case"]["decided_by"]


def test_with_a_token_every_route_is_closed_but_the_way_in(locked, store):
    reached = set()
    for route in application(store).routes[1:]:
        path = re.sub(r"\{.*?\}", "0", route.path)
        answer = locked.request(min(route.methods), path)
        refused = answer.status_code == 401 or answer.headers.get("location", "").startswith("/sign-in")
        reached |= set() if refused else {path}
    assert reached == {"/sign-in", "/healthz"}


def test_the_api_takes_the_read_token_and_no_other(locked, store):
    refused = locked.get("/api/v1/cases", headers={"authorization": f"Bearer {SEND_TOKEN}"})
    assert (refused.status_code, refused.headers["www-authenticate"]) == (401, "Bearer")
    bearer = {"authorization": f"Bearer {TOKEN}"}
    assert author(locked, store, bearer) == "api"
    assert author(locked, store, bearer | {"failmine-labeller": "Zoë".encode()}) == "Zoë"


def test_a_sign_in_is_a_cookie_that_scripts_cannot_read(locked, store):
    answer = sign_in(locked, "  Ben   Ode ", f" {TOKEN}\n", then="/export?service=support")
    assert answer.headers["location"] == "/export?service=support"
    cookie = answer.headers["set-cookie"]
    assert "HttpOnly" in cookie and "SameSite=lax" in cookie and TOKEN not in cookie
    assert author(locked, store) == "Ben Ode"
    assert (
        "Secure"
        in sign_in(locked, headers={"origin": "https://x", "sec-fetch-site": "same-origin"}).headers["set-cookie"]
    )


@pytest.mark.parametrize("then", ["https://elsewhere.example", "//elsewhere.example", "/\\elsewhere.example", "/\t/x"])
def test_a_sign_in_leads_to_no_other_site(locked, then):
    assert sign_in(locked, then=then).headers["location"] == "/"


def test_a_cookie_is_void_once_the_token_changes_or_its_time_is_up(locked, http, serve, store, monkeypatch):
    cookie = sign_in(locked).cookies[COOKIE]
    assert status(locked, cookie) == 200
    assert status(locked, sign_in(http).cookies[COOKIE]) == 401  # from before there was a token
    assert status(serve(store, access={"read_token": TOKEN[::-1]}), cookie) == 401
    monkeypatch.setattr("itsdangerous.TimestampSigner.get_timestamp", lambda _: int(time.time()) + 31 * 86_400)
    assert status(locked, cookie) == 401


def test_signing_out_ends_that_session_in_every_process_and_no_other(locked, serve, store):
    other = serve(store, access={"read_token": TOKEN})
    replaced, copied = (sign_in(locked).cookies[COOKIE] for _ in range(2))
    elsewhere = sign_in(other).cookies[COOKIE]
    assert status(other, copied) == 200
    assert locked.post("/sign-out").headers["location"] == "/sign-in"
    for client in (locked, other, serve(store, access={"read_token": TOKEN})):
        assert [status(client, cookie) for cookie in (replaced, copied, elsewhere)] == [401, 401, 200]
    assert locked.post("/sign-out").status_code == 303


def test_sessions_that_are_too_old_or_too_many_are_deleted(empty, monkeypatch):
    monkeypatch.setattr(sessions, "MOST_SESSIONS", 2)
    begun = [sessions.begin(empty) for _ in range(3)]
    assert [sessions.is_live(empty, one) for one in begun] == [False, True, True]
    empty.settings = empty.settings.model_validate({"data": empty.folder, "web": {"sign_in_days": 1e-11}})
    sessions.begin(empty)
    with empty.catalog.read() as db:
        assert db.scalar(select(func.count()).select_from(session_rows)) == 1


def test_wrong_tokens_are_slowed_down(locked):
    assert sign_in(locked, token="wrong").status_code == 401
    assert any(sign_in(locked, token="wrong").status_code == 429 for _ in range(200))
    assert not locked.cookies


def test_a_name_is_needed(locked):
    for name in (" ", "x" * 101, "a\x00b"):
        answer = sign_in(locked, name)
        assert (answer.status_code, "Give your name" in answer.text) == (400, True)


def test_with_no_token_the_name_is_this_machines_user_until_another_is_given(http, store):
    assert ">ana</a>" in http.get("/").text
    sign_in(http, "ben", "")
    assert author(http, store) == "ben"


def test_a_proxy_names_the_person(serve, store):
    behind = serve(store, web=PROXY)
    assert author(behind, store, {"x-forwarded-email": "zoë@shop.example".encode()}) == "zoë@shop.example"
    sign_in(behind, token="")
    for headers in ([], [("x-forwarded-email", "")], [("x-forwarded-email", "a"), ("x-forwarded-email", "b")]):
        assert behind.get("/", headers=headers).status_code == 403


def test_the_proxys_header_counts_only_from_its_address(serve, store):
    elsewhere = serve(store, web=PROXY | {"proxy_addresses": ["192.0.2.1"]})
    assert elsewhere.get("/", headers={"x-forwarded-email": "a", "x-forwarded-for": "192.0.2.1"}).status_code == 403


def test_beside_a_proxy_the_token_still_opens_the_api(serve, store):
    both = serve(store, web=PROXY, access={"read_token": TOKEN})
    assert both.get("/api/v1/cases").status_code == 401
    assert author(both, store, {"authorization": f"Bearer {TOKEN}"}) == "api"


def test_the_page_is_not_served_to_a_network_unprotected(empty):
    empty.settings = empty.settings.model_validate({"data": empty.folder, "web": {"host": "0.0.0.0", "port": 0}})
    with pytest.raises(FailmineError, match=r"read_token.*--allow-open"), serve_page(empty):
        pass


def test_the_page_speaks_tls(empty, tmp_path):
    authority, trust = trustme.CA(), ssl.create_default_context()
    authority.configure_trust(trust)
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem := tmp_path / "page.pem")
    access = {"tls_certificate": pem, "tls_key": pem, "read_token": TOKEN}
    empty.settings = empty.settings.model_validate({"data": empty.folder, "web": {"port": 0}, "access": access})
    with serve_page(empty) as url, httpx.Client(base_url=url, verify=trust, trust_env=False, timeout=90) as client:
        assert "Secure" in sign_in(client).headers["set-cookie"]
        assert client.get("/").status_code == 200
