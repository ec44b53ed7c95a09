"""The public benchmark runs, as the collector assembles them. The mining benchmarks share this."""

import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

from collector.receiver.receiver import Receiver
from collector.store import Store, queries
from collector.worker.flush import flush
from schemas.selection import Selection
from schemas.settings import Settings
from schemas.trajectory import Trajectory

SHARED = Path(__file__).resolve().parents[2] / "shared"


class Run(NamedTuple):
    record: dict[str, Any]  # with the verdict, which only scoring may see
    turns: list[Trajectory]

    @property
    def failed(self) -> bool:
        return not self.record["truth"]["success"]


def load(shared: Path, only: tuple[str, ...] = ()) -> dict[str, list[Run]]:
    """Each domain's runs. Afterwards the modules of `shared/checks` can be imported."""
    if not (shared / "data" / "runs").is_dir():
        sys.exit(f"{shared} has no data/runs. Name the folder that has with --shared.")
    sys.path.insert(0, str(shared / "checks"))
    import traffic

    domains = {name: runs for name, runs in traffic.load(shared / "data" / "runs").items() if name in only or not only}
    turns = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder, Store(Settings(data=Path(folder))) as store:
        for name, records in domains.items():
            for body in traffic.replay(name, records):
                Receiver(store).export("traces", traffic.ExportTraceServiceRequest.FromString(body))
        flush(store)
        for turn in queries.trajectories(store, Selection()):
            turns[turn.conversation_id].append(turn)
    return {
        name: [Run(record, found) for record in records if (found := turns[traffic.conversation_id(record)])]
        for name, records in domains.items()
    }
