import pytest

from collector.admin.erase import ErasureTarget, erase, plan
from collector.messages.transcript import exchanges
from collector.receiver.scrubber import Scrubber
from collector.store import Store, queries
from schemas.settings import Settings
from schemas.settings.collector import ScrubSettings
from tests.support.stored import files_with, runs
from tests.support.traffic import ingest, trace_id, turn, vote

SCRUB = {"kinds": ["email", "card"], "fields": ["*address"], "patterns": [r"MRN-\d+"]}


def test_chosen_values_never_reach_the_disk_and_still_agree(tmp_path):
    result = {"home_address": {"street": "9 Elm Row"}, "card": 4111111111111111, "order": 7}
    calls = [("find", {"email": "kim@example.org"}, result), ("chart", {}, ValueError("no MRN-4471"))]
    with Store(Settings(data=tmp_path / "data", scrub=SCRUB)) as store:
        ingest(store, turn("a", ask="I am kim@example.org", calls=calls, user="kim@example.org"))
        vote(store, trace_id=trace_id("a"), comment="write to kim@example.org", user_id="kim@example.org")
        for private in ("kim@example.org", "Elm Row", "4111111111111111", "MRN-4471"):
            assert files_with(store.folder, private) == []
        (run,) = runs(store)
        found = exchanges(run.steps)[0]
        assert run.user_message == f"I am {found.call.args['email']}" == f"I am {run.user_id}"
        assert found.result.output["order"] == 7
        assert queries.feedback_on(store, [run.id])[0].user_id == run.user_id
        erase(store, plan(store, ErasureTarget(user="kim@example.org")))
        assert runs(store) == []


@pytest.mark.parametrize(
    "text",
    [
        "{'address': '9 Elm Row', 'n': 1}",
        '[{"result": "{\\"address\\": \\"9 Elm Row\\", \\"n',
        '{"result": "{\\"Address\\": \\"9 Elm Row\\"}"}',
        "sent address=Elm&n=1",
    ],
)
def test_a_field_is_found_in_reprs_and_in_nested_or_cut_json(text):
    scrubbed = Scrubber(ScrubSettings(**SCRUB), b"key").text(text)
    assert "Elm" not in scrubbed
    assert "<field-" in scrubbed
