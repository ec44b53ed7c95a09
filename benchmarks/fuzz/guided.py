"""One target under libFuzzer. It needs a process of its own, as libFuzzer never returns."""

import ast
import os
import sys
import time
from pathlib import Path
from random import Random

import atheris

PACKAGES = ["collector", "miner", "schemas"]
MOST_GROWTH = 2000  # bytes, in one change


def terms_in(paths: list[Path]) -> list[str]:
    """The short strings and the fields in some source files: the keys and values that a parser looks for."""
    files = [file for path in paths for file in (path.rglob("*.py") if path.is_dir() else [path])]
    nodes = [node for file in files for node in ast.walk(ast.parse(file.read_text()))]
    strings = {node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)}
    strings |= {word for text in strings if text.islower() and "." not in text for word in text.split()}
    strings |= {node.target.id for node in nodes if isinstance(node, ast.AnnAssign) and type(node.target) is ast.Name}
    return sorted(text for text in strings if 0 < len(text) < 60 and text.count(" ") < 3)


def fuzz(name: str, folder: Path, scratch: Path, seconds: float, seed: int) -> None:
    # Imported here, so that the product is imported with counters in it.
    from benchmarks.fuzz.findings import TOP, Findings
    from benchmarks.fuzz.mutations import Mutator
    from benchmarks.fuzz.targets import load
    from benchmarks.fuzz.targets.base import join, split
    from benchmarks.fuzz.trying import Tries

    target = load(name)(scratch)
    terms = terms_in([path for source in target.sources for path in TOP.glob(source)])
    tries, began = Tries(target, Findings(folder / "findings")), time.process_time()

    def flip(body: bytes) -> bytes:
        return atheris.Mutate(body or b"\0", len(body) + 64)

    def change(given: bytes, other: bytes, most: int, seed: int) -> bytes:
        # Here, between inputs, the work of publishing is credited to none of them.
        tries.publish()
        if time.process_time() - began > seconds:
            tries.publish(at_least=1)
            print(f"#{tries.count} DONE", file=sys.stderr, flush=True)
            os._exit(0)
        mutator = Mutator(Random(seed), terms, flip, split(other)[1])
        while len(changed := join(*target.mutate(*split(given), mutator))[:most]) > len(given) + MOST_GROWTH:
            # Tried here, it stays out of the corpus, where its descendants would take most of the time.
            if mutator.chance.random() < 0.3:
                tries.attempt(changed)
        return changed

    atheris.Setup(
        [
            name,
            str(folder / "corpus"),
            str(folder / "seeds"),
            f"-seed={seed}",
            f"-max_len={target.longest}",
            f"-artifact_prefix={folder / 'findings'}/",
            "-mutate_depth=2",  # five changes on end leave little that is valid
            "-timeout=120",
            "-rss_limit_mb=4096",
            "-entropic_scale_per_exec_time=1",
        ],
        lambda given: given and tries.attempt(given),  # libFuzzer starts with an empty input, which names no form
        custom_mutator=lambda given, most, seed: change(given, given, most, seed),
        custom_crossover=change,
    )
    atheris.Fuzz()


if __name__ == "__main__":
    with atheris.instrument_imports(include=PACKAGES):
        fuzz(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]), float(sys.argv[4]), int(sys.argv[5]))
