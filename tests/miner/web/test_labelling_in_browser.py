"""One person labels, in Chromium."""

import zipfile

import pytest
import yaml
from playwright.sync_api import expect

from miner.queue import case_queue
from tests.miner.web import shop
from tests.miner.web.hands import (
    CATCHES,
    click_to_leave,
    expected_call,
    made_call,
    note,
    open_case,
    press_to_leave,
    proof,
    ready,
    type_into,
)
from tests.support.commands import miner
from tests.support.trials import call, record, write_lines

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]


def exported(repo):
    return [yaml.safe_load(path.read_text()) for path in repo.rglob("*.yaml")]


def test_from_an_empty_queue_to_an_exported_file_by_keyboard_alone(visitor, serve, empty, repo, tmp_path):
    shop.fill(empty)
    page = visitor(serve(empty))
    page.goto("/")
    expect(page.locator("main")).to_contain_text("3 conversations got a thumbs-down")
    press_to_leave(page, "s")
    expect(note(page)).to_contain_text("Added 3 cases")

    page.keyboard.press("/")
    type_into(page, page.get_by_role("searchbox"), "no refund came")
    press_to_leave(page, "Enter")
    expect(page.locator("a.row")).to_have_count(1)
    page.keyboard.press("j")
    press_to_leave(page, "Enter")
    expect(page.get_by_role("blockquote")).to_have_text("No refund came")
    expect(proof(page)).to_contain_text(CATCHES)

    press_to_leave(page, "a")
    expect(note(page)).to_contain_text("Label saved")
    expect(page.get_by_role("blockquote")).not_to_have_text("No refund came")

    press_to_leave(page, "2")
    expect(page.locator(".diff")).to_contain_text("Please refund order 4700")
    assert exported(repo) == []
    press_to_leave(page, "x")
    expect(note(page)).to_contain_text("Wrote 2 files")

    [scenario] = exported(repo)
    assert scenario["expected_tools"] == [{"name": "create_refund", "args": {"order_id": "4700", "amount": 75}}]
    assert scenario["provenance"]["labelled_by"] == "ana"
    for steps, status in ([], 1), ([call("create_refund", order_id="4700", amount=75)], 0):
        runs = write_lines(tmp_path / "runs.jsonl", [record(*steps, scenario_id=scenario["id"])])
        assert miner("grade", repo, "--runs", runs).exit_code == status


def test_a_wrong_draft_is_corrected_without_yaml(page, store):
    open_case(page, shop.PARTIAL)
    amount = expected_call(page, "create_refund").get_by_label("amount")
    expect(amount).to_have_value("75")

    amount.fill("twenty")
    page.keyboard.press("Control+Enter")
    expect(proof(page)).to_contain_text("amount takes a number")
    expect(amount).to_have_attribute("aria-invalid", "true")
    assert shop.case_of(store, shop.PARTIAL).status == "open"

    amount.fill("$20")
    page.get_by_label("What create_refund answers").fill("refund_id: R-7\namount: 20")
    page.get_by_label("Must say").fill("R-7")
    page.get_by_label("A good answer").fill("Says how much comes back")
    page.get_by_label("Tags").fill("refunds; partial")
    page.get_by_label("If it fails").select_option("regression")
    page.keyboard.press("Control+Enter")
    expect(proof(page)).to_contain_text("could not learn amount = 20")  # only the complaint says so
    click_to_leave(page, "Save it anyway")

    label = shop.label_of(store, shop.PARTIAL)
    assert [(one.name, one.args) for one in label.expected_calls] == [
        ("create_refund", {"order_id": "4800", "amount": 20})
    ]
    assert label.tool_results[0].output == {"refund_id": "R-7", "amount": 20}
    assert (label.must_mention, label.rubric) == (["R-7"], "Says how much comes back")
    assert (label.tags, label.suite) == (["refunds", "partial"], "regression")


def test_a_draft_is_cleared_and_the_missing_call_taken_from_the_good_run(page, store):
    open_case(page, shop.FORGOTTEN)
    offer = page.get_by_role("button", name="Expect create_refund")
    expect(offer).to_be_hidden()
    page.keyboard.press("q")
    expect(proof(page)).to_contain_text("Nothing is checked yet")
    expect(offer).to_be_visible()
    page.keyboard.press("i")
    expect(proof(page)).to_contain_text(CATCHES)
    press_to_leave(page, "Control+Enter")
    label = shop.label_of(store, shop.FORGOTTEN)
    assert ([one.name for one in label.expected_calls], label.rubric) == (["create_refund"], None)


def test_calls_are_marked_fixed_and_added_by_keys(page, store):
    open_case(page, shop.WRONG_ORDER)
    refund, lookup = made_call(page, "create_refund").first, made_call(page, "lookup_order")
    expect(refund).to_be_focused()
    expect(refund).to_contain_text("appears nowhere earlier")

    page.keyboard.press("f")
    expect(refund).to_have_attribute("data-mark", "forbidden")
    page.keyboard.press("z")
    expect(refund).to_have_attribute("data-mark", "")

    page.keyboard.press("e")
    type_into(page, expected_call(page, "create_refund").get_by_label("order_id"), "4521")
    expect(refund).to_have_attribute("data-mark", "wrong")
    expect(expected_call(page, "create_refund")).to_contain_text("The agent sent 4512")
    expected_call(page, "create_refund").get_by_label("email").fill("other@acme.com")
    expect(expected_call(page, "create_refund")).to_contain_text("a replay can answer it")

    for key in ("Escape", "k", "r"):
        page.keyboard.press(key)
    expect(lookup).to_have_attribute("data-mark", "right")

    page.keyboard.press("n")
    type_into(page, page.get_by_label("Tool to add"), "send_receipt\n")
    receipt = expected_call(page, "send_receipt")
    type_into(page, receipt.get_by_label("Name of the new detail"), "by")
    page.keyboard.press("Tab")
    page.keyboard.type("email\n")
    expect(receipt.get_by_label("by", exact=True)).to_be_focused()
    receipt.get_by_label("What send_receipt answers").fill("sent")
    page.keyboard.press("Control+Enter")
    expect(proof(page)).to_contain_text("could not learn email")
    click_to_leave(page, "Save it anyway")

    label = shop.label_of(store, shop.WRONG_ORDER)
    assert {one.name: one.args for one in label.expected_calls} == {
        "create_refund": {"order_id": "4521", "email": "other@acme.com"},
        "lookup_order": {"order_id": "4521"},
        "send_receipt": {"by": "email"},
    }
    assert (label.forbidden_tools, label.tool_results[0].output) == ([], "sent")


def test_a_label_that_catches_nothing_is_not_saved_by_one_key(page, store):
    open_case(page, shop.WRONG_ORDER)
    page.keyboard.press("r")
    page.keyboard.press("a")
    expect(page.get_by_role("button", name="Save it anyway")).to_be_focused()
    expect(proof(page)).to_contain_text("would let the failure through")
    assert shop.case_of(store, shop.WRONG_ORDER).status == "open"
    press_to_leave(page, "Enter")
    assert shop.case_of(store, shop.WRONG_ORDER).status == "labelled"


def test_a_half_written_label_survives_a_reload(page, store):
    open_case(page, shop.FORGOTTEN)
    page.reload()
    ready(page)
    expect(page.locator(".origin")).to_contain_text("Draft")  # looking is not writing

    made_call(page, "lookup_order").get_by_role("button", name="Forbidden").click()
    expect(made_call(page, "lookup_order")).to_have_attribute("data-mark", "forbidden")
    page.get_by_label("Must say").fill("five days")
    page.reload()  # at once, before the pause after which typing is sent
    expect(page.get_by_label("Must say")).to_have_value("five days")
    open_case(page, shop.PARTIAL)
    open_case(page, shop.FORGOTTEN)
    expect(page.get_by_label("Must say")).to_have_value("five days")
    expect(made_call(page, "lookup_order")).to_have_attribute("data-mark", "forbidden")

    click_to_leave(page, "Start over")
    expect(page.get_by_label("Must say")).to_have_value("")
    expect(page.locator(".origin")).to_contain_text("Draft")


def test_skip_dismiss_duplicate_and_undo(page, store):
    page.goto("/")
    press_to_leave(page, "n")
    first = page.url.rpartition("/")[2]
    press_to_leave(page, "s")
    assert case_queue.cases(store)[-1].case_id == first

    second = page.url.rpartition("/")[2]
    for key in ("d", "ArrowDown"):
        page.keyboard.press(key)
    press_to_leave(page, "Enter")
    assert case_queue.get(store, second).dismissal == "The request was unclear"
    press_to_leave(page, "u")
    assert page.url.endswith(second)
    assert case_queue.get(store, second).status == "open"

    page.keyboard.press("c")
    chosen = page.locator("#duplicate input:checked")
    expect(chosen).to_be_focused()
    original = chosen.input_value()
    press_to_leave(page, "Enter")
    assert case_queue.get(store, second).duplicate_of == original


def test_the_test_can_start_at_another_turn_and_run_on(page, store, repo):
    open_case(page, shop.WRONG_ORDER)
    page.get_by_role("group", name="Turn 1").focus()
    press_to_leave(page, "m")
    expect(page.get_by_role("group", name="Turn 1")).to_contain_text("The test starts here")
    made_call(page, "create_refund").first.get_by_role("button", name="Wrong").click()
    expect(proof(page)).to_contain_text(CATCHES)
    press_to_leave(page, "a")

    assert miner("export", repo).exit_code == 0
    [scenario] = exported(repo)
    assert scenario["input"] == "Hello"
    assert [said.partition(",")[0] for said in scenario["followups"]] == ["Refund order 4521"]


def test_selected_text_is_hidden_in_the_preview_and_the_download(page, store):
    case = shop.add_case(store, "named", "I am Quennell, jane@acme.com", calls=[("wipe", {"who": "Quennell"}, "ok")])
    open_case(page, case.case_id)
    made_call(page, "wipe").get_by_role("button", name="Wrong").click()
    expect(proof(page)).to_contain_text(CATCHES)
    page.keyboard.press("p")
    file = page.get_by_role("group", name="The test file")
    expect(file).to_contain_text("I am Quennell")
    expect(file).not_to_contain_text("jane@acme.com")
    expect(page.locator("#file del")).to_have_text(["jane@acme.com"])

    made_call(page, "wipe").get_by_text("Quennell").dblclick()
    expect(page.get_by_role("button", name="Hide the selected text")).to_be_visible()
    page.keyboard.press("h")
    expect(file).not_to_contain_text("Quennell")
    previewed = yaml.safe_load(file.inner_text())
    press_to_leave(page, "a")

    page.goto("/export")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download as a zip").click()
    with zipfile.ZipFile(download.value.path()) as archive:
        [written] = [yaml.safe_load(archive.read(name)) for name in archive.namelist() if name.endswith(".yaml")]
    assert {**written, "provenance": None} == {**previewed, "provenance": None}


def test_a_long_run_and_a_huge_result_stay_readable(page, store):
    rows = [{"sku": f"item-{number}", "about": "x" * 80} for number in range(10_000)]
    calls = [*(("check", {"shelf": number}, "fine") for number in range(99)), ("list_stock", {}, rows)]
    calls[60] = ("check", {"shelf": 60}, RuntimeError("The shelf is locked"))
    case = shop.add_case(store, "long", calls=calls)
    assert len(page.goto(f"/cases/{case.case_id}").body()) < 300_000
    ready(page)
    expect(page.get_by_role("heading", name="100 calls, 1 failed")).to_be_in_viewport()
    page.keyboard.press("x")
    expect(page.locator(".call.current .failed")).to_be_in_viewport()
    expect(page.get_by_role("button", name="and next")).to_be_in_viewport()
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")

    stock = made_call(page, "list_stock")
    stock.get_by_text("10,000 items").click()
    whole = stock.get_by_role("link", name="Open all of it")
    expect(whole).to_be_visible()
    assert page.request.get(whole.get_attribute("href")).json() == rows


def test_single_keys_can_be_turned_off(page, store):
    open_case(page, shop.FORGOTTEN)
    page.keyboard.press("?")
    page.locator("#use-keys").uncheck()
    for key in ("Escape", "a", "d"):
        page.keyboard.press(key)
    click_to_leave(page, "Skip")
    assert shop.case_of(store, shop.FORGOTTEN).status == "open"
