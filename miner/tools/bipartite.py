"""Maximum bipartite matching. Taking the first fit would let a loose expectation use up the call a strict one needs."""

from collections import deque
from collections.abc import Sequence


def pair_up(fits: Sequence[Sequence[int]]) -> dict[int, int]:
    """As many pairs as there can be, from left to right. `fits[left]` lists the rights that suit it."""
    right_of: dict[int, int] = {}
    left_of: dict[int, int] = {}
    for start in range(len(fits)):
        reached_from, free = _search(start, fits, left_of)
        while free is not None:
            left = reached_from[free]
            displaced = right_of.get(left)
            right_of[left], left_of[free] = free, left
            free = displaced
    return right_of


def _search(start: int, fits: Sequence[Sequence[int]], left_of: dict[int, int]) -> tuple[dict[int, int], int | None]:
    """The shortest way to a right that is still free."""
    reached_from: dict[int, int] = {}
    queue = deque([start])
    while queue:
        left = queue.popleft()
        for right in fits[left]:
            if right not in reached_from:
                reached_from[right] = left
                if right not in left_of:
                    return reached_from, right
                queue.append(left_of[right])
    return reached_from, None
