import pytest

from collector.store import Store, periods
from miner.reports import run_search
from miner.reports.filters import TrajectoryFilter
from miner.reports.run_search import search_runs
from miner.reports.search_terms import Term
from schemas.errors import FailmineError
from schemas.settings import Settings
from tests.support.traffic import ingest, trace_id, turn, vote

LOOKUP = ("find_parcel", {"code": "PX-9"}, {"note": 'Left at the "blue"\ndoor', "weight": 42})
TURNS = {
    "kettle": {"ask": "My kettle leaks", "conversation": "17", "user": "42", "hours_ago": 9},
    "receipt": {"ask": "I can\u2019t find the receipt", "conversation": "17", "user": "42", "hours_ago": 1},
    "ipek": {"ask": "This is \u0130pek from Co\u0308ln", "conversation": "170", "user": "420", "hours_ago": 2},
    "parcel": {"ask": "The receipt, find it", "calls": [LOOKUP], "conversation": "c", "hours_ago": 3},
    "lamp": {"ask": "A lamp, 100% (new)", "conversation": "default", "hours_ago": 4},
    "chair": {"ask": "A chair", "conversation": "default", "hours_ago": 5},
}
NAMES = {trace_id(name): name for name in TURNS}


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    with Store(Settings(data=tmp_path_factory.mktemp("search"))) as store:
        ingest(store, *(turn(name, **stated) for name, stated in TURNS.items()))
        vote(store, trace_id=trace_id("receipt"), comment="Useless answer")
        yield store


def found(store, search=None, **filters):
    return [NAMES[run.id[:32]] for run in search_runs(store, TrajectoryFilter(search=search, **filters)).runs]


@pytest.mark.parametrize(
    ("search", "names"),
    [
        ("42", ["receipt", "kettle"]),
        ("17", ["receipt", "kettle"]),
        ("42 kettle", ["kettle"]),
        ("weight 42", ["parcel"]),
        (trace_id("lamp"), ["lamp"]),
        (trace_id("lamp")[:8].upper(), ["lamp"]),
        (trace_id("lamp")[2:7], []),
        ("kettle receipt", ["kettle"]),
        ("lamp chair", []),  # strangers, under a placeholder
        ("find receipt", ["receipt", "parcel"]),
        ('"find the  RECEIPT"', ["receipt"]),
        ("\u201cfind the receipt", ["receipt"]),
        ("useless", ["receipt"]),
        ("px-9", ["parcel"]),
        ("KETTLE LEAKS", ["kettle"]),
        ("\u212aettle", ["kettle"]),
        ("100%", ["lamp"]),
        ("101%", []),
        ('"blue" door', ["parcel"]),
        ('"left at the"', ["parcel"]),
        ("span_id", []),
        ("ipek", ["ipek"]),
        ("\u0130PEK c\u00f6ln", ["ipek"]),
        ("L\u00c1MP", ["lamp"]),
        ("can't", ["receipt"]),
        ("100% (new)", ["lamp"]),
        (".* \\ \0 '", []),
    ],
)
def test_what_a_search_finds(stored, search, names):
    assert found(stored, search) == names


@pytest.mark.parametrize(
    ("typed", "fixed"),
    [
        ("#W9502127", "9502127"),
        ("ann@example.com", "@"),
        ("\u9000\u6b3e", "\u9000\u6b3e"),
        ("1\u22602", "1=2"),
        ('can\u2019t \\ "q" \0', ""),
        ("\u0441\u0447\u0451\u0442", ""),
    ],
)
def test_only_what_has_one_spelling_rules_a_text_out(typed, fixed):
    assert Term(typed, quoted=True).fixed_part() == fixed


def test_an_id_in_quotes_is_also_looked_for_in_text(stored):
    page = search_runs(stored, TrajectoryFilter(search='"42"'))
    assert [run.found_in for run in page.runs] == [["id"], ["steps"], ["id"]]
    assert not page.by_id


def test_a_filter_picks_the_turn_of_a_conversation_that_has_the_words(stored):
    [run] = search_runs(stored, TrajectoryFilter(search="kettle", show="negative")).runs
    assert (NAMES[run.id[:32]], run.found_in) == ("receipt", ["other_turns"])
    assert found(stored, "42", show="positive") == []


def test_short_periods_and_pages_miss_and_repeat_nothing(stored, monkeypatch):
    monkeypatch.setattr(periods, "FIRST_RUNS", 1)
    monkeypatch.setattr(periods, "GROWTH", 2)
    assert found(stored, "kettle receipt") == ["kettle"]
    assert found(stored, days=3.5 / 24) == ["receipt", "ipek", "parcel"]
    early = search_runs(stored, TrajectoryFilter(search="kettle"), most_read=1)
    assert (early.runs, early.complete) == ([], False)
    monkeypatch.setattr(run_search, "PAGE_SIZE", 4)
    for search in (None, "ships"):
        pages = [found(stored, search, page=page) for page in (1, 2)]
        assert pages == [["receipt", "ipek", "parcel", "lamp"], ["chair", "kettle"]]


def test_too_many_words_are_refused(stored):
    with pytest.raises(FailmineError, match="double quotes"):
        found(stored, " ".join(map(str, range(25))))
