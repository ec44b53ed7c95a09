"""Slow answers are reused, and quick ones are always fresh."""

from concurrent.futures import ThreadPoolExecutor

from miner.web.cache import KEPT_SECONDS, SLOW_SECONDS, ResultCache


class Work:
    def __init__(self, seconds):
        self.seconds, self.now, self.done = seconds, 0, 0
        self.answers = ResultCache(lambda: self.now)

    def __call__(self):
        self.now += self.seconds
        self.done += 1
        return self.done

    def ask(self, key="week"):
        return self.answers.get(key, self)[0]


def test_a_quick_answer_is_worked_out_each_time():
    work = Work(SLOW_SECONDS - 1)
    assert [work.ask(), work.ask()] == [1, 2]


def test_a_slow_answer_is_worked_out_once_until_it_is_old():
    work = Work(SLOW_SECONDS + 1)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work.ask, ["week"] * 4)) == [1] * 4
    assert work.ask("month") == 2
    work.now += KEPT_SECONDS
    assert work.ask() == 3


def test_a_view_says_when_it_reuses_an_answer(http, monkeypatch):
    monkeypatch.setattr("miner.web.cache.SLOW_SECONDS", 0)
    for path in ("/modes/table", "/trends/modes"):
        assert ["Worked out" in http.get(path).text for _ in range(2)] == [False, True]
