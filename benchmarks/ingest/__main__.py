"""The collector's speed and size, beside MLflow and Phoenix where they are named. Exits 1 if a target is missed."""

import argparse
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import count
from pathlib import Path

from tabulate import tabulate

from benchmarks.ingest import workloads, year
from benchmarks.ingest.backends import BIN, Backend, Failmine, MLflow, OtherCheckout, Phoenix
from benchmarks.ingest.measuring import Cost, clock, measure
from benchmarks.ingest.workloads import Workload, first

PARTS = ("start", "batches", "shapes", "year", "peers")
SINGLY = "One span a request"
COLUMNS = ("", "Spans", "Spans/s", "Spans/CPU-s", "× decoding", "Bytes/span", "Peak MiB", "Median ms", "Slowest ms")  # noqa: RUF001


class Run:
    def __init__(self, options: argparse.Namespace, scratch: Path) -> None:
        self.options, self.missed = options, []
        self.folders = (scratch / str(number) for number in count())
        self.streams = workloads.streams(options.shared)
        self.usual = next(iter(self.streams.values()))

    def hold(self, what: str, value: float, most: float) -> None:
        if value > most:
            self.missed.append(f"{what}: {value:,.2f}, over {most:,}")

    def cost(self, name: str, backend: Backend, workload: Workload, grpc_senders: int = 0) -> Cost:
        with backend:
            cost = measure(backend, workload, grpc_senders)
        if isinstance(backend, Failmine):
            self.hold(f"{name}, MiB resident", cost.peak_mib, 500)
        return cost

    def fresh(self) -> Failmine:
        return Failmine(next(self.folders))

    def compare(self, name: str, workload: Workload, grpc_senders: int = 0) -> dict[str, Cost]:
        """Each figure's median. The versions take turns, so that a slow spell of the machine meets both."""
        runs = defaultdict(list)
        for _ in range(self.options.rounds):
            runs[name].append(self.cost(name, self.fresh(), workload, grpc_senders))
            if other := self.options.beside:
                with OtherCheckout(next(self.folders), other.absolute()) as backend:
                    runs[f"{name}, {other.name}"].append(measure(backend, workload, grpc_senders))
        return {label: Cost(*map(statistics.median_low, zip(*costs, strict=True))) for label, costs in runs.items()}

    def start(self) -> None:
        def until_ready(backend: Failmine) -> float:
            with backend:
                return backend.start_seconds

        def print_help(command: str) -> float:
            return clock(partial(subprocess.check_output, [BIN / command, "--help"]))

        trials = {
            "`collector serve` on a new folder, until ready": (lambda: until_ready(self.fresh()), 1.5),
            "`collector --help`": (partial(print_help, "collector"), 0.3),
            "`miner --help`": (partial(print_help, "miner"), 0.3),
        }
        seconds = {name: statistics.median(trial() for _ in range(5)) for name, (trial, _) in trials.items()}
        for name, (_, most) in trials.items():
            self.hold(f"{name}, seconds", seconds[name], most)
        if other := self.options.beside:
            others = (OtherCheckout(next(self.folders), other.absolute()) for _ in range(5))
            seconds[f"`collector serve`, {other.name}"] = statistics.median(map(until_ready, others))
        _show(seconds.items(), ("", "Seconds"), ".2f")

    def batches(self) -> None:
        costs = {}
        for name, stream in self.streams.items():
            costs |= self.compare(name, Workload(first(stream, self.options.spans)))
            self.hold(f"{name}, times decoding", costs[name].times_decoding, 3.5)
            self.hold(f"{name}, bytes a span", costs[name].bytes_a_span, 1000)
        _show_costs(costs)

    def shapes(self) -> None:
        def shapes() -> Iterator[tuple[str, Workload, int]]:
            yield SINGLY, Workload(first(self.usual, self.options.spans // 20), 1), 0
            yield "32 senders, one span a request", Workload(first(self.usual, self.options.spans // 8), 1), 32
            yield "32 senders, 512 spans a request", Workload(first(self.usual, self.options.spans)), 32
            yield "A 200-step trace", workloads.long_trace(200), 0
            yield "A 2,000-step trace", workloads.long_trace(2000), 0

        costs = {name: cost for shape in shapes() for name, cost in self.compare(*shape).items()}
        self.hold(f"{SINGLY}, times decoding", costs[SINGLY].times_decoding, 20)
        _show_costs(costs)

    def year(self) -> None:
        small, large, size = self.fresh(), self.fresh(), self.options.trajectories
        workload, full = Workload(first(self.usual, self.options.spans)), f"Into {size:,} trajectories"
        costs = {"Into an empty store": self.cost("An empty store", small, workload)}
        year.build(small.folder, large.folder, size)
        seconds = {name: year.query_seconds(large.folder, query) for name, query in year.QUERIES.items()}
        costs[full] = self.cost(full, large, workload)
        for name, (taken, _) in seconds.items():
            self.hold(f"{name}, seconds", taken, 1)
        self.hold(
            f"{full}, times the CPU of empty", costs[full].cpu_seconds / costs["Into an empty store"].cpu_seconds, 1.2
        )
        self.hold("Starting on that store, seconds", large.start_seconds, 1.5)
        _show_costs(costs)
        _show([(name, *taken) for name, taken in seconds.items()], ("", "Seconds", "CPU-s"), ".2f")

    def peers(self) -> None:
        given = {MLflow: self.options.mlflow, Phoenix: self.options.phoenix}
        kinds = {Failmine: BIN / "collector"} | {kind: path.absolute() for kind, path in given.items() if path}
        if len(kinds) == 1:
            print("Neither --mlflow nor --phoenix was given.")
            return
        costs, starts = {}, {}
        for name, stream in self.streams.items():
            workload = Workload(first(stream, self.options.peer_spans))
            for kind, program in kinds.items():
                backend, label = kind(next(self.folders), program), f"{kind.name}, {name}"
                costs[label] = self.cost(label, backend, workload)
                starts[kind.name] = backend.start_seconds
        _show_costs(costs)
        _show(starts.items(), ("", "Seconds to start"), ".1f")


def _show(rows: object, columns: tuple[str, ...], floats: object) -> None:
    print(tabulate(rows, columns, tablefmt="pipe", floatfmt=floats, intfmt=","), end="\n\n", flush=True)


def _show_costs(costs: dict[str, Cost]) -> None:
    rows = [(name, c.spans, c.spans / c.seconds, c.spans / c.cpu_seconds, *c[3:]) for name, c in costs.items()]
    _show(rows, COLUMNS, ["", "", ",.0f", ",.0f", ".1f", ",.0f", ",.0f", ",.0f", ",.0f"])


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.ingest", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--spans", type=int, default=20_000)
    parser.add_argument("--rounds", type=int, default=3, help="for batches and shapes, whose medians are shown")
    parser.add_argument("--beside", type=Path, help="another checkout, to measure in turn with this one")
    parser.add_argument("--peer-spans", type=int, default=1000)
    parser.add_argument("--trajectories", type=int, default=1_000_000)
    parser.add_argument("--mlflow", type=Path, help="the `mlflow` command, in an environment of its own")
    parser.add_argument("--phoenix", type=Path, help="the `phoenix` command")
    shared = Path(__file__).resolve().parents[3] / "shared"
    parser.add_argument(
        "--shared", type=Path, default=shared, help="the public runs; without them, traffic is generated"
    )
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="failmine-benchmark-") as scratch:
        run = Run(options, Path(scratch))
        for part in options.only:
            print(f"## {part} ({', '.join(run.streams)})\n", flush=True)
            getattr(run, part)()
    sys.exit("\n".join(f"Missed: {miss}" for miss in run.missed) or 0)


if __name__ == "__main__":
    main()
