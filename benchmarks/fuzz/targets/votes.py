"""Files of votes, with their headers, verdicts, scales and dates."""

import json
from collections.abc import Iterator
from zoneinfo import ZoneInfo

from benchmarks.fuzz.importing import ImportTarget
from benchmarks.fuzz.targets.base import Input
from benchmarks.fuzz.targets.feedback import VOTE
from collector.importers.votes.cells import VoteOptions
from collector.importers.votes.importer import VotesReport, read_votes
from collector.receiver.receiver import Receiver
from schemas.jsontext import dumps_for_output
from tests.collector.importers.formats import test_langfuse as langfuse

TIMES = (
    *("13/02/2026 09:00", "1.2.26", "2026-03-01T09:00Z", "1790000000123", "46082,5", "20260301090000"),
    *("Mar 1, 2026 9:00 PM EST", "Sun Mar 01 2026 09:00:00 GMT+0100 (CET)"),
)
VERDICTS = ("Bad", "2/5", "4.5", "80%", "3 stars", "1 - Poor", "(1)", "👎", "★★☆☆☆", "TRUE", "offered", "1,000")
TABLES = (
    "Export of March\nTicket ID;Rating;Comment;Rated at\nc1;Bad;Wrong;13/02/2026 09:00\nc2;Good;;\nTotal;2;;\n",
    'id,conversation_id,score,scale,comment,retracted\nv,="007",2,1-5,"a\nb",\nv,1.2E+15,4,0 to 10,,true\n',
    f"| trace_id | score | min score | max score | name | data type |\n| {'ab' * 16} | 2 | 1 | 5 | csat | numeric |\n",
    "sep=\t\nsession\tthumbs\tuser\tsource\nc1\tdown\t12.0\tjudge\n",
    *(f'conversation_id,score,timestamp\nc1,1,"{time}"\n' for time in TIMES),
    *(f'conversation_id,rating\nc1,"{verdict}"\n' for verdict in VERDICTS),
    langfuse.table([langfuse.DOWN]),
)
DOCUMENTS = (VOTE, [VOTE, VOTE], {"data": [{"ticket": {"id": 7}, "satisfaction_rating": {"score": "bad"}}]})
OPTIONS = {
    "plain": VoteOptions(),
    "stated": VoteOptions(name="csat", scale=(1, 5), zone=ZoneInfo("Europe/Berlin"), date_order="mdy"),
    "columns": VoteOptions(columns={"conversation_id": "conversation_id"}, encoding="cp1252"),
}


class Votes(ImportTarget):
    sources = (
        "collector/importers/votes",
        "collector/importers/dates.py",
        "collector/feedback/vocabulary.py",
        "collector/feedback/native.py",
    )

    def seeds(self) -> Iterator[Input]:
        for options in OPTIONS:
            yield from ((f"{options}.csv", table.encode()) for table in TABLES)
            yield from ((f"{options}.json", json.dumps(document).encode()) for document in DOCUMENTS)

    def parse(self, form: str, body: bytes) -> None:
        store, path, report = self.intake.store, self.save(form, body), VotesReport(file=form)
        Receiver(store).accept_feedback(list(read_votes(path, OPTIONS[path.stem], store.settings.feedback, report)))
        dumps_for_output(report)
