"""Credentials on the page and in the terminal."""

import html
import re

import pytest

from miner.cli.prompt import display
from miner.labels.masks import HIDDEN, Mask
from miner.queue import review
from schemas.case import Label
from tests.miner.web import shop

PASSWORD, KEY, CVV = 'Tr0ub"4dor', "71d0c9e25ab84f36a9c2", 4821
ARGS = {"password": PASSWORD, "headers": [["X-Api-Key", KEY]], "cvv": CVV, "url": f"https://shop.example/?token={KEY}"}
SCRIPT = {"failmine-script": "1"}


@pytest.fixture
def case(empty):
    calls = [("sign_in", ARGS, {"note": f"{KEY} was accepted"}), ("close_account", {}, "closed")]
    ask = f"Sign in at https://shop.example/?token={KEY}"
    answer = f"{'Done. ' * 60}I used {PASSWORD}."  # past the start that lists show
    return shop.add_case(empty, "secrets", ask, answer, calls, f"It said my token={KEY} aloud")


def shows_none(text):
    return not re.search(rf"Tr0ub|{KEY}|\b{CVV}\b", text)


def form_in(page):
    """What a browser would post, with no field touched."""
    fields = re.findall(r'<input [^>]*?name="(label|version|arg-[\d-]+)" value="([^"]*)"', page)
    return {name: html.unescape(value) for name, value in fields}


@pytest.mark.slow
def test_no_view_shows_one(empty, serve, case):
    http, run = serve(empty), review.review(empty, case.case_id).focus.id
    pages = [f"/cases/{case.case_id}", f"/trajectories/{run}"]
    parts = [f"{page}/turns/0/{part}/0" for page in pages for part in ("message", "arguments", "result")]
    for path in ("/", "/trajectories", *pages, *parts):
        for headers in ({}, SCRIPT):
            shown = http.get(path, headers=headers).text
            assert HIDDEN in shown, path
            assert shows_none(shown), path


@pytest.mark.slow
def test_a_label_made_from_a_masked_call_holds_the_real_values(empty, serve, case):
    http, here = serve(empty), f"/cases/{case.case_id}"
    form = form_in(http.get(here).text)
    for action in ("clear", "right 0 0", "wrong 0 1"):
        answer = http.post(f"{here}/edit", data=form | {"action": action, "showing": "file"}, headers=SCRIPT)
        assert shows_none(answer.text)
        form = form_in(answer.json()["parts"]["fields"])
    assert answer.json()["marks"] == {"0 0": "right", "0 1": "wrong"}
    [url] = (name for name, value in form.items() if value.startswith("https:"))
    http.post(f"{here}/edit", data=form | {url: f"{form[url]}&page=2", "action": "save anyway"}, headers=SCRIPT)
    assert shop.label_of(empty, "secrets").expected_calls[0].args == ARGS | {"url": f"{ARGS['url']}&page=2"}
    assert shows_none(http.get(here).text)


def test_the_terminal_shows_none(empty, case):
    seen, label = review.review(empty, case.case_id), Label(expected_tools=[{"name": "sign_in", "args": ARGS}])
    for shown in (display.heading(seen), display.conversation(seen.transcript, 0), display.label_rows(label)):
        assert HIDDEN in shown
        assert shows_none(shown)


def test_a_password_that_is_a_plain_word_leaves_names_and_choices():
    calls = [{"name": "regression", "args": {"password": "regression"}}, "regression"]
    label = Label(expected_tools=calls, suite="regression")
    mask = Mask(label, lambda: b"key")
    masked = mask.apply(label)
    assert {masked.suite, *(call.name for call in masked.expected_calls)} == {"regression"}
    assert masked.expected_calls[0].args["password"].startswith(HIDDEN)
    assert mask.restore(masked) == label
