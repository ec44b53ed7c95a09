import json
import re

from hypothesis import given, settings
from hypothesis import strategies as st

from collector.common.redaction.context import as_typed
from collector.common.redaction.detection import passes_luhn
from collector.common.redaction.redactor import Redactor
from schemas.settings.miner import RedactionSettings


def redact(value, marked=(), **stated):
    redactor = Redactor(RedactionSettings(**stated))
    for text in marked:
        redactor.add("text", text)
    redactor.learn(value)
    return redactor.apply(value)


def test_one_email_gets_one_stand_in_in_any_case_and_two_get_two():
    out = redact(["I am Jane@Acme.com, not bob@acme.com", {"email": "jane@acme.com", "jane@acme.com": "eve@evil.io"}])
    assert out == [
        "I am user1@example.com, not user2@example.com",
        {"email": "user1@example.com", "user1@example.com": "user3@example.org"},
    ]


def test_a_stand_in_is_never_another_real_value():
    assert redact("jane@example.com user1@example.com") == "user2@example.com user3@example.com"


def test_a_phone_keeps_each_spelling_and_its_type():
    out = redact(["it is +1 (415) 867-5309", {"to": 4158675309}, "415 867 5309 or 14158675309"])
    assert out == ["it is +1 (202) 555-0101", {"to": 2025550101}, "202 555 0101 or 12025550101"]


def test_a_phone_known_by_its_field_is_replaced_where_nothing_marks_it():
    text, args = redact(["use 612345678 from now on", {"mobile": "+33612345678"}])
    assert (text, args) == ("use 655000001 from now on", {"mobile": "+33655000001"})


def test_a_card_stays_valid_and_keeps_its_last_four():
    text, args = redact(["charge 4242 4242 4242 4242", {"number": "4242424242424242"}])
    assert args["number"] != "4242424242424242"
    assert passes_luhn(args["number"])
    assert re.fullmatch(r"charge 42\d\d \d{4} \d{4} 4242", text)
    assert text.removeprefix("charge ").replace(" ", "") == args["number"]


def test_secrets_are_found_by_name_in_structures_and_in_prose():
    out = redact(["my password is Tr0ub4dor", {"db_password": "Tr0ub4dor", "X-Api-Key": "abc123"}])
    assert out == ["my password is Xx0xx0xx1", {"db_password": "Xx0xx0xx1", "X-Api-Key": "xxx002"}]


def test_a_short_secret_is_replaced_only_where_it_is_named():
    out = redact({"cvv": 482, "db_password": "1234", "total": 482})
    assert (out["cvv"] == 482, out["db_password"] == "1234", out["total"]) == (False, False, 482)


def test_words_about_secrets_are_left():
    value = [
        "Your password is incorrect. User id: required",
        {"token": "USDC", "input_tokens": 900, "page_token": "a1"},
    ]
    assert redact(value) == value


def test_a_user_id_keeps_its_shape_everywhere():
    text, args = redact(["I'm mia_li_3668, order 3668", {"userId": "mia_li_3668"}])
    assert re.fullmatch(r"(?!mia_)[a-z]+_(?!li_)[a-z]+_(?!3668)\d{4}", args["userId"])
    assert text == f"I'm {args['userId']}, order 3668"


def test_a_short_user_id_does_not_take_amounts_with_it():
    text, args = redact(["user id 42 wants 42 dollars", {"user_id": 42, "amount": 42, "order_id": "42"}])
    assert args["user_id"] != 42
    assert args == {"user_id": args["user_id"], "amount": 42, "order_id": "42"}
    assert text == f"user id {args['user_id']} wants 42 dollars"


def test_named_fields_reach_nested_values_json_text_and_prose():
    record = {"name": {"first": "José", "last": "Li"}, "address": {"zip": "80279"}, "zip": "11111", "dob": "1990-04-05"}
    value = ["José Li here, 80279. A li item.", json.dumps(record)[:-1] + ', "paid": 54.10}', record]
    text, as_text, out = redact(value, fields=["name", "address.zip", "DOB"], kinds=[])
    assert text == f"{out['name']['first']} {out['name']['last']} here, {out['address']['zip']}. A li item."
    assert json.loads(as_text) == {**out, "paid": 54.1}
    assert as_text.endswith("54.10}")
    assert out["zip"] == "11111"
    assert re.fullmatch(r"(19|20)\d\d-\d\d-\d\d", out["dob"])
    assert not re.search("José|Li|80279|1990", json.dumps(out, ensure_ascii=False))


def test_fields_are_found_in_a_python_repr():
    assert "abc-77" not in redact("Row(user_id='abc-77', total=3)")


def test_marked_text_takes_its_words_with_it():
    text, args = redact(["Mia Li here. Thanks, Mia. Miami is far.", {"first": "Mia", "last": "Li"}], marked=["Mia Li"])
    assert args["first"] != "Mia"
    assert text == f"{args['first']} {args['last']} here. Thanks, {args['first']}. Miami is far."


def test_marked_text_is_found_in_a_script_without_spaces():
    assert "田中" not in redact("私は田中です", marked=["田中"])


def test_kept_values_and_kinds_left_out_stay():
    text = "help@shop.com, (800) 555-0199, 800.555.0199"
    assert redact(text, keep=["Help@shop.com", "+1 800 555 0199"]) == text
    assert redact(text, kinds=["card"]) == text
    assert redact(text, enabled=False) == text


def test_replacements_are_counted_by_value():
    redactor = Redactor(RedactionSettings())
    value = ["a@b.co A@B.CO", {"phone": "4158675309"}]
    redactor.learn(value)
    redactor.apply(value)
    assert [(r.kind, r.original, r.stand_in, r.count) for r in redactor.replacements()] == [
        ("email", "a@b.co", "user1@example.com", 2),
        ("phone", "4158675309", "2025550101", 1),
    ]


def test_a_secret_longer_than_any_phrase_is_replaced():
    secret = "Zq8" * 2000
    assert "Zq8" not in json.dumps(redact([{"password": secret}, f"it was {secret}, I think"]))


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    st.text("0123456789 +-.()@aZİß_\\nu%4'\":=٣", max_size=40),
    st.sampled_from(["phone", "user_id", "password", "card"]),
)
def test_any_text_is_redacted_the_same_way_wherever_it_stands(text, key):
    first, second = redact([{key: text}, {key: text}])
    assert first == second
    assert isinstance(first[key], str)


def test_a_marked_address_leaves_other_streets_alone():
    out = redact("182 Elm Avenue, near Fifth Avenue", marked=["182 Elm Avenue"])
    assert re.fullmatch(r"(?!182)\d{3} (?!Elm)[A-Z][a-z]+ Street, near Fifth Avenue", out)


def test_the_spaces_and_hyphens_that_models_write_hide_nothing():
    assert redact("Call 415\u2011867\u20115309") == "Call 202\u2011555\u20110101"
    assert redact("+1\u202f415\u202f867\u20135309") == "+1\u202f202\u202f555\u20130101"
    assert redact("4242\u00a04242\u00a04242\u00a04242").count("4242") == 1
    assert redact("Ring\u2013415-867-5309, open 2024\u20132025") == "Ring\u2013202-555-0101, open 2024\u20132025"
    record, text = redact(
        [{"dob": "1986-03-14", "street": "7 Elm Row"}, "1986\u201103\u201114, 7\u202fElm\u202fRow"],
        fields=["dob", "street"],
    )
    assert as_typed(text) == f"{record['dob']}, {record['street']}" != "1986-03-14, 7 Elm Row"


def test_a_number_whose_spaces_are_escaped_is_replaced_and_its_json_stays_valid():
    assert json.loads(redact(json.dumps({"phone": "415\u00a0867\u00a05309"}))) == {"phone": "202\u00a0555\u00a00101"}
