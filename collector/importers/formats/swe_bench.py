"""SWE-bench's reports, which say of each instance whether its run resolved it."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

from collector.importers.formats.base import FileFacts, FileVotes, Format, Imported, ImportOptions
from collector.importers.formats.harness.verdicts import experiment_folder, instance_in, instance_key, verdict
from collector.importers.formats.spans import span_id_of
from collector.messages.values import mapping, sequence
from schemas.jsontext import Json

_RESOLVED = ("resolved_ids", "resolved")
# An error of the evaluation itself is no verdict.
_UNRESOLVED = ("unresolved_ids", "empty_patch_ids", "unresolved", "no_generation", "generated", "applied")
_RUN_FILES = ("*.traj*", "*/*.traj*", "trajs/*")


class SweBenchReport(Format):
    name = "swe-bench"
    title = "SWE-bench's reports"

    def __init__(self, options: ImportOptions, file: FileFacts) -> None:
        super().__init__(options, file)
        self._is_apart = cache(_has_no_runs)

    @staticmethod
    def recognizes(document: dict[str, Json]) -> bool:
        if "resolved_ids" in document or isinstance(document.get("resolved"), list):
            return True
        entry = mapping(next(iter(document.values()), None))
        return isinstance(entry.get("resolved"), bool) and not entry.keys().isdisjoint(("patch_exists", "api_calls"))

    def read(self, line: int, document: dict[str, Json]) -> Iterator[Imported]:
        path = self.file.path
        for instance, resolved in _outcomes(document, path).items():
            votes = verdict(self, instance_key(path, instance), "resolved", resolved)
            if votes and self._is_apart(experiment_folder(path, instance)):  # then it is about its latest run
                votes = [vote.model_copy(update={"span_id": span_id_of(instance).hex()}) for vote in votes]
            yield FileVotes(line, votes)


def _outcomes(report: dict[str, Json], path: Path) -> dict[str, Json]:
    if not any(isinstance(report.get(key), list) for key in _RESOLVED):
        return {instance: mapping(entry).get("resolved") for instance, entry in report.items()}
    failed, passed = (
        [str(it) for key in keys for it in sequence(report.get(key))] for keys in (_UNRESOLVED, _RESOLVED)
    )
    if "no_generation" in report and "generated" not in report:
        # A submission's results name only the successes, so its other runs failed, unless they were not evaluated.
        unknown = set(map(str, sequence(report.get("no_logs"))))
        runs = (instance_in(run) for run in sorted(experiment_folder(path, "").glob("trajs/*")))
        failed += [instance for instance in runs if instance not in unknown]
    return dict.fromkeys(failed, False) | dict.fromkeys(passed, True)


def _has_no_runs(folder: Path) -> bool:
    return folder.is_dir() and not any(next(folder.glob(pattern), None) for pattern in _RUN_FILES)
