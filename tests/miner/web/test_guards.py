"""Cross-site requests, foreign Host headers and the content security policy."""

import re

import pytest

from collector.common.http.auth import is_own_host
from miner.web.app import application
from miner.web.request import MAX_FIELDS, MAX_SIGN_IN_BYTES
from tests.miner.web import shop


def changing_paths(store):
    routes = application(store).routes
    return [re.sub(r"\{.*?\}", "x", one.path) for one in routes if "POST" in getattr(one, "methods", ())]


@pytest.mark.parametrize(
    "headers",
    [
        {"sec-fetch-site": "cross-site"},
        {"sec-fetch-site": "same-site"},  # another port of this machine
        {"origin": "https://elsewhere.example"},
        {"origin": "null"},
    ],
)
def test_another_site_can_change_nothing(http, store, headers):
    case = shop.case_of(store, shop.FORGOTTEN)
    paths = [*changing_paths(store), f"/api/v1/cases/{case.case_id}/skip"]
    assert {http.post(path, headers=headers).status_code for path in paths} == {403}
    assert shop.case_of(store, shop.FORGOTTEN) == case


def test_the_page_itself_and_scripts_can_make_changes(http):
    for headers in ({}, {"sec-fetch-site": "same-origin"}, {"origin": str(http.base_url)}):
        assert http.post("/api/v1/cases/next", headers=headers).status_code == 200


def test_a_link_from_another_site_opens_but_cannot_be_read_by_it(http):
    answer = http.get("/", headers={"sec-fetch-site": "cross-site", "origin": "https://elsewhere.example"})
    assert answer.status_code == 200
    assert "access-control-allow-origin" not in answer.headers


def test_a_foreign_host_is_refused_until_it_is_named(http, serve, store):
    host = {"host": "failmine.example.com"}
    for path in ("/", "/api/v1/cases", "/static/page.js"):
        answer = http.get(path, headers=host)
        assert (answer.status_code, "web.hostnames" in answer.text) == (400, True)
    assert serve(store, web={"hostnames": ["Failmine.Example.com"]}).get("/", headers=host).status_code == 200


@pytest.mark.parametrize(
    ("host", "bound", "own"),
    [
        ("localhost:8432", "127.0.0.1", True),
        ("[::1]:8432", "127.0.0.1", True),
        ("localhost.elsewhere.example", "127.0.0.1", False),
        ("127.0.0.1.elsewhere.example", "127.0.0.1", False),
        ("192.0.2.7:8432", "127.0.0.1", False),
        ("192.0.2.7:8432", "0.0.0.0", True),
        ("elsewhere.example", "0.0.0.0", False),
        ("[", "127.0.0.1", False),
        ("", "127.0.0.1", False),
    ],
)
def test_which_hosts_are_its_own(host, bound, own):
    assert is_own_host(host, bound, ()) is own


def test_every_answer_carries_a_strict_policy(http):
    answers = [http.get(path) for path in ("/", "/lost", "/api/v1/cases", "/static/page.js", "/sign-in")]
    for answer in (*answers, http.get("/", headers={"host": "elsewhere.example"})):
        policy = dict(part.split(" ", 1) for part in answer.headers["content-security-policy"].split("; "))
        assert set(policy.values()) == {"'none'", "'self'"}
        assert policy["default-src"] == policy["frame-ancestors"] == policy["base-uri"] == "'none'"
        assert answer.headers["x-content-type-options"] == "nosniff"
    assert answers[0].headers["cache-control"] == "no-store"


def test_a_stranger_cannot_send_a_large_body(http):
    assert http.post("/sign-in", content=b"x" * (MAX_SIGN_IN_BYTES + 1)).status_code == 413


def test_a_form_is_utf_8_with_a_limited_number_of_fields(http):
    for body in (b"days=\xff", b"a=1&" * MAX_FIELDS + b"b=2"):
        answer = http.post("/sample", content=body)
        assert (answer.status_code, "not UTF-8, or has more than" in answer.text) == (400, True)
    assert http.post("/sign-in", content="name=José".encode()).status_code == 303
    assert ">José</a>" in http.get("/").text
