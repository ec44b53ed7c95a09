"""What has been dropped because it was erased."""

from collections.abc import Iterator
from datetime import datetime

from collector.admin.status.findings import StatusFinding
from collector.store import Store, state, tombstones


def findings(store: Store) -> Iterator[StatusFinding]:
    marked = state.load_all(store.catalog)
    if last := marked.get(tombstones.REFUSED_AT):
        counts = {name: int(marked.get(mark, 0)) for name, mark in tombstones.REFUSED.items()}
        yield StatusFinding(
            code="erased_refused",
            severity="note",
            message=f"Acknowledged and then dropped, as an erasure covers them: traces {counts['traces']:,}, "
            f"votes {counts['votes']:,}.",
            fix="A few are to be expected after an erasure. If the count keeps growing, an agent is still sending an "
            "erased conversation's history: end that conversation there.",
            count=sum(counts.values()),
            last_seen=datetime.fromisoformat(last),
        )
