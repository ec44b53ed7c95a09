"""Signals that need similar runs to compare with."""

from collections.abc import Iterator, Sequence
from statistics import median

from miner.mining.ranking.features import Profile
from schemas.mining import Signal, Strength

FEWEST_PEERS = 5
TIMES = 3
EXTRA_STEPS = 8  # three steps against one is no outlier


def outliers(run: Profile, peers: Sequence[Profile]) -> Iterator[Signal]:
    if len(peers) < FEWEST_PEERS:
        return
    turn = run.turn_ids[run.busiest]
    usual_steps = median(peer.steps for peer in peers)
    if run.steps >= max(TIMES * usual_steps, usual_steps + EXTRA_STEPS):
        evidence = f"took {run.steps} steps where similar runs took {usual_steps:.0f}"
        yield Signal(name="many_steps", evidence=evidence, trajectory_id=turn, strength=Strength.HINT)
    costs = [peer.cost for peer in peers if peer.cost]
    if run.cost and len(costs) >= FEWEST_PEERS and run.cost >= TIMES**2 * median(costs):  # cost grows as steps squared
        evidence = f"cost ${run.cost:.3g} where similar runs cost ${median(costs):.3g}"
        yield Signal(name="high_cost", evidence=evidence, trajectory_id=turn, strength=Strength.HINT)
