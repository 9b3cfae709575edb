"""For the long proof: RUNNER_KILLS=200 pytest -s adapter/tests/runner/test_crashes.py"""

import os
import random
import resource
import shutil
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import pytest

from dynamic_tables.runner.status_file import StatusFile
from runner.harness import Site, eventually
from runner.ledger import Ledger

KILLS = int(os.environ.get("RUNNER_KILLS", "4"))
ON_A_SMALL_DISK = ["unshare", "--map-root-user", "--mount", "sh", "-c", 'mount -t tmpfs -o size=40m tmpfs "$0" && "$@"']


def notice_of(runner, site):
    notice = StatusFile(site.path).read()
    assert runner.poll() is None, runner.log
    return notice if notice and notice.pid == runner.pid else None


def wait_until_fresher_than(moment, runner, site):
    def is_fresher():
        notice = notice_of(runner, site)
        return notice and notice.tables and all(table.data_time > moment for table in notice.tables)

    eventually(is_fresher)


def test_kill_9_at_random_moments(site):
    ledger = Ledger(site)
    ledger.deploy()
    started, floor, moments = time.time(), 0, Counter()
    with ledger.writing():
        for kill in range(KILLS):
            version, moment = ledger.version, time.time()
            runner = site.start()
            # Every fourth dies in its first round, while it deals with what the last one left.
            if kill % 4 != 3:
                wait_until_fresher_than(moment, runner, site)
                floor = version
            eventually(lambda r=runner: (n := notice_of(r, site)) and n.activity.startswith("refreshing"), 0.005)
            time.sleep(random.expovariate(1 / 0.3))
            runner.kill()
            runner.wait()
            moments[StatusFile(site.path).read().activity.split()[0]] += 1
            shown = ledger.oldest_version_shown()
            assert shown >= floor
            floor = shown
            print(f"After kill {kill + 1}, the tables show commit {shown} of {ledger.version} or a later one.")
    moment = time.time()
    wait_until_fresher_than(moment, site.start(), site)
    assert ledger.oldest_version_shown() == ledger.version > 0
    assert ledger.actions_since(started) == {"incremental"}
    print(f"{KILLS} kills beside {ledger.version} commits. The runner was: {dict(moments)}")


def survive_lack_of_room(site, take_room, give_room):
    ledger = Ledger(site)
    ledger.deploy()
    started, runner = time.time(), site.start()
    wait_until_fresher_than(started, runner, site)
    # Our connection keeps the runner out, so that it meets the change and the lack of room together.
    with site.connect():
        ledger.write()
        site.sql("checkpoint")
        take_room(runner)
    eventually(lambda: notice_of(runner, site) and "ERROR" in runner.log)
    assert ledger.oldest_version_shown() == 0
    give_room(runner)
    ledger.write()
    wait_until_fresher_than(time.time(), runner, site)
    assert ledger.oldest_version_shown() == 2
    assert ledger.actions_since(started) - {"failed"} == {"incremental"}
    assert runner.stop() == 0


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
def test_writes_that_are_cut_short(site):
    def limit(size):
        return lambda runner: resource.prlimit(runner.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    survive_lack_of_room(site, limit(4000), limit(resource.RLIM_INFINITY))


def test_a_full_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    if not shutil.which("unshare") or subprocess.run([*ON_A_SMALL_DISK, disk, "true"]).returncode:
        pytest.skip("needs the right to mount a tmpfs in a namespace of its own")
    paths = os.pathsep.join(map(str, Path(__file__).parents[1:3]))
    subprocess.run(
        [*ON_A_SMALL_DISK, disk, sys.executable, __file__, disk], check=True, env=os.environ | {"PYTHONPATH": paths}
    )


def fill_and_free(disk):
    ballast = disk / "ballast"

    def fill(_):
        with ballast.open("wb", buffering=0) as file, pytest.raises(OSError, match="No space left"):
            while True:
                file.write(bytes(65536))

    with Site(disk / "shop.duckdb", logs=disk.parent) as site:
        survive_lack_of_room(site, fill, lambda _: ballast.unlink())


if __name__ == "__main__":
    fill_and_free(Path(sys.argv[1]))
