"""Chats saved from the Vercel AI SDK, and the tables of messages and votes that its chatbot template keeps."""

import pickle
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from collector.common.json_reader import WINDOW, BadRow
from collector.feedback.fields import derived_id
from collector.feedback.vocabulary import truth_of
from collector.importers.formats.base import FileFacts, FileVotes, Format, Imported, ImportOptions
from collector.importers.formats.chat import read_chat
from collector.importers.formats.conversation import chat_exports
from collector.importers.formats.harness.fields import objects_in
from collector.importers.formats.spans import nanoseconds
from collector.importers.formats.ui_messages import is_sdk_message, plain_messages
from collector.messages.usage import read_usage
from collector.messages.values import first, identifier, mapping
from schemas.errors import FailmineError
from schemas.feedback import Feedback
from schemas.jsontext import Json

_CHAT = ("chatId", "chat_id")
_MESSAGE = ("messageId", "message_id")
_UPVOTED = ("isUpvoted", "is_upvoted")
_CREATED = ("createdAt", "created_at")
_TRUTHS = {"t": True, "1": True, "f": False, "0": False}  # as PostgreSQL and SQLite write them


class AiSdk(Format):
    name = "ai-sdk"
    title = "the Vercel AI SDK's chats"

    def __init__(self, options: ImportOptions, file: FileFacts) -> None:
        super().__init__(options, file)
        # A table's rows come in any order, so they wait on disk, and only their places are held.
        self._rows = tempfile.SpooledTemporaryFile(WINDOW)  # noqa: SIM115 - closed by finish
        self._places: defaultdict[str, list[tuple[int, int, int]]] = defaultdict(list)

    @staticmethod
    def recognizes(document: dict[str, Json]) -> bool:
        if "messages" in document:
            return any(map(is_sdk_message, objects_in(document["messages"])))
        if not document.keys().isdisjoint(_UPVOTED):
            return not document.keys().isdisjoint(_MESSAGE)
        is_message = "role" in document and ("parts" in document or "content" in document)
        return is_message and not document.keys().isdisjoint(_CHAT)

    def read(self, line: int, document: dict[str, Json]) -> Iterator[Imported]:
        if "messages" in document:
            yield from self._read_chat(line, document)
        elif "role" not in document:
            yield FileVotes(line, [self._vote(document)])
        elif chat := identifier(first(document, _CHAT)):
            time = nanoseconds(first(document, _CREATED), self.options) or 0
            self._places[chat].append((time, self._rows.tell(), line))
            pickle.dump(document, self._rows)
        else:
            raise FailmineError("the message has no chatId")

    def finish(self) -> Iterator[Imported]:
        with self._rows:
            for chat, places in self._places.items():
                rows = []
                for time, offset, _ in places:
                    self._rows.seek(offset)
                    rows.append((time, pickle.load(self._rows)))
                # A question and its answer may be saved in one statement, and so with one time.
                rows.sort(key=lambda row: (row[0], row[0] and row[1].get("role") != "user"))
                line = places[0][2]
                try:
                    if any(row.get("role") == "assistant" for _, row in rows):  # an unanswered chat is no fault
                        yield from self._read_chat(line, {"id": chat, "messages": [row for _, row in rows]})
                except FailmineError as error:
                    yield BadRow(line, str(error))

    def _read_chat(self, line: int, document: dict[str, Json]) -> Iterator[Imported]:
        items: list[dict[str, Json]] = []
        stated: list[dict[str, Json]] = []  # of each of the assistant's steps
        for message in objects_in(document["messages"]):
            plain = plain_messages(message)
            items += plain
            if steps := sum(item.get("role") == "assistant" for item in plain):
                stated += _step_attributes(message, steps)
        names = {"conversation_id": first(document, ("conversation_id", *_CHAT))}
        chat = read_chat({**document, **names, "messages": items}, self.options)
        positions = [index for index, message in enumerate(chat.messages) if message.role == "assistant"]
        self.counts.update(chats=1, undated_chats=int(chat.started_at is None))
        chat = replace(chat, stated=dict(zip(positions, stated, strict=False)))
        return chat_exports(line, chat, self.file.written_at)

    def _vote(self, row: dict[str, Json]) -> Feedback:
        message, stated = identifier(first(row, _MESSAGE)), str(first(row, _UPVOTED))
        upvoted = _TRUTHS.get(stated.lower(), truth_of(stated))
        if not message or upvoted is None:
            raise FailmineError("a vote needs a messageId, and true or false for isUpvoted")
        return Feedback(
            id=derived_id(self.name, identifier(first(row, _CHAT)), message),
            source="import",
            response_id=message,
            value=upvoted,
            stated_rater="user",
            received_at=self.file.read_at,
        )


def _step_attributes(message: dict[str, Json], steps: int) -> list[dict[str, Json]]:
    """A vote names the message, so its id is a response's id. Its tokens are a call's only if it has one step."""
    metadata = mapping(message.get("metadata"))
    model = {"gen_ai.request.model": name} if (name := identifier(first(metadata, ("model", "modelId")))) else {}
    own: dict[str, Json] = {"gen_ai.response.id": identifier(message.get("id")), **model}
    if steps == 1 and (usage := read_usage(first(metadata, ("totalUsage", "usage")) or metadata)):
        own |= {"gen_ai.usage.input_tokens": usage.input, "gen_ai.usage.output_tokens": usage.output}
    return [*[dict(model)] * (steps - 1), own]
