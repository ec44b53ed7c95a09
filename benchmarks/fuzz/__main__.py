"""Feeds each parser inputs that libFuzzer grows from valid ones, keeping those that reach new code. Input may be
refused, but only with one of failmine's own errors, and within 3 s. What is accepted must be published with no trace
set aside, and be readable through every view.

\b
    pip install --group fuzz
    python -m benchmarks.fuzz --seconds 600
"""

import hashlib
import importlib.util
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click

from benchmarks.fuzz.findings import TOP, Findings
from benchmarks.fuzz.targets import NAMES, load
from benchmarks.fuzz.targets.base import Target, join
from benchmarks.fuzz.trying import Tries

MOST_STARTS = 20


def write_seeds(target: Target, folder: Path) -> None:
    for form, body in target.seeds():
        if len(given := join(form, body)) <= target.longest:
            (folder / hashlib.sha1(given).hexdigest()).write_bytes(given)


def children_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system


def fuzz(name: str, folder: Path, scratch: Path, seconds: int, seed: int) -> int:
    """Returns how many findings there were. If an input kills the process, another goes on from the corpus."""
    began, started_at, inputs, progress = children_seconds(), time.time(), 0, []
    for start in range(MOST_STARTS):
        log, left = folder / f"libfuzzer-{start}.log", seconds - (children_seconds() - began)
        command = [sys.executable, "-m", "benchmarks.fuzz.guided", name, folder, scratch, str(left), str(seed + start)]
        with log.open("w") as file:
            died = subprocess.run(command, stderr=file, cwd=TOP).returncode
        said = log.read_text(errors="replace")
        if not (lines := re.findall(r"^#\d+\s+\w+\s+cov: (\d+) ft: \d+ corp: (\d+)", said, re.MULTILINE)):
            raise click.ClickException(f"{name} did not get through its seeds; see {log}")
        progress += lines
        inputs += int(re.findall(r"^#(\d+)\s", said, re.MULTILINE)[-1])
        if not died:
            break
        print(f"the process died; see {log}", flush=True)
    found = sum(not file.suffix and file.stat().st_mtime > started_at for file in (folder / "findings").iterdir())
    (first_edges, first_kept), (edges, kept) = progress[0], progress[-1]
    print(
        f"{name}: {children_seconds() - began:.0f} s, {inputs:,} inputs, {first_edges} to {edges} edges, "
        f"{first_kept} to {kept} inputs in the corpus, {found} findings",
        flush=True,
    )
    return found or int(bool(start))


def replay(name: str, target: Target, folder: Path) -> int:
    tries = Tries(target, findings := Findings(folder / "findings"))
    for file in sorted(folder.glob("*/*")):
        if not file.suffix:
            tries.attempt(file.read_bytes())
            tries.publish()
    tries.publish(at_least=1)
    print(f"{name}: {tries.count:,} inputs replayed, {len(findings.kinds)} kinds of finding", flush=True)
    return len(findings.kinds)


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(NAMES))
@click.option("--seconds", default=30, show_default=True, help="CPU time for each target.")
@click.option("--seed", default=1, show_default=True)
@click.option("--keep", type=click.Path(path_type=Path), help="Where corpora and findings go. A run goes on from them.")
@click.option("--replay", "replaying", is_flag=True, help="Only try the seeds and the kept inputs, as after a fix.")
def main(names: tuple[str, ...], seconds: int, seed: int, keep: Path | None, replaying: bool) -> None:
    if not replaying and not importlib.util.find_spec("atheris"):
        raise click.ClickException("atheris is not installed. Run: pip install --group fuzz")
    top, found = (keep or Path(tempfile.mkdtemp(prefix="failmine-fuzz-"))).absolute(), 0
    for name in names or NAMES:
        for part in ("seeds", "corpus", "findings"):
            (top / name / part).mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as scratch:
            target = load(name)(Path(scratch))
            write_seeds(target, top / name / "seeds")
            found += (
                replay(name, target, top / name) if replaying else fuzz(name, top / name, Path(scratch), seconds, seed)
            )
    sys.exit(f"{found} findings" if found else None)


if __name__ == "__main__":
    main()
