"""How one run's actions differ from another's."""

from collections.abc import Collection
from typing import Literal, NamedTuple, TypeAlias

from miner.mining.features import HashedArgument, Profile, StepIndex, WriteCall

Kind: TypeAlias = Literal["argument", "instead", "extra", "missing"]


class RunDifference(NamedTuple):
    kind: Kind
    tool: str
    detail: str = ""  # the argument, or the tool that the other run used instead
    place: StepIndex | None = None

    def __str__(self) -> str:
        return {
            "argument": f"called {self.tool} with {self.detail} set differently than in similar runs",
            "instead": f"called {self.tool} where similar runs called {self.detail}",
            "extra": f"called {self.tool}, which similar runs did not",
            "missing": f"left out a call to {self.tool} that similar runs made",
        }[self.kind]


def _unknown_to(run: Profile, value: HashedArgument) -> bool:
    return not all(run.seen >> position & 1 for position in value.copied)


def _arguments(mine: WriteCall, theirs: WriteCall, run: Profile, other: Profile) -> list[str] | None:
    """The arguments that differ. None if each call is about things that the other run never saw: two customers."""
    off = []
    for key, value in mine.args.items():
        wanted = theirs.args.get(key)
        if wanted and value.parts != wanted.parts and not (value.prose or wanted.prose):
            if _unknown_to(run, wanted) and _unknown_to(other, value) and not _shares_a_subject(mine, theirs):
                return None
            off.append(key)
    return off


def _shares_a_subject(mine: WriteCall, theirs: WriteCall) -> bool:
    """By convention the first argument says what a call is about."""
    key = next(iter(mine.args))
    return bool(mine.args[key].copied) and key in theirs.args and mine.args[key].parts == theirs.args[key].parts


def write_differences(run: Profile, other: Profile) -> list[RunDifference]:
    """The run's own stray writes in order, then those that it left out."""
    unmatched, stray = list(other.writes), []
    for write in run.writes:
        twin = next((it for it in unmatched if it.tool == write.tool and not _arguments(write, it, run, other)), None)
        if twin:
            unmatched.remove(twin)
        else:
            stray.append(write)
    found = []
    used = {write.tool for write in run.writes}
    for write in stray:
        rivals = [(_arguments(write, it, run, other) or [], it) for it in unmatched if it.tool == write.tool]
        if rivals:
            off, rival = min(rivals, key=lambda pair: len(pair[0]))
            found.append(RunDifference("argument", write.tool, off[0], write.place))
            unmatched.remove(rival)
        elif unused := next((it for it in unmatched if it.tool not in used), None):
            found.append(RunDifference("instead", write.tool, unused.tool, write.place))
            unmatched.remove(unused)
        else:
            found.append(RunDifference("extra", write.tool, place=write.place))
    return found + [RunDifference("missing", write.tool) for write in unmatched]


def read_differences(run: Profile, other: Profile, usual: Collection[str]) -> list[RunDifference]:
    """The `usual` look-ups that the run left out. One more does no harm, unless it took the place of another."""
    lacking = [tool for tool in reversed(other.reads) if tool in usual and tool not in run.reads]
    surplus = [tool for tool in run.reads if tool not in other.reads]
    if lacking and len(surplus) == 1:
        return [RunDifference("instead", surplus[0], lacking[0], run.reads[surplus[0]])]
    return [RunDifference("missing", tool) for tool in lacking]
