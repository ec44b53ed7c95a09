"""Times as people, spreadsheets and logs spell them."""

import re
from collections.abc import Callable, Iterable
from datetime import UTC, datetime, time, timedelta, tzinfo
from typing import Literal, TypeAlias

from dateutil import parser

from schemas.jsontext import Json

DateOrder: TypeAlias = Literal["dmy", "mdy"]

_DAY_AND_MONTH = re.compile(r"(?<![\d:./-])(\d{1,2})([./-]) ?(\d{1,2})\2 ?(\d{4}|\d{2})(?!\d)")
_NUMBER = re.compile(r"\d+(?:[.,]\d+)?")
_ZONE_BEFORE_OFFSET = re.compile(r"\(?(?:GMT|UTC) ?([+-][\d:]+)\)?(?: \(.*\))?")  # dateutil would reverse its sign
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)  # noqa: DTZ001
_UNLIKE_DEFAULTS = (datetime(2001, 1, 1), datetime(2002, 3, 3))  # noqa: DTZ001
# CST, IST and BST each name several zones, so they are refused.
_ZONE_HOURS = {"CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6}
_ZONE_HOURS |= {"PST": -8, "PDT": -7, "JST": 9, "AEST": 10, "AEDT": 11}


def detect_date_order(cells: Iterable[Json]) -> DateOrder | None:
    """The order of day and month that a column proves, by a day above 12."""
    orders: set[DateOrder] = set()
    for cell in cells:
        if isinstance(cell, str) and (found := _DAY_AND_MONTH.search(cell)):
            first, second = int(found[1]), int(found[3])
            if max(first, second) > 12 >= min(first, second):
                orders.add("dmy" if first > 12 else "mdy")
    return orders.pop() if len(orders) == 1 else None


def parse_time(cell: Json, zone: tzinfo = UTC, order: Callable[[], DateOrder | None] = lambda: None) -> datetime:
    """A date alone means the end of that day. `order` is asked only where it matters. Raises ValueError."""
    text = " ".join(str(cell).split())[:100]
    try:
        moment, has_time = _from_number(text) if _NUMBER.fullmatch(text) else _from_text(text, order)
        if not 2000 <= moment.year < 2200:
            raise OverflowError
        moment = moment if has_time else datetime.combine(moment, time(23, 59, 59))
        return (moment if moment.tzinfo else moment.replace(tzinfo=zone)).astimezone(UTC)
    except (parser.ParserError, ArithmeticError, OSError):
        raise ValueError(f"{text!r} is not a date since 2000: write it like 2026-03-31 14:05") from None


def _from_number(text: str) -> tuple[datetime, bool]:
    number = float(text.replace(",", "."))
    if number < 100_000:  # a spreadsheet's count of days
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(number * 86_400)), not number.is_integer()
    if len(text) in (8, 14) and text.startswith("20") and text.isdigit():
        return parser.parse(text), len(text) == 14
    while number >= 1e10:  # milliseconds, microseconds or nanoseconds
        number /= 1000
    return datetime.fromtimestamp(number, UTC), True


def _from_text(text: str, order: Callable[[], DateOrder | None]) -> tuple[datetime, bool]:
    try:
        return datetime.fromisoformat(text), len(text) > 10
    except ValueError:
        pass
    day_first = False
    if found := _DAY_AND_MONTH.search(text):
        first, second = int(found[1]), int(found[3])
        day_first = first > 12
        if first != second and max(first, second) <= 12:
            # With dots, the day comes first wherever it is written so.
            if not (known := order() or ("dmy" if found[2] == "." else None)):
                raise ValueError(f"{text!r} could have the day or the month first: give --date-order dmy or mdy")
            day_first = known == "dmy"
    spelled = _ZONE_BEFORE_OFFSET.sub(r"\1", text)
    one, other = (parser.parse(spelled, default=d, dayfirst=day_first, tzinfos=_offset) for d in _UNLIKE_DEFAULTS)
    if one != other:
        raise ValueError(f"{text!r} lacks its day, month or year: write it like 2026-03-31 14:05")
    return one, one.time() != time() or ":" in text


def _offset(name: str | None, seconds: int | None) -> int | None:
    if seconds is not None or not name:
        return seconds
    if name not in _ZONE_HOURS:
        raise ValueError(f"the time zone {name} is unknown or ambiguous: remove it and give --timezone")
    return _ZONE_HOURS[name] * 3600
