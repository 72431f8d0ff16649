"""Programs that copy their code, which would carry a uprobe's breakpoint with it."""
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import WORKLOADS, analyze, build_c, need, query, record, variants, watched_ms
from noted import notes, told
from probing import (assert_agrees, assert_counted_where_covered, both_ways, causes, own_calls,
                     pause_evidence, pause_rows, release_to_end, run_workload, start_waiting, v8_collections)
from recorded_stacks import WHOLE, assert_nearly_all, samples, within
from results import curve

pytestmark = pytest.mark.root


def program(*flags):
    return build_c("text_moves.c", *flags)


def assert_named(caller="run"):
    found = samples()
    assert not [sample for sample in found if "[jit]" in sample.names[:1]]
    assert_nearly_all(within("serve", found), lambda s: s.mark == WHOLE and caller in s.names)


@pytest.mark.timed
@variants("how, when, flags", [
    ("launched", "first", []),
    ("launched", "midway", ["-DBY_DLSYM"]),
    ("attached", "first", ["-DBY_STEALTH", "-Wl,-z,noseparate-code"]),
    ("attached", "midway", []),
    ("launched", "midway", ["-O0"]),
    ("launched", "forked", []),
    ("launched", "first", ["-static"]),
    ("launched", "first", ["-DBY_MEMFD"]),
    ("launched", "first", ["-DBY_SYSCALL", "-fno-plt", "-no-pie"]),
    ("launched", "first", ["-DBY_CHECKSUM"]),
    ("attached", "first", []),
    ("attached", "first", ["-DBY_MEMFD"]),
], quick=4)
def test_it_survives_and_keeps_its_pauses_and_names(spawn, how, when, flags):
    output = run_workload(spawn, how, [program(*flags), when], "--pause", "collect",
                          "--sync", "stop_threads")
    # Breakpoints can be set ahead only where the address is fixed.
    is_whole = how == "attached" or {"-static", "-no-pie"} & set(flags)
    assert_counted_where_covered(output, 40 if is_whole else 15)
    assert query("SELECT count(*) FROM pause WHERE sync_end_ns IS NULL OR stack_id IS NULL") == [(0,)]
    assert_named()


@pytest.mark.full
@both_ways
def test_library_that_moves_itself(spawn, how):
    library = program("-DAS_LIBRARY", "-shared", "-fPIC", "-DBY_MEMFD", "-fno-semantic-interposition")
    Path("host.c").write_text("int run(int, char **); int main(int n, char **w) { return run(n, w); }")
    subprocess.run([need("gcc"), "host.c", library, "-o", "host"], check=True)
    assert_counted_where_covered(run_workload(spawn, how, ["./host", "first"], "--pause", "collect"), 15)
    assert_named()


@pytest.mark.full
def test_preloaded_library_that_moves_the_program():
    library = shutil.copy(build_c("text_preload.c", "-shared", "-fPIC", "-DBY_OVERLAY"), "./huge.so")
    # Preloaded into the recorder, it would be in a sanitizer's way.
    result = record("--pause", "collect", "--", need("env"), f"LD_PRELOAD={library}",
                    program("-DBY_NOTHING"), "never", status=7)
    assert_counted_where_covered(result.stdout, 15)
    assert_named()


@pytest.mark.full
@pytest.mark.parametrize("how, path, words", [
    ("attached", "arguments[2]", ["./huge.so"]), ("launched", '"./huge.so"', []),
    ("launched", "arguments[2]", ["./huge.so"]), ("attached", '"./huge.so"', [])])
def test_library_that_is_loaded_late_and_moves_the_program(spawn, how, path, words):
    shutil.copy(build_c("text_preload.c", "-shared", "-fPIC"), "./huge.so")
    output = run_workload(spawn, how, [program(f"-DBY_PLUGIN={path}", "-no-pie"), "midway", *words],
                          "--pause", "collect")
    assert_counted_where_covered(output, 40)


@pytest.mark.timed
def test_ordinary_program_is_probed_from_its_first_instruction():
    result = record("--pause", "many_ends", "--", program("-DBY_NOTHING"), "never", status=7)
    assert len(pause_rows()) == len(own_calls(result.stdout)) and pause_evidence() == {"exact"}


@pytest.mark.full
def test_function_with_too_many_ends_is_not_called_exact():
    record("--pause", "many_ends", "--", program(), "first", status=7)
    assert pause_evidence() == {"sampled"} and "may be moved" in told("pauses.no-probes.sampled")


@pytest.mark.timed
@variants("way, rest_ms", [("STEALTH", 500), ("DISCARD", 1500)])
def test_unforeseen_loss_of_the_probes_is_noticed(way, rest_ms):
    target = program(f"-DBY_{way}", f"-DREST_MS={watched_ms(rest_ms)}")
    assert_counted_where_covered(record("--pause", "collect", "--", target, "midway", status=7).stdout, 35)


@pytest.mark.full
def test_probes_that_the_kernel_does_not_place_give_no_coverage(spawn):
    """It places none in code that is writable."""
    target = start_waiting(spawn, program("-DBY_UNPROTECTING"), "first")
    record("--pause", "many_ends", "-p", target.pid, "--duration", f"{watched_ms(600)}ms")
    assert analyze()["pauses"] is None and notes("pauses.no-probes")
    assert release_to_end(target).endswith("done\n")


def large_node(*arguments):
    if "[never]" in Path("/sys/kernel/mm/transparent_hugepage/enabled").read_text():
        pytest.skip("transparent huge pages are off")
    command = [need("node"), "--use-largepages=on"]
    if b"lpstub" not in Path(os.path.realpath(command[0])).read_bytes():
        pytest.skip("this build of Node cannot move its code")
    return [*command, "--trace-gc", WORKLOADS / "node_collect.js", *arguments]


def assert_node_is_seen(output):
    logged = v8_collections(output)
    assert_agrees(pause_rows("thread"), len(logged), sum(logged))
    assert "scavenge" in causes()
    collecting = [sample for sample in samples() if "Scavenge" in "".join(sample.names[:1])]
    assert collecting and any("v8::internal::Heap::CollectGarbage" in s.names for s in collecting)


@variants("how", ["launched", "attached"])
@pytest.mark.timed
def test_node_with_large_pages(spawn, how):
    assert_node_is_seen(run_workload(spawn, how, large_node("main", 700), source="thread-pauses"))


@pytest.mark.full
@pytest.mark.parametrize("how", ["launched", pytest.param("attached", marks=pytest.mark.speed)])
def test_ordinary_node_keeps_the_probes_of_its_stalls(spawn, how):
    run_workload(spawn, how, [need("node"), WORKLOADS / "node_collect.js", "main", 300], source="assist")
    assert query("SELECT 1 FROM coverage WHERE source = 'assist' AND evidence = 'exact'")
    assert curve(analyze(), "main-thread")["evidence"] == "exact"


@pytest.mark.full
def test_node_asked_for_large_pages_by_its_environment():
    node, option, *rest = large_node("main", 700)
    assert_node_is_seen(record("--", node, *rest, env={**os.environ, "NODE_OPTIONS": option}, status=7).stdout)
    assert not query("SELECT 1 FROM coverage WHERE source = 'assist' AND evidence = 'exact'")


@pytest.mark.full
def test_node_with_large_pages_as_the_child_of_an_ordinary_one():
    start = ("const [file, ...words] = process.argv.slice(1);"
             "process.exit(require('child_process').spawnSync(file, words, {stdio: 'inherit'}).status)")
    assert_node_is_seen(record("--", need("node"), "-e", start, *large_node("main", 700), status=7).stdout)
