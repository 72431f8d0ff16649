"""Generated code is named from its process's perf map, which is untrusted."""
import os
import subprocess
from pathlib import Path

import pytest
from harness import ORDINARY_USER, analyze, build_c, json_lines, need, record, variants
from noted import codes, notes, told
from probing import perf_map
from recorded_stacks import (GUESSED, WHOLE, all_names, assert_nearly_all, attach, finish, samples,
                             start_waiting, within)


def record_steps(*steps, flags=("-fomit-frame-pointer",), options=()):
    result = record("--no-canary", *options, "--", build_c("toy_jit.c", *flags), *steps)
    process, *runs = json_lines(result.stdout)
    perf_map(process["pid"]).unlink(missing_ok=True)
    return runs


@pytest.mark.parametrize("memory", ["anon", "memfd"])
def test_a_stack_leads_from_generated_code_into_native_code(memory):
    name = "void Cache.Get(int, string) [tier 2]"
    record_steps(memory, f"name={name}", "run=100")
    assert_nearly_all(within(name), lambda s: s.mark == WHOLE and
                      s.names[1:3] == ["run_generated", "main"])
    assert not any("map" in code for code in codes("names"))


@pytest.mark.parametrize("flag", ["-fomit-frame-pointer", "-fno-omit-frame-pointer"])
def test_the_caller_of_generated_code_with_no_frame_is_guessed(flag):
    record_steps("anon", "frameless", "name=loop", "run=100", flags=[flag])
    assert_nearly_all(within("loop"), lambda s: s.mark == GUESSED and
                      s.names[1:3] == ["run_generated", "main"])


def test_a_name_that_is_written_after_the_code_ran():
    record_steps("anon", "run=400", "name=late")
    assert within("late") and "[jit]" not in {s.names[0] for s in samples() if s.names}


@pytest.mark.speed
@variants("between", [[], ["truncate"]], ids=["appended", "rewritten"])
def test_replaced_code_has_the_name_of_its_time(between):
    runs = record_steps("anon", "name=old", "run=400", *between, "name=new", "run=400", options=["-F", 999])
    for name, run in zip(["old", "new"], runs):
        assert_nearly_all(within(name, at_least=300),
                          lambda s: run["start_ns"] < s.time_ns < run["end_ns"], 0.97)


def test_the_newest_entry_wins_at_attach(spawn):
    target = start_waiting(spawn, build_c("toy_jit.c"), "anon", "name=old", "name=new", "wait",
                           "run=100")
    finish(target, attach(spawn, target.pid))
    perf_map(target.pid).unlink()
    assert within("new") and "old" not in all_names()


def test_with_no_map_there_is_a_remedy():
    record_steps("anon", "run=100")
    assert within("[jit]") and notes("names.no-map")


def test_corrupt_lines_cost_only_themselves():
    name = os.fsdecode(b"a\x1b[2J\xffz")
    record_steps("anon", "line=nonsense", "line=ffffffffffffffff 10 wraps", f"name={name}",
                 "line=12 zz", "run=100")
    result = analyze(errors="strict")
    assert result["hot"][0]["symbol"][::len(result["hot"][0]["symbol"]) - 1] == "az"
    assert notes("names.map-corrupt")


@pytest.mark.parametrize("plant, words", [
    (lambda path, real: path.symlink_to(real), "symbolic link"),
    (lambda path, real: os.mkfifo(path), "not a regular file"),
    pytest.param(lambda path, real: os.chown(real.rename(path), 12345, 12345), "another user",
                 marks=pytest.mark.root),
], ids=["symlink", "fifo", "foreign"])
def test_a_planted_map_is_refused(spawn, plant, words):
    target = start_waiting(spawn, build_c("toy_jit.c"), "anon", "name=planted", "wait", "run=100",
                           **ORDINARY_USER)
    path = perf_map(target.pid)
    plant(path, path.rename(Path("real.map").resolve()))
    finish(target, attach(spawn, target.pid))
    path.unlink()
    assert "planted" not in all_names() and words in told("names.map-refused")
    assert_nearly_all(within("[jit]"), lambda s: "run_generated" in s.names)


@pytest.mark.root
def test_a_map_in_the_targets_own_namespaces():
    unshare = [need("unshare"), "--mount", "--pid", "--fork"]
    if subprocess.run([*unshare, "true"]).returncode:
        pytest.skip("namespaces cannot be made here")
    with open(build_c("toy_jit.c")) as program:  # the new /tmp hides its path
        record("--no-canary", "--", *unshare, "sh", "-ec", "mount -t tmpfs none /tmp; "
               "cat >/tmp/jit; chmod +x /tmp/jit; exec /tmp/jit anon name=boxed run=400",
               stdin=program)
    assert_nearly_all(within("boxed"), lambda s: "run_generated" in s.names)
