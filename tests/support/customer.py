"""A conversation full of one customer's details."""

from tests.support.traffic import turn

USER = "ingrid_halvorsen_77"
MOVE = {
    "name": "set_address",
    "args": {"user_id": USER, "street": "88 Tollgate Road", "unit": "Apt 17", "city": "Tarrytown", "zip": "10591"},
}
PRIVATE = (
    r"(?i)ingrid|halvorsen|tollgate|tarrytown|quayside|\b(?:10591|60614|1984-07-19|219-09-9999|s3cr3t-c00kie-99)\b"
)


def moving_house():
    record = {
        "name": "Ingrid Halvorsen",
        "dob": "1984-07-19",
        "ssn": "219-09-9999",
        "address": {"street": "5 Quayside Walk", "zip": "60614"},
        "orders": [{"name": "Trail Boots", "price": 80}],
    }
    calls = [("get_customer", {"user_id": USER, "headers": {"Cookie": "sid=s3cr3t-c00kie-99"}}, record)]
    asked = "It's Ingrid. I moved to 88 Tollgate Road, Apt 17, Tarrytown, NY 10591."
    return turn("move", asked, "Sorry Ms. Halvorsen, 5 Quayside Walk stays.", calls, user=USER)
