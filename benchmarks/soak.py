"""Kills the collector, its worker and commands at random under traffic, then compares the store with what was sent.

python -m benchmarks.soak --kills 1000
"""

import json
import os
import random
import socket
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from itertools import count
from pathlib import Path

import click
import duckdb
import grpc
import httpx
import psutil

from tests.support.server import BIN, Server, lines, run
from tests.support.stored import files_with
from tests.support.traffic import request, trace_id, turn

TRACES = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"
VICTIMS = {"collector": 50, "worker": 37, "receiver": 5, "command": 8}

# A soak in which one of these never happened has not tested it.
MUST_FINISH = ("miner sample", "collector erase", "collector backup", "collector restore", "compaction")
MERGED = "SELECT min(batch), max(batch) FROM batches GROUP BY file HAVING count(*) > 1"

# Short waits, so that a kill is likely to land in sealing, assembly, publishing or compaction.
HURRIED = {"SEAL_SECONDS": "0.2", "QUIET_SECONDS": "0.5", "UPKEEP_SECONDS": "0.5", "GRACE_MINUTES": "2"}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as holder:
        return holder.getsockname()[1]


class Soak:
    def __init__(self, folder, seed):
        self.folder, self.data, self.seed = folder, folder / "data", seed
        self.grpc_port, self.http_port = free_port(), free_port()
        self.stopping, self.erasing = threading.Event(), threading.Event()
        self.counts, self.faults = Counter(), []
        self.expected = {}  # by trace id: user, steps, input tokens and feedback, once all of it is acknowledged
        self.users, self.erased, self.queued = [], set(), {}
        self.merged = set()  # the first and last batch of each file that has several
        self.command, self.abandoned = None, False

    def server(self):
        ports = ("--grpc-port", str(self.grpc_port), "--http-port", str(self.http_port))
        hurried = {f"FAILMINE_WORKER__{name}": value for name, value in HURRIED.items()}
        return Server(self.folder, "collector", "serve", *ports, env=hurried)

    def post(self, client, path, **options):
        with suppress(httpx.TransportError):
            status = client.post(f"http://127.0.0.1:{self.http_port}{path}", **options).status_code
            assert status in (200, 503), f"{path} answered {status}"
            return status == 200
        return False

    def call(self, body):
        options = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]
        with grpc.insecure_channel(f"127.0.0.1:{self.grpc_port}", options) as channel, suppress(grpc.RpcError):
            return channel.unary_unary(TRACES)(body, timeout=10) == b""
        return False

    def deliver(self, attempt, *arguments, **options):
        while not (self.abandoned or attempt(*arguments, **options)):
            time.sleep(0.2)
        self.counts["requests acknowledged"] += 1

    def send(self, transport):
        """Each user's three turns, shuffled and cut into requests, of which a tenth are sent twice."""
        chance = random.Random(f"{self.seed} {transport}")
        protobuf = {"content-type": "application/x-protobuf"}
        with httpx.Client(trust_env=False, timeout=10) as client:
            for number in count():
                if self.stopping.wait(0.7):
                    return
                user = f"{transport}-{number:06}"
                spans, votes, expected = self.visit(user, chance)
                size = chance.choice((2, 5, 50))
                parts = [request(spans[at : at + size]).SerializeToString() for at in range(0, len(spans), size)]
                for body in parts + [part for part in parts if chance.random() < 0.1]:
                    if transport == "grpc":
                        self.deliver(self.call, body)
                    else:
                        self.deliver(self.post, client, "/v1/traces", content=body, headers=protobuf)
                for vote in votes:
                    self.deliver(self.post, client, "/v1/feedback", json=vote)
                self.counts["spans"] += len(spans)
                self.expected |= expected
                self.users.append(user)

    @staticmethod
    def visit(user, chance):
        spans, votes, expected = [], [], {}
        for name in (f"{user}-{place}" for place in "abc"):
            calls = [("look", {"order": n}, "found") for n in range(chance.randrange(4))]
            spans += turn(name, f"Said by {user}: {name}", calls=calls, conversation=f"chat-{name}", user=user)
            rating = chance.choice(("negative", "positive", None, None, None, None))
            if rating:
                votes.append({"id": name, "trace_id": trace_id(name), "rating": rating, "comment": f"Said by {user}"})
            expected[trace_id(name)] = (user, 2 * len(calls) + 1, 100 * (len(calls) + 1), rating)
        chance.shuffle(spans)
        return spans, votes, expected

    def query(self, text):
        with duckdb.connect(str(self.data / "failmine.duckdb"), read_only=True, config={"threads": 1}) as connection:
            return connection.execute(text).fetchall()

    def read(self):
        """No reading may hold a trace twice, or lack one that an earlier reading had."""
        seen = set()
        while not self.stopping.wait(1):
            erasing = self.erasing.is_set()
            try:
                found = Counter(trace for (trace,) in self.query("SELECT unnest(trace_ids) FROM trajectories"))
            except duckdb.IOException:
                if not (erasing or self.erasing.is_set()):
                    raise
                self.counts["readings cut off by an erasure"] += 1  # which gives open connections no grace
                continue
            gone = {trace for trace in seen - found.keys() if self.expected.get(trace, [None])[0] not in self.erased}
            if doubled := [trace for trace, times in found.items() if times > 1] or gone:
                self.faults.append(f"a reading doubled or lost {sorted(doubled)[:5]}")
            seen = set(found)
            self.counts["readings"] += 1
            self.note_compactions()

    def note_compactions(self):
        """By the batches that they joined, so that few of an erasure's rewrites count as one."""
        with closing(sqlite3.connect(self.data / "catalog.sqlite", 60)) as db:
            self.merged.update(db.execute(MERGED).fetchall())
        self.counts["compaction finished"] = len(self.merged)

    def finish(self, *argv):
        """A command's output, or None if it was killed."""
        self.command = subprocess.Popen([BIN / argv[0], *argv[1:]], stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        out, errors = self.command.communicate()
        if self.command.returncode > 0:
            self.faults.append(f"{' '.join(argv)}: {errors.decode()[-1000:]}")
        self.counts[f"{argv[0]} {argv[1]} finished"] += not self.command.returncode
        return None if self.command.returncode else out

    def operate(self):
        chance = random.Random(self.seed)
        for number in count(1):
            if self.stopping.wait(3):
                return
            printed = self.finish("miner", "sample", "--limit", str(5 * number), "--json") or b""
            for case in map(json.loads, printed.splitlines()):
                if self.queued.setdefault(case["case_id"], case) is not case:
                    self.faults.append(f"case {case['case_id']} was queued twice")
            if number % 3 == 0 and self.users:
                self.erasing.set()
                self.erased.add(user := chance.choice(self.users))
                while self.finish("collector", "erase", "--user", user, "--yes") is None and not self.faults:
                    pass
                self.erasing.clear()
            if number % 3 == 1:
                backup = str(self.folder / "backup.tar")
                if self.finish("collector", "backup", "--force", backup):
                    self.finish("collector", "restore", "--check", backup)

    def kill(self, server, victim):
        if victim == "collector":
            server.kill()
            return True
        if victim == "receiver":  # its worker is left to drain beside the next one
            server.process.kill()
            return bool(server.process.wait())
        if victim == "command":
            running = self.command and self.command.poll() is None
            return running and not self.command.kill()
        with suppress(psutil.NoSuchProcess):
            for worker in psutil.Process(server.process.pid).children():
                if worker.status() != psutil.STATUS_ZOMBIE:
                    worker.kill()
                    return True
        return False

    def wait_for_work(self):
        """A kill during start-up would prove little, so most wait until the worker has changed the catalog."""
        catalog, deadline = self.data / "catalog.sqlite", time.monotonic() + 15
        earlier = catalog.stat().st_mtime_ns
        while catalog.stat().st_mtime_ns == earlier and time.monotonic() < deadline:
            time.sleep(0.02)

    def run(self, kills):
        chance = random.Random(self.seed)
        with ExitStack() as last, ThreadPoolExecutor(4) as pool:
            server = last.enter_context(self.server())
            jobs = [pool.submit(self.send, "http"), pool.submit(self.send, "grpc")]
            jobs += [pool.submit(self.read), pool.submit(self.operate)]
            try:
                while self.counts["kills"] < kills and not any(job.done() for job in jobs):
                    if chance.random() < 0.9:
                        self.wait_for_work()
                    time.sleep(chance.uniform(0, 1.5))
                    (victim,) = chance.choices(list(VICTIMS), VICTIMS.values())
                    if self.kill(server, victim):
                        self.counts.update(["kills", f"kills of a {victim}"])
                        print(f"{self.counts['kills']}: {victim}; {len(self.faults)} faults", file=sys.stderr)
                    if server.process.returncode is not None:
                        last.pop_all()  # a dead server's id may soon be another process's
                        server = last.enter_context(self.server())
            except BaseException:
                self.abandoned = True
                raise
            finally:
                self.stopping.set()
        for job in jobs:
            job.result()
        run("collector", "upkeep")

    def compare(self):
        kept = {trace: facts for trace, facts in self.expected.items() if facts[0] not in self.erased}
        rows = self.query("SELECT trace_ids[1], user_id, total_steps, input_tokens, user_feedback FROM trajectories")
        found = {row[0]: row[1:] for row in rows}
        votes = self.query("SELECT count(*) FROM feedback")[0][0]
        cases = {case["case_id"] for case in lines("miner", "queue", "--json")}
        erased_texts = [f"Said by {user}" for user in self.erased]
        wrong = {
            "trajectories lost": len(kept.keys() - found.keys()),
            "trajectories doubled or not erased": len(rows) - len(kept.keys() & found.keys()),
            "trajectories that differ": sum(found[trace] != kept[trace] for trace in kept.keys() & found.keys()),
            "votes lost or doubled": abs(votes - sum(facts[3] is not None for facts in kept.values())),
            "cases lost": sum(id_ not in cases and case["trace_id"] in kept for id_, case in self.queued.items()),
            "files with erased text": len(files_with(self.data, *erased_texts)) if erased_texts else 0,
            "damaged databases": sum(map(damaged, self.data.glob("*.sqlite"))),
            "logs with a traceback": sum("Traceback" in log.read_text() for log in self.folder.glob("*.log")),
        }
        self.faults += [f"{name}: {number}" for name, number in wrong.items() if number]
        self.faults += [f"no {work} finished" for work in MUST_FINISH if not self.counts[f"{work} finished"]]
        totals = {"trajectories": len(rows), "votes": votes, "cases": len(cases), "users erased": len(self.erased)}
        return dict(sorted(self.counts.items())) | totals | wrong


def damaged(path):
    with closing(sqlite3.connect(path)) as db:
        return db.execute("PRAGMA integrity_check").fetchall() != [("ok",)]


@click.command(help=__doc__)
@click.option("--kills", default=1000, show_default=True)
@click.option("--seed", default=0, show_default=True)
def main(kills, seed):
    folder, began = Path(tempfile.mkdtemp(prefix="failmine-soak-")), time.monotonic()
    for name in [name for name in os.environ if name.startswith("FAILMINE_")]:
        del os.environ[name]
    (folder / "failmine.toml").touch()
    os.environ.update(FAILMINE_DATA=str(folder / "data"), FAILMINE_CONFIG=str(folder / "failmine.toml"))
    print(f"The store and the logs are in {folder}.", file=sys.stderr)
    soak = Soak(folder, seed)
    soak.run(kills)
    for name, number in (soak.compare() | {"minutes": round((time.monotonic() - began) / 60)}).items():
        print(f"{name:<36}{number:>9,}")
    sys.exit("\n".join(soak.faults) or None)


if __name__ == "__main__":
    main()
