"""Stacks are whole and right, or marked as not."""
import json
import os
import re
import subprocess
from pathlib import Path

import pytest
from harness import ORDINARY_USER, STALLSCOPE, WORKLOADS, build_c, cached, need, record, variants
from recorded_stacks import CUT, GUESSED, WHOLE, assert_nearly_all, samples, within
from toolchains import GO, build_ghc, build_go, java_command, run

NO_FP = "-fomit-frame-pointer"
FP = "-fno-omit-frame-pointer"


def record_shapes(*shapes, flags=(NO_FP,), options=(), ms=120, compiler="gcc", **popen):
    program = build_c("stack_shapes.c", *flags, compiler=compiler)
    record("--no-canary", *options, "--", program, ms, *shapes, **popen)
    return samples()


def of_thread(found, name):
    return [sample for sample in found if sample.thread == name]


def is_whole(sample, *prefix):
    return (sample.mark == WHOLE and sample.names[:len(prefix)] == list(prefix)
            and "thread_entry" in sample.names)


def assert_shapes_are_whole(found):
    """Returns the names of the threads that it looked at."""
    expected = {
        "sort": lambda s: is_whole(s, "leaf", "compare") and "sort" in s.names,
        "signal": lambda s: is_whole(s, "leaf", "handler") and "interrupted" in s.names,
        "deep": lambda s: is_whole(s, "leaf", *["recurse"] * 200, "deep", "thread_entry"),
        "realigned": lambda s: is_whole(s, "leaf", "aligned", "realigned", "thread_entry"),
    }
    for thread, condition in expected.items():
        assert_nearly_all(within("leaf", of_thread(found, thread)), condition)
    return list(expected)


def line_of(source, marker):
    lines = (WORKLOADS / source).read_text().splitlines()
    return 1 + next(i for i, line in enumerate(lines) if marker in line)


@pytest.mark.timed
@variants("compiler, flags", [
    ("gcc", [NO_FP]),
    ("gcc", [NO_FP, "-static"]),
    ("clang", [NO_FP, "-fuse-ld=lld"]),
    ("gcc", [NO_FP, "-no-pie"]),
    ("gcc", [NO_FP, "-static-pie"]),
    ("gcc", [FP]),
], ids=lambda value: "".join(value))
def test_stacks_reach_the_threads_entry(compiler, flags):
    if "-fuse-ld=lld" in flags:
        need("ld.lld")
    found = record_shapes("sort", "signal", "deep", "realigned", flags=flags, compiler=compiler)
    expected = assert_shapes_are_whole(found)
    assert_nearly_all([s for s in found if s.thread in expected and s.names], is_whole, 0.98)


def test_debug_frame_serves_all_but_expressions():
    found = record_shapes("deep", "realigned",
                          flags=[NO_FP, "-g", "-fno-asynchronous-unwind-tables"])
    assert_nearly_all(within("leaf", of_thread(found, "deep")),
                      lambda s: is_whole(s, "leaf", "recurse"))
    for sample in within("leaf", of_thread(found, "realigned")):
        assert (sample.names, sample.mark) == (["leaf", "aligned"], CUT)


def test_a_frame_larger_than_the_copy_cuts_the_stack():
    for sample in within("leaf", record_shapes("huge")):
        assert (sample.names, sample.mark) == (["leaf", "huge_frame"], CUT)


def test_a_caller_of_setjmp_is_not_taken_for_the_threads_entry():
    for sample in within("leaf", record_shapes("guarded", flags=[NO_FP, "-static"])):
        assert (sample.names, sample.mark) == (["leaf", "guarded_frame"], CUT)


@pytest.mark.timed
def test_an_untouched_page_cuts_only_the_first_stacks():
    found = within("leaf", record_shapes("untouched", ms=600))
    assert found[0].mark == CUT
    assert all(is_whole(sample, "leaf", "untouched_frame") for sample in found[-50:])


def test_through_the_vdso_as_an_ordinary_user():
    found = of_thread(record_shapes("clock", **ORDINARY_USER), "clock")
    inside = [sample for sample in found if "clock_gettime" in sample.names[1:]]
    assert len(inside) > 20
    assert_nearly_all(inside, is_whole)


@pytest.mark.root
def test_kernel_frames_are_named_and_lead_to_the_caller():
    inside = [s for s in record_shapes("kernel") if any("sys_getrandom" in n for n in s.kernel)]
    assert len(inside) > 20
    assert_nearly_all(inside, lambda s: is_whole(s, "getrandom", "system_caller"))


def test_frame_pointers_give_whole_stacks_where_they_are_kept():
    found = record_shapes("split", "huge", flags=[FP], options=["--call-graph", "fp"])
    # The leaves have no frame, so the kernel's own chain lacks their callers.
    assert_nearly_all(within("half", found), lambda s: is_whole(s, "half", "split", "thread_entry"))
    assert_nearly_all(within("leaf", found), lambda s: is_whole(s, "leaf", "huge_frame"))


def test_a_chain_that_the_kernel_cuts_short_is_marked():
    limit = int(Path("/proc/sys/kernel/perf_event_max_stack").read_text())
    for sample in within("leaf", record_shapes("deep", flags=[FP], options=["--call-graph", "fp"])):
        assert sample.names[1:100] == ["recurse"] * 99
        assert (sample.mark == WHOLE) == ("thread_entry" in sample.names) == (limit > 205)


def test_the_size_of_the_copy_can_be_set():
    for sample in within("leaf", record_shapes("deep", options=["--stack-bytes", 1024])):
        assert sample.mark == CUT and set(sample.names[1:]) == {"recurse"}
        assert 20 < len(sample.names) < 130


@pytest.mark.full
def test_thousands_of_distinct_stacks_are_all_kept():
    record("--no-canary", "--budget", "off", "-F", 10000, "--stack-bytes", 8192, "--",
           build_c("bench_compute.c"), 40960, 20000)
    found = within("leaf")
    assert_nearly_all(found, lambda s: s.mark == WHOLE and "worker" in s.names)
    assert 3800 < len({tuple(s.names) for s in found if s.mark == WHOLE}) <= 4096


def test_frame_pointers_invent_nothing_where_they_are_not():
    for sample in within("leaf", record_shapes("deep", options=["--call-graph", "fp"])):
        assert sample.mark == CUT and set(sample.names[1:]) == {"recurse"}


def test_code_with_no_unwind_information_is_never_called_whole():
    found = record_shapes("deep", flags=[FP, "-fno-asynchronous-unwind-tables"])
    assert {sample.mark for sample in within("leaf", found)} == {GUESSED}


def test_assembly_that_keeps_the_way_to_its_caller_below_the_stack_pointer():
    """OpenSSL's SHA-512 does so where the processor has AVX2."""
    record("--no-canary", "--runtime", "none", "--", need("/usr/bin/python3"), "-c",
           "import hashlib\ndata = bytes(1 << 20)\nfor _ in range(300): hashlib.sha512(data)")
    found = [sample for sample in samples() if not sample.kernel]
    hashing = [sample for sample in found if "SHA512_Update" in sample.names]
    assert len(hashing) > len(found) / 2
    assert_nearly_all(hashing, lambda s: "SHA512_Update" in s.names[:2] and "Py_BytesMain" in s.names)


@pytest.mark.root
def test_a_thread_that_starts_another():
    """On x86-64, glibc's call frame information ends just before that system call."""
    record("--no-canary", "--runtime", "none", "--budget", "off", "-F", "4000", "--", need("/usr/bin/python3"),
           "-c", "import threading\nfor _ in range(3000): (t := threading.Thread()).start(); t.join()")
    found = samples()
    starting = [sample for sample in found if any("sys_clone" in name for name in sample.kernel)]
    assert len(starting) >= 20
    assert_nearly_all(starting, lambda s: s.mark == WHOLE and "Py_BytesMain" in s.names, 0.95)
    # The new thread returns from the same call, on a stack of its own.
    assert not [sample for sample in found if "ret_from_fork" in sample.kernel and len(sample.names) > 1]


def test_no_call_graph_gives_the_leaf_alone():
    found = record_shapes("deep", options=["--call-graph", "none"])
    assert {len(sample.names) for sample in within("leaf", found)} == {1}


def test_a_sleepers_frame_pointer_is_guessed():
    record_shapes("sleep", flags=[FP], **ORDINARY_USER)
    # It may also sleep for a page, as when pthread_exit loads libgcc.
    asleep = within("clock_nanosleep", of_thread(samples("asleep"), "sleep"), at_least=1)
    for sample in asleep:
        assert sample.mark == GUESSED and "recurse" not in sample.names
        assert "sleeper dozer thread_entry" in " ".join(sample.names)


def test_a_thread_asleep_in_vfork():
    record_shapes("vfork", **ORDINARY_USER)
    assert any(is_whole(sample, "vfork", "spawner") for sample in samples("asleep"))


SPLIT = {"half": 50, "three_tenths": 30, "fifth": 20}


@pytest.mark.full
def test_a_split_of_cpu_time():
    found = of_thread(record_shapes("split", ms=800, options=["-F", "4000"]), "split")
    for name, percent in SPLIT.items():
        assert 100 * len(within(name, found)) / len(found) == pytest.approx(percent, abs=3)


@pytest.mark.full
def test_the_split_agrees_with_perf():
    found = of_thread(record_shapes("split", ms=1500, options=["-F", "4000"]), "split")
    perf = [need("perf"), "--buildid-dir", os.getcwd()]
    subprocess.run([*perf, "record", "-q", "-e", "cpu-clock", "-F", "4000",
                    build_c("stack_shapes.c", NO_FP), "1500", "split"], check=True)
    report = subprocess.check_output([*perf, "report", "--stdio", "--sort", "sym"], text=True)
    for name in SPLIT:
        theirs = float(re.search(rf"([\d.]+)%\s+\[\.\] {name}\b", report)[1])
        assert 100 * len(within(name, found)) / len(found) == pytest.approx(theirs, abs=3)


@variants("compiler, flags", [
    ("gcc", ["-g"]), ("clang", ["-g"]), ("gcc", ["-gdwarf-4", "-gz"]),
], ids=lambda value: "".join(value))
def test_inlined_calls_and_lines(compiler, flags):
    found = within("inliner", record_shapes("inline", flags=flags, compiler=compiler))
    source = str(WORKLOADS / "stack_shapes.c")
    assert_nearly_all(found, lambda s: s.places[0][0] == "compute" and [
        (name, os.path.basename(file), line) for name, file, line in s.places[1:3]
    ] == [("inlined", os.path.basename(source), line_of(source, "the call of compute")),
          ("inliner", os.path.basename(source), line_of(source, "the call of inlined"))])


@pytest.mark.timed
@variants("go, flags, graph", [
    *[(go, ["-ldflags=-s -w"], "auto") for go in GO],
    *[(go, [], "fp") for go in GO],
    *[(go, ["-ldflags=-s -w", "-buildmode=pie"], "auto") for go in GO],
    ("debian", ["-ldflags=-s -w -linkmode=external -extld=gcc", "-buildmode=pie"], "auto"),
], ids=lambda value: "".join(value))
def test_go(go, flags, graph):
    record("--no-canary", "-F", "3000", "--call-graph", graph, "--",
           build_go("go_shapes.go", go, *flags))
    found = samples()
    computing = within("main.leaf", found)
    assert_nearly_all(computing, lambda s: s.mark == WHOLE and s.names == [
        "main.leaf", "main.caller", "main.main", "runtime.main", "runtime.goexit"])
    call = line_of("go_shapes.go", "the call of inlined")
    assert_nearly_all(computing, lambda s: s.places[0][0] == "main.inlined" and
                      s.places[1][1].endswith("go_shapes.go") and s.places[1][2] == call, 0.9)
    # These run on the system stack, and their callers are on the goroutine's.
    switched = [s for s in found if "runtime.systemstack" in s.names[1:] and not s.kernel]
    assert any("main.allocator" in sample.names for sample in switched)
    assert_nearly_all(switched, lambda s: s.mark == WHOLE, 0.95)


@variants("flag, caller", [("-g", r"Main\.(\$w)?call'libc"),
                           ("-g0", r"Main\.(\$w)?call'libc|ForeignCaller\+0x\w+")])
def test_a_stack_ends_at_its_first_haskell_frame(flag, caller):
    record("--no-canary", "--runtime", "none", "--", build_ghc("ForeignCaller.hs", flag))
    inside = [sample for sample in samples() if "strfry" in sample.names]
    assert len(inside) > 20
    for sample in inside:
        assert sample.mark == CUT and sample.names[-2] == "strfry"
        assert re.fullmatch(caller, sample.names[-1])


@pytest.mark.full
@pytest.mark.parametrize("sign", "+-")
def test_java_stacks_are_whole_with_or_without_frame_pointers(sign):
    record("--no-canary", "--", *java_command("WordCount.java", f"-XX:{sign}PreserveFramePointer"))
    found = samples()
    late = [s for s in found[len(found) // 2:] if s.names and "java.util." in s.names[0]]
    assert len(late) > 20
    assert_nearly_all(late, lambda s: s.mark == WHOLE, 0.95)


def build_rust():
    source = WORKLOADS / "word_count.rs"
    return cached("word_count", [source], lambda path: subprocess.run(
        [need("rustc"), "-O", "-g", "-o", path, source], check=True))


def build_cpp():
    return build_c("word_count.cpp", "-g", compiler="g++")


@pytest.mark.full
@pytest.mark.parametrize("build, name", [(build_cpp, "words::Counter<long>::add"),
                                         (build_rust, "word_count::add")], ids=["c++", "rust"])
def test_names_are_demangled(build, name):
    record("--no-canary", "--", build(), 200)
    found = samples()
    assert sum(name in sample.names for sample in found) > 5
    assert not [place for s in found for place in s.places if place[0].startswith(("_ZN", "_RN"))]


REAL_PROGRAMS = {
    "sqlite3": lambda: [need("sqlite3"), ":memory:", "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL "
                        "SELECT i + 1 FROM n LIMIT 1e8) SELECT count(DISTINCT hex(i * i)) FROM n"],
    "python3": lambda: [need("/usr/bin/python3"), "-c", "import json, re\nwhile True: "
                        "re.findall(r'\\d+', json.dumps(sorted(map(str, range(9999)))))"],
    "xz": lambda: [need("xz"), "-T1", "-c", *[need("/usr/bin/python3")] * 9, "--force"],
    "c++": lambda: [build_cpp(), "1000000"],
    "rust": lambda: [build_rust(), "1000000"],
    "signals": lambda: [build_c("stack_shapes.c", NO_FP), "9000", "signal"],
}


@variants("program", REAL_PROGRAMS, quick=2)
@variants("count", [2000, 10000])
def test_cached_rules_agree_with_libunwind(program, count):
    replay = STALLSCOPE.parent / "tests/replay/replay"
    result = json.loads(run(need(replay), count, *REAL_PROGRAMS[program]()))
    assert result["stacks"] == count and result["disagreements"] == 0
    assert result["reference_short"] <= count * 0.01
    assert result["whole"] >= count * 0.99
    assert result["slow_frames"] <= (count if program == "signals" else result["frames"] * 0.05)
