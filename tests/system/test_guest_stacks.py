"""Stacks on arm64 are whole and right, or marked as not: with the link register, and with signed returns."""
import shutil

import pytest

from guest import STEADY_CLOCK
from harness import query
from recorded_stacks import CUT, GUESSED, WHOLE, assert_nearly_all, samples, sleeps, within
from test_unwinding import FP, NO_FP, assert_shapes_are_whole, is_whole, of_thread
from toolchains import GO

pytestmark = pytest.mark.guest("arm64")
SIGNED = "-mbranch-protection=pac-ret+leaf"
VDSO = "__kernel_"  # its code has no call frame information, so its callers are guessed
SHAPES = "sort signal deep realigned"
RUNS = {
    "plain": ([], "", f"{SHAPES} clock kernel huge"),
    "signed": ([SIGNED], "", SHAPES),
    "no-fp": ([NO_FP, SIGNED, "-static"], "--engine perf", SHAPES),
    "fp-only": ([FP, SIGNED], "--call-graph fp", "split huge"),
    "no-tables": ([FP, "-fno-asynchronous-unwind-tables", "-fno-unwind-tables"], "", "deep"),
}


@pytest.fixture(scope="module")
def recorded(guest, tmp_path_factory):
    files = {f"bin/{name}": guest.build_c("stack_shapes.c", *flags) for name, (flags, _, _) in RUNS.items()}
    record = "stallscope record --no-canary --budget off -F 999"
    script = "grep -q paca /proc/cpuinfo\n" + "".join(
        f"{record} {options} -o {name}.db -- {name} 100 {shapes}\n" for name, (_, options, shapes) in RUNS.items())
    files.update({f"bin/go-{name}": guest.build_go("go_shapes.go", go) for name, go in GO.items()})
    script += "".join(f"{record} -o go-{name}.db -- go-{name}\n" for name in GO)
    script += f"{record} --engine bpf -o sleeper.db -- turns pipe child\n"
    programs = [guest.build_c("turns.c", SIGNED)]
    return guest.run(script, tmp_path_factory.mktemp("stacks"), programs, files, options=STEADY_CLOCK)


def samples_of(recorded, name):
    shutil.copy(recorded / f"{name}.db", "out.db")
    return samples()


@pytest.mark.parametrize("name", ["plain", "signed", "no-fp"])
def test_stacks_reach_the_threads_entry(recorded, name):
    found = samples_of(recorded, name)
    expected = assert_shapes_are_whole(found)
    root = within("leaf", found)[0].names[-1]
    assert_nearly_all([s for s in found if s.thread in expected and s.names],
                      lambda s: s.names[-1] == root and (s.mark == WHOLE or s.names[0].startswith(VDSO)), 0.98)


def test_through_the_vdso_and_the_kernel(recorded):
    found = samples_of(recorded, "plain")
    in_vdso = [s for s in of_thread(found, "clock") if s.names[:1] == [f"{VDSO}clock_gettime"]]
    in_kernel = [s for s in found if any("sys_getrandom" in name for name in s.kernel)]
    assert len(in_vdso) > 20 and len(in_kernel) > 20
    assert_nearly_all(in_vdso, lambda s: s.names[1] == "clock_gettime" and "thread_entry" in s.names)
    assert_nearly_all(in_kernel, lambda s: is_whole(s, "getrandom", "system_caller"))


def test_frame_pointers_alone_lose_no_leafs_caller(recorded):
    found = samples_of(recorded, "fp-only")
    assert_nearly_all(within("half", found), lambda s: s.names[:3] == ["half", "split", "thread_entry"])
    assert_nearly_all(within("leaf", found), lambda s: s.names[:2] == ["leaf", "huge_frame"] and s.mark != GUESSED)


def test_code_with_no_unwind_information_is_never_called_whole(recorded):
    for sample in within("leaf", samples_of(recorded, "no-tables")):
        assert sample.mark in (GUESSED, CUT) and sample.names[1:202] == [*["recurse"] * 200, "deep"]


@pytest.mark.parametrize("go", GO)
def test_go(recorded, go):
    found = samples_of(recorded, f"go-{go}")
    assert_nearly_all(within("main.leaf", found), lambda s: s.mark == WHOLE and s.names == [
        "main.leaf", "main.caller", "main.main", "runtime.main", "runtime.goexit"])
    # These run on the system stack, and their callers are on the goroutine's. The kernel follows frame pointers
    # only upwards, and Go 1.19 drops the one that leads there, so they may be cut, but not wrong.
    marking = [s for s in found if {"runtime.gcDrain", "runtime.gcDrainN"} & set(s.names) and not s.kernel]
    assert_nearly_all(marking, lambda s: (s.mark, s.names[-1]) == (CUT, "runtime.systemstack") or
                      s.mark == WHOLE and {"main.allocator", "runtime.gcBgMarkWorker"} & set(s.names), 0.9)


def test_a_sleeper_has_its_stack_and_its_system_call(recorded):
    shutil.copy(recorded / "sleeper.db", "out.db")
    (tid, syscall), = query("SELECT DISTINCT tid, syscall FROM waits WHERE syscall LIKE 'wait%'")
    longest = [sleep for sleep in sleeps(tid) if "long_job" in sleep.names]
    assert syscall == "wait4" and longest
    assert all(sleep.mark == WHOLE and "main" in sleep.names for sleep in longest)
