import os

import pytest

from ttt_pp.gaussian.schedule import memory_limit
from ttt_pp.model import machine

VERSION_2 = "0::/pod/job\n"
VERSION_1 = "4:memory:/pod/job\n1:cpu,cpuacct:/pod/job\n"


@pytest.fixture
def container(tmp_path, monkeypatch):
    def enter(membership, files):
        for name, text in {"membership": membership, **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        forget()

    def forget():
        machine.usable_cores.cache_clear()
        machine.usable_memory.cache_clear()

    monkeypatch.setattr(machine, "_GROUPS", tmp_path)
    monkeypatch.setattr(machine, "_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.delenv("TTT_PP_MEMORY_GB", raising=False)
    yield enter
    forget()


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        (VERSION_2, {"cpu.max": "250000 100000\n", "memory.max": "1000000000\n"}),
        (
            VERSION_2,
            {
                "pod/job/cpu.max": "max 100000\n",
                "pod/job/memory.max": "2000000000\n",
                "pod/cpu.max": "300000 100000\n",
                "pod/memory.max": "1000000000\n",
            },
        ),
        (
            VERSION_1,
            {
                "cpu/pod/job/cpu.cfs_quota_us": "300000\n",
                "cpu/pod/job/cpu.cfs_period_us": "100000\n",
                "memory/memory.limit_in_bytes": "1000000000\n",
            },
        ),
    ],
)
def test_the_tightest_quota_holds(container, membership, files):
    container(membership, files)
    assert machine.usable_cores() == 3
    assert memory_limit() == 0.5e9


def test_without_a_quota_the_whole_machine_is_usable(container):
    container(VERSION_1, {"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"})
    assert machine.usable_cores() == 64
    assert machine.usable_memory() == os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
