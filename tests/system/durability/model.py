"""What a store should hold, in sets and dictionaries. A trace is a name, and a span is its place in the trace."""

from collections import defaultdict
from dataclasses import dataclass, field

ROOT = 3  # the span that names the user


def user_of(name):
    return name.partition("-")[0]


def is_old(name):
    return name.endswith("old")


@dataclass
class Model:
    waiting_spans: list = field(default_factory=list)
    waiting_votes: list = field(default_factory=list)
    raw: dict = field(default_factory=lambda: defaultdict(set))
    shown: dict = field(default_factory=dict)  # the spans that each trajectory was made from
    cut: set = field(default_factory=set)  # traces that have lost raw spans to retention
    votes: dict = field(default_factory=dict)  # by id: the trace and the rating
    cases: set = field(default_factory=set)
    rooted_cases: set = field(default_factory=set)  # whose frozen transcript names the user
    erased: set = field(default_factory=set)  # users, traces and votes

    def flush(self):
        for name, places in self.waiting_spans:
            self.raw[name] |= places
            if not (name in self.shown and name in self.cut):
                self.shown[name] = frozenset(self.raw[name])
        for id_, name, rating in self.waiting_votes:
            if not {id_, name} & self.erased:
                self.votes[id_] = (name, rating)
        self.waiting_spans, self.waiting_votes = [], []
        self._purge()

    def queue(self, name):
        if name not in self.cases and ROOT in self.shown[name]:
            self.rooted_cases.add(name)
        self.cases.add(name)

    def expire_raw(self):
        self.raw.clear()
        self.cut = set(self.shown)

    def expire_trajectories(self):
        gone = set(filter(is_old, self.shown))
        self.shown = {name: places for name, places in self.shown.items() if name not in gone}
        self.votes = {id_: vote for id_, vote in self.votes.items() if vote[0] not in gone}
        self.cut -= {name for name in gone if not self.raw[name]}

    def erase(self, *subjects):
        self.erased.update(subjects)
        self._purge()

    def _purge(self):
        rooted = {name for name, places in (self.raw | self.shown).items() if ROOT in places} | self.rooted_cases
        self.erased |= {name for name in rooted if user_of(name) in self.erased}
        self.erased |= {id_ for id_, (name, _) in self.votes.items() if name in self.erased}
        for held in (self.raw, self.shown, self.votes):
            for key in self.erased & held.keys():
                del held[key]
        self.cases -= self.erased

    def feedback_on(self, name):
        return min((rating for target, rating in self.votes.values() if target == name and rating), default=None)
