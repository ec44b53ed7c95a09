"""Which column holds which field of a vote, by the headers that people give them."""

import re
from collections.abc import Mapping, Sequence
from unicodedata import normalize

from collector.feedback.native import TARGETS
from schemas.errors import FailmineError

# Spelled as `normalize_header` gives them. Of two columns for one field, the earlier spelling wins.
_HEADERS = {
    "trace_id": "traceid trace oteltraceid",
    "span_id": "spanid span observationid",
    "response_id": "responseid genairesponseid completionid",
    "conversation_id": "conversationid conversation sessionid session threadid thread chatid convid ticketid ticket",
    "service": "service servicename",
    "rating": "rating thumbs thumb thumbsupdown thumbsup vote verdict helpful washelpful wasthishelpful liked"
    " userrating customerrating conversationrating satisfactionrating satisfaction satisfied csatrating"
    " feedbackrating reaction sentiment polarity label userfeedback feedback",
    "score": "score stars starrating csat csatscore nps npsscore satisfactionscore satisfactionratingscore"
    " ticketsatisfactionrating feedbackscore userscore value",
    "scale": "scale",
    "scale_min": "scalemin minscore",
    "scale_max": "scalemax maxscore",
    "name": "feedbackname scorename metric name key",
    "comment": "comment comments feedbackcomment usercomment customercomment satisfactioncomment csatcomment"
    " satisfactionratingcomment ratingcomment ratingremark remark remarks feedbacktext explanation reason note notes"
    " text userfeedback feedback",
    "user_id": "userid user enduserid customerid requesterid contactid useremail customeremail email",
    "rater": "rater",
    "timestamp": "timestamp ratedat submittedat ratingdate datetime createdat created createddate date time",
    "time": "time",
    "id": "id feedbackid voteid ratingid",
}
FIELDS = tuple(_HEADERS)
_SPELLINGS = {field: headers.split() for field, headers in _HEADERS.items()}
_REMARK = re.compile(r"\(.*?\)|\[.*?\]")


def normalize_header(header: str) -> str:
    """One spelling for `Trace ID`, `trace_id` and `traceId (hex)`."""
    return "".join(filter(str.isalnum, _REMARK.sub("", normalize("NFKC", header[:200])).casefold()))


def find_columns(headers: Sequence[str], named: Mapping[str, str]) -> dict[str, int]:
    """Each field's column. `named` gives headers by field; an empty one turns the field off."""
    spelled = [normalize_header(header) for header in headers]
    found: dict[str, int] = {}
    for field, header in named.items():
        exact = [index for index, other in enumerate(headers) if other.strip() == header.strip()]
        alike = [index for index, other in enumerate(spelled) if other and other == normalize_header(header)]
        if header and (matches := exact or alike):
            found[field] = matches[0]
    for field in FIELDS:
        free = {name: index for index, name in reversed(list(enumerate(spelled))) if index not in found.values()}
        if field == "rating" and ("score" in found or any(name in free for name in _SPELLINGS["score"])):
            free = {name: index for name, index in free.items() if name not in _SPELLINGS["comment"]}
        if field not in named and (name := next((name for name in _SPELLINGS[field] if name in free), None)):
            found[field] = free[name]
    return found


def check_columns(headers: Sequence[str], found: Mapping[str, int], named: Mapping[str, str]) -> None:
    """Raise FailmineError if a needed column is absent, or if two could hold the same field."""
    listed = ", ".join(repr(header[:40]) for header in headers[:30] if header)
    for field, header in named.items():
        if header and field not in found:
            raise FailmineError(f"no column is called {header!r}; the columns are {listed}")
    if not any(target in found for target in TARGETS):
        advice = f"name the column that has one of {', '.join(TARGETS)}, as in --column conversation_id=HEADER"
        raise FailmineError(f"no column says what the feedback is about: {advice}. The columns are {listed}")
    if "rating" not in found and "score" not in found:
        raise FailmineError(f"no column has the verdict: name it with --column rating=HEADER. The columns are {listed}")
    spelled = [normalize_header(header) for header in headers]
    for field, index in found.items():
        twins = [
            other for at, other in enumerate(headers) if spelled[at] == spelled[index] and at not in found.values()
        ]
        if twins and (field not in named or headers[index] in twins):
            advice = f"rename one, or choose with --column {field}=HEADER"
            raise FailmineError(f"{headers[index]!r} and {twins[0]!r} could both be the {field}: {advice}")
