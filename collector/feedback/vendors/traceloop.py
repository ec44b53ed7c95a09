"""Traceloop's annotations, whose tags and target are the application's own."""

from collector.feedback import vocabulary
from collector.feedback.endpoint import FeedbackEndpoint, FeedbackRequest, FeedbackResponse
from collector.feedback.fields import MAX_NAME_CHARS, Body, RawValue, Text, derived_id, hex_id, parse, value_and_label
from schemas.errors import FailmineError
from schemas.feedback import Feedback

_COMMENT_TAGS = ("comment", "comments", "reason", "explanation", "note", "text")
_USER_TAGS = ("userid", "user")


class _Annotation(Body):
    entity_instance_id: Text
    tags: dict[str, RawValue]
    flow: Text = None


def _create(call: FeedbackRequest) -> FeedbackResponse:
    given = parse(_Annotation, call.body)
    if not (entity := given.entity_instance_id):
        raise FailmineError("entity_instance_id: give the id of a conversation or a trace")
    tags = {vocabulary.plain(key): value for key, value in given.tags.items() if value is not None}
    comments = [str(tags.pop(key)) for key in _COMMENT_TAGS if key in tags]
    users = [str(tags.pop(key)) for key in _USER_TAGS if key in tags]
    verdicts = [value_and_label(value) for value in tags.values()]
    labels = [verdict["label"] for verdict in verdicts if "label" in verdict]
    values = [verdict["value"] for verdict in verdicts if "value" in verdict]
    vote = Feedback(
        id=derived_id("traceloop", call.path["task"], given, call.received_at),
        source="traceloop",
        trace_id=hex_id(entity, 32),  # the store tries each
        conversation_id=entity,
        name=call.path["task"][:MAX_NAME_CHARS],
        value=min(values, key=lambda value: not isinstance(value, int | float), default=None),
        label=min(labels, key=lambda label: vocabulary.polarity_of(label) is None, default=None),
        comment="\n".join(comments) or None,
        user_id=users[0] if users else None,
        stated_rater="user" if given.flow == "user_feedback" else None,
        received_at=call.received_at,
    )
    return FeedbackResponse([vote], {"id": vote.id})


ENDPOINTS = (FeedbackEndpoint("POST", "/v2/annotation-tasks/{task}/annotations", _create),)
