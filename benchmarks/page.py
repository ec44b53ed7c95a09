"""How fast the page answers over a large store.

The store is that of mining_scale.py, sampled once. `miner serve` runs as its own process, and one client asks for each
view in turn. A time runs from the request to the last byte of the answer. Exits 1 if the queue or a case is too slow.
"""

import argparse
import html
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import httpx
import psutil
from mining_runs import SHARED
from mining_scale import build

MINER = Path(sys.executable).with_name("miner")
TARGET_MS, REPEATS = 200, 20


@contextmanager
def served(data: Path) -> Iterator[tuple[httpx.Client, psutil.Process]]:
    # The hourly look for alerts would fall on some runs of this benchmark and not on others.
    command, unwatched = [MINER, "serve", "--port", "0", "--data", data], {"FAILMINE_SCHEDULE__ALERTS": "false"}
    with subprocess.Popen(command, env=os.environ | unwatched, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().split()[1]
            with httpx.Client(base_url=url, timeout=None, trust_env=False) as client:
                yield client, psutil.Process(server.pid)
        finally:
            server.terminate()


def measure(server: psutil.Process, name: str, requests: Sequence[Callable[[], httpx.Response]]) -> float:
    """Prints a row, and returns the 95th percentile. The first request, which loads code, is shown apart."""
    times, cpu = [], 0.0
    for request in (requests[0], *requests):
        began = time.perf_counter()
        request().raise_for_status()
        times.append((time.perf_counter() - began) * 1000)
        cpu = cpu or sum(server.cpu_times()[:2])
    cpu = (sum(server.cpu_times()[:2]) - cpu) * 1000 / len(requests)
    first, *rest = times
    high = sorted(rest)[int(0.95 * (len(rest) - 1) + 0.5)]
    figures = (statistics.median(rest), high, first, cpu)
    print(f"| {name} | {len(rest)} | " + " | ".join(f"{figure:,.0f}" for figure in figures) + " |", flush=True)
    return high


def check_of(client: httpx.Client, case: str) -> Callable[[], httpx.Response]:
    """What the script asks once a case is on screen, and after each edit."""
    fields = re.findall(r'name="(label|version)" value="([^"]*)"', client.get(case).text)
    form = {name: html.unescape(value) for name, value in fields} | {"action": "look"}
    return partial(client.post, f"{case}/edit", data=form, headers={"failmine-script": "1"})


def run(data: Path, cases: int) -> bool:
    with served(data) as (client, server):

        def view(name: str, path: str, repeats: int = REPEATS) -> float:
            return measure(server, name, [partial(client.get, path)] * repeats)

        if not client.get("/api/v1/cases").json()["cases"]:
            client.post("/api/v1/sample", json={"days": 7, "limit": cases}).raise_for_status()
        queued = client.get("/api/v1/cases").json()["cases"]
        paths = [f"/cases/{case['case_id']}" for case in queued]
        print("| View | Requests | Median, ms | 95th percentile | First | Server CPU |\n|---|---|---|---|---|---|")
        held = [
            view(f"Queue of {len(queued)} cases", "/"),
            view("Queue, searched", "/?search=order"),
            view("Queue, empty", "/?environment=none"),
            measure(server, "Case", [partial(client.get, path) for path in paths]),
        ]
        measure(server, "Check of a label", [check_of(client, path) for path in paths[:50]])
        view("Browse", "/trajectories", 3)
        view("Browse, searched for a common word", "/trajectories?search=refund", 3)
        # The runs are copies, so only ids are rare. In quotes, one is also looked for in all text.
        rare, absent = f'search="{queued[0]["conversation_id"]}"', "search=skylarks"
        view("Browse, first answer for an absent word", f"/trajectories?{absent}", 3)
        view("Browse, whole search for a rare id", f"/trajectories/search?{rare}", 1)
        view("Browse, whole search for an absent word", f"/trajectories/search?{absent}", 1)
        view("Production trends", "/trends", 3)
    return max(held) < TARGET_MS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--shared", type=Path, default=SHARED)
    parser.add_argument("--size", type=int, default=100_000, help="conversations")
    parser.add_argument("--cases", type=int, default=200)
    parser.add_argument("--keep", type=Path, help="leave the store in this folder, or use the one that is there")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        if not (folder / str(options.size)).exists():
            build(options.shared, folder, [options.size])
        sys.exit(0 if run(folder / str(options.size), options.cases) else 1)


if __name__ == "__main__":
    main()
