"""Every writer on a real, small file system that is full, and on the same one once it has room."""

import os
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from collector.admin.backups import back_up
from collector.admin.restore import restore
from collector.admin.snapshot import snapshot
from collector.maintenance import compaction, upkeep
from collector.receiver.receiver import Receiver
from collector.store import Store, files, quarantine
from collector.worker.flush import flush
from schemas.errors import UnavailableError
from schemas.selection import Selection
from schemas.settings import Settings
from tests.support.paths import ROOT
from tests.support.stored import sql
from tests.support.traffic import request, turn

pytestmark = pytest.mark.slow


def squeeze(disk, work, check):
    """Gives `work` more and more room, until it succeeds."""
    filler = disk / "filler"
    for tries, room in enumerate(range(0, 8 << 20, 200 << 10)):
        filler.write_bytes(b"")
        with suppress(OSError):
            filler.write_bytes(bytes(shutil.disk_usage(disk).free - room))
        try:
            work()
        except UnavailableError:
            filler.unlink()
            check()
        else:
            filler.unlink()
            assert tries, "it needed no room"
            return
    raise AssertionError("it never had room enough")


def write_everything(disk):
    compaction.FAN_IN = 2
    store = Store(Settings(data=disk / "data"))

    def check():
        with store.catalog.read() as db:
            assert store.files.listing().keys() == {row.name for row in db.execute(files.files.select())}
        drafts = [path for pattern in ("*.new", "*.part", "spill-*") for path in disk.rglob(pattern)]
        assert drafts == []

    for batch in "ab":
        for n in range(4):
            Receiver(store).export("traces", request(turn(f"{batch}{n}", os.urandom(80_000).hex())))
        squeeze(disk, lambda: flush(store), check)
    with store.catalog.read() as db:
        assert len(files.live(db, "raw")) == 2
    squeeze(disk, lambda: upkeep.run(store), check)
    squeeze(disk, lambda: snapshot(store, disk / "snapshot.duckdb", Selection()), check)
    squeeze(disk, lambda: back_up(store, disk / "backup.tar"), check)
    squeeze(disk, lambda: restore(Settings(data=disk / "new"), disk / "backup.tar", replace=True), lambda: None)
    with Store(Settings(data=disk / "new")) as restored:
        assert (sql(restored, "SELECT count(*) FROM trajectories"), list(quarantine.entries(restored))) == ([(8,)], [])
    assert list(disk.rglob("spill-*")) == []


def test_a_full_disk_is_a_plain_error_that_leaves_nothing_behind(tmp_path):
    private = [shutil.which("unshare") or "false", "--map-root-user", "--mount", "sh", "-c"]
    mount = f"mount -t tmpfs -o size=32m none '{tmp_path}'"
    if subprocess.run([*private, mount], capture_output=True, check=False).returncode:
        pytest.skip("this system gives no private mounts")
    argv = [*private, f"{mount} && exec '{sys.executable}' -m tests.system.durability.test_full_disk '{tmp_path}'"]
    done = subprocess.run(argv, capture_output=True, text=True, check=False, cwd=ROOT)
    assert (done.returncode, "panic" in done.stderr) == (0, False), done.stderr


if __name__ == "__main__":
    write_everything(Path(sys.argv[1]))
