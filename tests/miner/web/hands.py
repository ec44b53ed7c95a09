"""What a person does in the browser. Each step waits for what they would see, never for a time."""

from playwright.sync_api import expect

CATCHES = "This test catches the failure"


def ready(page):
    """Wait until the case on screen has had its first check."""
    expect(page.locator("#proof .verdict > b")).not_to_have_text("Checking the test…")


def open_case(page, conversation):
    page.goto(f"/cases/{conversation}")
    ready(page)


def press_to_leave(page, key):
    """Press a key that leads to another page, and wait for that page."""
    with page.expect_event("load"):
        page.keyboard.press(key)


def click_to_leave(page, name, role="button"):
    with page.expect_event("load"):
        page.get_by_role(role, name=name).click()


def type_into(page, field, text):
    """Type once the page has put the cursor in the field."""
    expect(field).to_be_focused()
    page.keyboard.type(text)


def proof(page):
    return page.locator("#proof")


def note(page):
    return page.locator("#note")


def made_call(page, tool):
    return page.get_by_role("group", name=f"Call of {tool}", exact=True)


def expected_call(page, tool):
    return page.get_by_role("group", name=f"Expected call of {tool}")
