"""Limits on cores and memory, in control groups laid out as SLURM and Docker lay them out."""

import os
import subprocess
import sys

import psutil
import pytest

import distal as dl
from distal import machine
from distal.units import second
from helpers import simulate

MB = 10**6
JOB = "slurm/job_7"
SLURM_V2 = (
    f"0::/{JOB}/step_0/task_0",
    ["/ {} rw shared:9 - cgroup2 cgroup2 rw"],
    {
        f"{JOB}/memory.max": 300 * MB,
        f"{JOB}/memory.current": 250 * MB,
        f"{JOB}/memory.stat": f"anon 5\nactive_file {20 * MB}\ninactive_file {30 * MB}",
        f"{JOB}/cpu.max": "250000 100000",
        f"{JOB}/step_0/memory.max": 900 * MB,
        f"{JOB}/step_0/memory.current": 250 * MB,
        f"{JOB}/step_0/task_0/memory.max": "max",
        f"{JOB}/step_0/task_0/memory.current": 250 * MB,
        f"{JOB}/step_0/task_0/cpu.max": "max 100000",
        "slurm/job_8/cpu.max": "100000 100000",
    },
)
DOCKER_V2 = (
    "0::/",
    ["/ {} ro - cgroup2 cgroup rw"],
    {"memory.max": 150 * MB, "memory.current": 50 * MB, "cpu.max": "300000 100000"},
)
SLURM_V1 = (
    f"5:memory:/{JOB}/step_0\n3:cpu,cpuacct:/{JOB}\n2:cpuset:/other\n0::/",
    [
        "/ {}/memory rw - cgroup cgroup rw,memory",
        "/ {}/cpu rw - cgroup cgroup rw,cpu,cpuacct",
        "/ {}/unified rw - cgroup2 cgroup2 rw",
    ],
    {
        "memory/memory.limit_in_bytes": 9223372036854771712,
        "memory/memory.usage_in_bytes": 5000 * MB,
        f"memory/{JOB}/memory.limit_in_bytes": 300 * MB,
        f"memory/{JOB}/memory.usage_in_bytes": 250 * MB,
        f"memory/{JOB}/memory.stat": f"inactive_file 0\ntotal_inactive_file {50 * MB}",
        "cpu/cpu.cfs_quota_us": -1,
        "cpu/cpu.cfs_period_us": 100000,
        f"cpu/{JOB}/cpu.cfs_quota_us": 150000,
        f"cpu/{JOB}/cpu.cfs_period_us": 50000,
    },
)
DOCKER_V1 = (
    "5:memory:/docker/ab12\n3:cpu,cpuacct:/docker/ab12",
    [
        "/docker/ab12 {}/memory ro master:3 - cgroup cgroup rw,memory",
        "/docker/ab12 {}/cpu ro master:4 - cgroup cgroup rw,cpu,cpuacct",
    ],
    {
        "memory/memory.limit_in_bytes": 150 * MB,
        "memory/memory.usage_in_bytes": 50 * MB,
        "cpu/cpu.cfs_quota_us": 300000,
        "cpu/cpu.cfs_period_us": 100000,
    },
)


@pytest.fixture
def confine(tmp_path, monkeypatch):
    monkeypatch.setattr(machine, "_PROCESS", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(64)), raising=False)
    monkeypatch.delenv("NUMBA_NUM_THREADS", raising=False)

    def lay_out(memberships, mounts, files):
        lines = ["/ / rw - ext4 /dev/sda1 rw", *(m.format(tmp_path / "groups") for m in mounts)]
        (tmp_path / "mountinfo").write_text("".join(f"30 20 0:9 {line}\n" for line in lines))
        (tmp_path / "cgroup").write_text(memberships + "\n")
        for name, content in files.items():
            (path := tmp_path / "groups" / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"{content}\n")

    return lay_out


@pytest.mark.parametrize("layout", [SLURM_V2, DOCKER_V2, SLURM_V1, DOCKER_V1])
def test_the_tightest_limit_above_the_process_holds(layout, confine):
    confine(*layout)
    assert (machine.available_cores(), machine.available_memory()) == (3, 100 * MB)


def test_without_control_groups_the_machine_counts(confine):
    assert machine.available_cores() == 64
    assert machine.available_memory() == pytest.approx(psutil.virtual_memory().available, rel=0.5)


def test_affinity_and_the_users_choice(confine, monkeypatch):
    confine(*DOCKER_V2)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {4, 5})
    for asked, cores in (("", 2), ("0", 2), ("7", 7)):
        monkeypatch.setenv("NUMBA_NUM_THREADS", asked)
        assert machine.available_cores() == cores


def test_a_simulation_keeps_within_the_limits(confine):
    confine(*SLURM_V2)
    sim = simulate(dl.Model("x : 1"), 100, replicas=8, record="cell.x", device="cpu")
    assert "3 thread" in sim.explain()
    with pytest.raises(dl.ArgumentError, match=r"needs 0\.6 GB, but 0\.1 GB is available"):
        sim.run(10 * second)


def test_asking_does_not_import_numba():
    code = (
        "import sys; from distal import machine\n"
        "assert machine.available_cores() and machine.available_memory()\n"
        "assert 'numba' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
