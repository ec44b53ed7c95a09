"""The fields that every source of feedback has, each validated in one way."""

import hashlib
import math
import re
from datetime import UTC, datetime
from typing import Annotated, TypeAlias, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from schemas.errors import FailmineError, explain
from schemas.jsontext import Json, dumps

MAX_NAME_CHARS = 1_000
MAX_COMMENT_CHARS = 100_000

_ID_DECORATION = re.compile("^(?:0x|tr-)|-")
_HEX = re.compile("[0-9a-f]+")

M = TypeVar("M", bound=BaseModel)


def hex_id(text: str, digits: int) -> str | None:
    """An OpenTelemetry id, also as Python prints it, as MLflow prefixes it, or with a UUID's dashes."""
    bare = _ID_DECORATION.sub("", text.strip().lower())
    return bare if len(bare) == digits and _HEX.fullmatch(bare) and bare.strip("0") else None


def derived_id(*parts: Json) -> str:
    """The id of a vote that came without one: the same for a resend, so that it counts once."""
    return hashlib.blake2b(dumps(parts).encode(), digest_size=16).hexdigest()


def _otel_id(digits: int) -> AfterValidator:
    def check(text: str | None) -> str | None:
        if text is None or (found := hex_id(text, digits)):
            return text and found
        raise ValueError(f"{text[:70]!r} is not an OpenTelemetry id: {digits} hex digits, not all zero")

    return AfterValidator(check)


def _trimmed(value: Json) -> Json:
    return (value.strip() or None) if isinstance(value, str) else value


def _finite(value: Json) -> Json:
    if not isinstance(value, int | float):
        raise ValueError("must be a number")
    if not abs(value) < 1e18:  # false for NaN too
        raise ValueError("must be a finite number below 1e18")
    return value


def _verdict(value: Json) -> Json:
    if isinstance(value, int | float):
        return _finite(value)
    if len(dumps(value)) > MAX_COMMENT_CHARS:
        raise ValueError(f"is over the limit of {MAX_COMMENT_CHARS:,} characters")
    return _trimmed(value)


def _in_utc(moment: datetime | None) -> datetime | None:
    if moment is None:
        return None
    if not 2000 <= moment.year < 2200:
        raise ValueError(f"the year {moment.year} is not between 2000 and 2199")
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


Text: TypeAlias = Annotated[Annotated[str, Field(max_length=MAX_NAME_CHARS)] | None, BeforeValidator(_trimmed)]
Comment: TypeAlias = Annotated[Annotated[str, Field(max_length=MAX_COMMENT_CHARS)] | None, BeforeValidator(_trimmed)]
TraceId: TypeAlias = Annotated[Text, _otel_id(32)]
SpanId: TypeAlias = Annotated[Text, _otel_id(16)]
Number: TypeAlias = Annotated[Json, AfterValidator(_finite)]  # a bool stays a bool
RawValue: TypeAlias = Annotated[Json, AfterValidator(_verdict)]
Time: TypeAlias = Annotated[datetime | None, BeforeValidator(_trimmed), AfterValidator(_in_utc)]


class Body(BaseModel):
    """A JSON object from a client. Applications often have numbers for ids."""

    model_config = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False)


def parse(model: type[M], document: Json, place: str = "") -> M:
    """Validate a JSON object. `place` begins the message if it is refused."""
    if not isinstance(document, dict):
        raise FailmineError(f"{place}expected a JSON object, such as {{...}}")
    try:
        return model.model_validate(document)
    except ValidationError as error:
        raise FailmineError(place + explain(error)) from None


def number_in(value: Json) -> float | None:
    """A finite number, also one that was sent as text."""
    try:
        return float(value) if math.isfinite(float(value)) else None
    except (TypeError, ValueError, OverflowError):
        return None


def value_and_label(verdict: Json) -> dict[str, Json]:
    """For sources that have one field for both: text is a label, unless it spells a number."""
    if not isinstance(verdict, str):
        return {"value": verdict}
    number = number_in(verdict)
    return {"label": verdict[:MAX_NAME_CHARS]} if number is None else {"value": number}
