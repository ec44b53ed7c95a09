"""Time and memory of `miner sample --days 7` as a week grows.

The conversations are copies of the airline and retail runs, with their histories, prompts and tool definitions, under
new ids and times. They are written as trajectories, without spans. Feedback is simulated: 15% of failures and 5% of
successes are rated.
"""

import argparse
import hashlib
import os
import random
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path

from mining_runs import SHARED, Run, load

from collector.receiver.receiver import Receiver
from collector.store import Store, files, publisher, rows
from collector.store.database import chunks
from collector.store.state import mark_changed
from collector.worker.flush import flush
from schemas.feedback import Feedback
from schemas.settings import Settings

FILE_CONVERSATIONS = 1000


def fill(store: Store, runs: list[Run], size: int) -> int:
    """Returns the number of turns written."""
    chance, now, encoder = random.Random(0), datetime.now(UTC), rows.Encoder(files.new_batch())
    encoded = [[dict(zip(rows.LAYOUT, encoder.row(turn), strict=True)) for turn in run.turns] for run in runs]
    votes, count = [], 0
    for numbers in chunks(range(size), FILE_CONVERSATIONS):
        batch = []
        for number in numbers:
            source, name = chance.randrange(len(runs)), f"c-{number}"
            began = now - timedelta(days=6.5) + timedelta(days=6) * number / size
            for place, row in enumerate(encoded[source]):
                trace = hashlib.sha256(f"{name} {place}".encode()).hexdigest()[:32]
                ids = {"id": f"{trace}-{trace[:16]}", "trace_ids": [trace], "span_ids": [trace[:16]]}
                own = {
                    "conversation_id": name,
                    "user_id": f"u-{number}",
                    "started_at": began + timedelta(minutes=place),
                }
                batch.append(list((row | ids | own).values()))
            if chance.random() < (0.15 if runs[source].failed else 0.05):
                label = "negative" if runs[source].failed else "positive"
                votes.append(Feedback(id=name, source="api", conversation_id=name, label=label, received_at=now))
        written = rows.write(store.files, batch)
        count += len(batch)
        with store.catalog.write() as db:
            files.register(db, written)
            mark_changed(db, "trajectories")
    publisher.publish(store)
    Receiver(store).accept_feedback(votes)
    flush(store)
    return count


def measure(data: Path, *arguments: str) -> str:
    began = time.monotonic()
    command = [Path(sys.executable).with_name("miner"), *arguments, "--days", "7", "--json", "--data", data]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        lines = sum(1 for _ in process.stdout or ())
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"miner {arguments[0]} failed")
    seconds = f"{time.monotonic() - began:.1f} s, {usage.ru_utime + usage.ru_stime:.1f} s of CPU"
    return f"miner {arguments[0]}: {lines:,} lines, {seconds}, peak {usage.ru_maxrss / 1024:.0f} MiB"


def build(shared: Path, folder: Path, sizes: list[int]) -> None:
    runs = [run for domain in load(shared, ("airline", "retail")).values() for run in domain]
    for size in sizes:
        with Store(Settings(data=folder / str(size))) as store:
            print(f"wrote {size:,} conversations, {fill(store, runs, size):,} turns", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--shared", type=Path, default=SHARED)
    parser.add_argument("--sizes", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--commands", nargs="*", default=["sample"], choices=["sample", "rank", "modes", "report"])
    parser.add_argument("--keep", type=Path, help="leave the stores in this new folder")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        # In a process of its own, since a command's peak memory starts from that of the process it is forked from.
        with ProcessPoolExecutor(1) as pool:
            pool.submit(build, options.shared, folder, options.sizes).result()
        for size in options.sizes:
            for command in options.commands:
                print(f"{size:,} conversations, {measure(folder / str(size), command)}", flush=True)


if __name__ == "__main__":
    main()
