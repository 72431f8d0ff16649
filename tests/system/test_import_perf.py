"""`import` of perf script's output that we wrote."""
import pytest

from harness import MS, S, analyze, query
from importing import imported, runs_in
from noted import figures, notes, told
from results import warnings

FRAMES = """\
\tffffffff81000010 native_safe_halt+0xe ([kernel.kallsyms])
\t            1200 std::function<void (int)>::operator()(int) const+0x1f (/srv/my api (deleted))
\t    7f0000001000 LazyCompile: render [as draw] a.js:12 (/tmp/perf-41.map)
\t    7f0000002000 [unknown] (/lib/libz.so.1)
\t    7f0000003000 start_thread@@GLIBC_2.34+0x305 (/lib/libc.so.6)
"""
NAMES = ["native_safe_halt", "std::function<void (int)>::operator()(int) const",
         "LazyCompile: render [as draw] a.js:12", "[libz.so.1]", "start_thread"]


def self_ns(document):
    return {entry["symbol"]: entry["self_ns"] for entry in document["hot"] if entry["self_ns"]}


@pytest.mark.parametrize("header, row", [
    ("pool 1 [a] 2  4130 10.000100:     250000 cpu-clock:u: ", (10000100000, None, 4130, "pool 1 [a] 2", "cpu-clock:u")),
    ("postgres: wal  4121/4130  [003] U 10.000100200: cpu/cycles,freq=9/P: ",
     (10000100200, 4121, 4130, "postgres: wal", "cpu/cycles,freq=9/P")),
    ("dd 4130 [000] 10,5: task-clock:", (10500 * MS, None, 4130, "dd", "task-clock")),
    ("worker 7  4130     250000 cycles: ", (None, None, 4130, "worker 7", "cycles")),
    ("worker 7  4130 cycles: ", (None, None, 4130, "worker 7", "cycles")),
    (":-1    -1 [001] 10.0: 1 cycles: ", (10 * S, None, None, ":-1", "cycles")),
    (" 4130 ", (None, None, 4130, None, "samples")),
    ("", (None, None, None, None, "samples")),
])
def test_field_sets(header, row):
    for frames in FRAMES, FRAMES.replace("\t", "").replace("    ", ""):
        document = imported(f"# ========\n{header}\n{frames}\n{header}\n{frames}")
        assert query("SELECT time_ns, pid, tid, thread, event FROM samples") == [row, row]
        assert [name for name, in query("SELECT function FROM leaves ORDER BY stack_id DESC")] == NAMES
        assert warnings(document) == ""


def test_samples_without_stacks_or_libraries():
    document = imported("             cc1  41 10.001:    3000000 cpu-clock:            400570 f(int, char)\n"
                        "              dd  42 10.002:    1000000 cpu-clock:      7f0000001000 add")
    assert self_ns(document) == {"f(int, char)": 3 * MS, "add": 1 * MS}


@pytest.mark.parametrize("before, after", [
    ("", " ilen: 2 insn: 48 8d"),
    ("", " ABI:2    AX:0x8a812    BX:0x7f "),
    ("", "               0"),
    ("", " \t IPC: 0.50 (100/200) "),
    ("", "\n|11       sum += 2;"),
    ("      1e05080021 |OP N/A|LVL N/A or N/A", ""),
    ("    7f0000001000 [unknown] (//anon)", ""),
])
def test_other_fields_are_no_part_of_a_frame(before, after):
    header = f"api 41 10.001: 1000000 cpu-clock: {before}"
    frame = "    55de61f2216f apply(void (*)(int))+0xf (/srv/api)"
    for sample in f"{header} {frame}{after}\n", f"{header}\n\t{frame}\n{after.lstrip(chr(10))}\n":
        document = imported(sample * 2)
        assert query("SELECT function, module FROM leaves") == [("apply(void (*)(int))", "/srv/api")]
        assert (document["recording"]["samples"], warnings(document)) == (2, "")


def test_a_dump_on_the_wall_clock():
    imported("".join(f"api 41 1706702400.{ms:03}: 1000000 cpu-clock:\n{FRAMES}\n" for ms in (1, 3)))
    assert query("SELECT time_ns, event FROM samples") == [(0, "cpu-clock"), (2 * MS, "cpu-clock")]
    assert query("SELECT wall_ns FROM recording") == [(1706702400 * S + MS,)]


def test_a_tid_that_comes_again_in_another_process_is_another_thread():
    tasks = [(41, 50, "api"), (41, -1, "api"), (60, 50, "db"), (60, -1, "db")]
    imported("".join(f"{name} {pid}/{tid} 10.00{i}: 1000000 cpu-clock:\n{FRAMES}\n"
                     for i, (pid, tid, name) in enumerate(tasks)))
    assert query("SELECT pid, coalesce(tid, -1), thread FROM samples ORDER BY time_ns") == tasks


def samples(count, event, period, symbols, tid=41, gap_ms=1):
    frames = "".join(f"\t1200 {symbol} (/srv/api)\n" for symbol in symbols.split())
    return [(time, f"api 41/{tid} {time:.6f}: {period} {event}:\n{frames}\n")
            for time in (10 + i * gap_ms / 1000 for i in range(count))]


def dump(*lists):
    return "".join(text for _, text in sorted(sum(lists, [])))


@pytest.mark.parametrize("big, little", [("cpu_core", "cpu_atom"), ("armv8_cortex_a72", "armv8_cortex_a53")])
def test_cycles_become_time_on_hybrid_cores_and_other_events_stay_out(big, little):
    document = imported(dump(samples(100, f"{big}/cycles/P", 4000000, "big", 41),
                             samples(100, f"{little}/cycles/P", 4000000, "little", 42, gap_ms=2),
                             samples(50, "instructions", 9000000, "counted", 43)))
    assert document["recording"]["samples"] == 250
    assert self_ns(document) == pytest.approx({"big": 100 * MS, "little": 200 * MS}, rel=1e-3)


def test_the_collectors_work_is_found_by_name():
    document = imported(dump(samples(200, "cycles", 3000000, "runtime.scanobject runtime.gcAssistAlloc1 main.grow runtime.goexit"),
                             samples(200, "cycles", 3000000, "main.serve runtime.goexit", 42)))
    assert document["recording"]["runtime"] == "go" and document["pauses"] is None
    assist = document["stalls"]["assist"]
    assert assist["total_ns"] == pytest.approx(200 * MS, rel=0.02)
    assert (assist["evidence"], assist["sites"][0]["symbol"]) == ("sampled", "main.grow")


def test_a_spin_convoy_is_found_by_name():
    turns = [sample for tid in (41, 42) for i in range(400) for sample in samples(
        i + 1, "cycles", 3000000, ("update serve", "pthread_spin_lock serve")[(i // 5 + tid) % 2], tid)[i:]]
    convoy, = imported(dump(turns))["convoys"]
    assert (convoy["kind"], convoy["address"]) == ("spin", None)
    assert convoy["wasted_ns"] == pytest.approx(400 * MS, rel=0.05)
    assert "by name" in analyze()["findings"][0]["summary"]


def test_pauses_are_sampled_only_where_their_frames_are_seen():
    mutator = samples(200, "cpu-clock", 1000000, "stg_upd_frame_info")
    assert imported(dump(mutator))["pauses"] is None
    collector = samples(220, "cpu-clock", 1000000, "evacuate GarbageCollect scheduleDoGC")[200:]
    found = imported(dump(mutator, collector))["pauses"]
    assert (found["evidence"], found["count"], found["total_ns"]) == ("sampled", 1, 20 * MS)


def switches(text, whole):
    """Thread 41 sleeps for 9 ms of every 10."""
    lines = ""
    for i in range(20):
        out = text.format("api 1", 41, "S", "swapper/0", 0)
        lines += f"api 1 41 [000] {10.001 + i / 100:.6f}: sched:sched_switch: {out}\n\t1200 poll (/srv/api)\n\n"
        back = text.format("swapper/0", 0, "R", "api 1", 41)
        lines += whole * f"swapper 0 [000] {10.01 + i / 100:.6f}: sched:sched_switch: {back}\n\n"
    return lines


@pytest.mark.parametrize("text", [
    "prev_comm={} prev_pid={} prev_prio=120 prev_state={} ==> next_comm={} next_pid={} next_prio=120",
    "{}:{} [120] {} ==> {}:{} [120]",
])
def test_sched_switch(text):
    wait, = imported(switches(text, True))["waits"]
    assert (wait["stack"], wait["ns"], wait["count"], wait["longest_ns"]) == (["poll"], 180 * MS, 20, 9 * MS)
    one_sided = imported(switches(text, False))
    assert not one_sided["waits"] and notes("perf-script.no-returns")


WHOLE = dump(samples(30, "cpu-clock", 1000000, "leaf main"))


@pytest.mark.parametrize("lost_bytes", [3, 12, 30, 55])
def test_a_sample_cut_short_is_left_out(lost_bytes):
    document = imported(WHOLE[:-lost_bytes])
    assert self_ns(document) == {"leaf": 29 * MS} and notes("input.cut-short")


def test_a_damaged_sample_is_shown_and_its_frames_go_to_no_other():
    document = imported(WHOLE.replace("10.005000:", "10.0#5000"))
    assert self_ns(document) == {"leaf": 29 * MS} and figures("input.unreadable-lines")[0]["lines"] == 1
    assert "line 21" in told("input.unreadable-lines")


def test_lost_records_are_counted_and_their_time_is_not_covered():
    document = imported(WHOLE + "api 41/41 10.500000: PERF_RECORD_LOST lost 470\n")
    assert document["recording"]["lost"] == 470 and "470 records" in warnings(document)
    assert query("SELECT source, start_ns, end_ns FROM loss") == [("samples", 10029 * MS, 10500 * MS)]


def test_joined_dumps_are_split():
    assert runs_in(WHOLE.replace("41/", "") * 2) == 2
    assert self_ns(analyze("--pid", "2")) == {"leaf": 30 * MS}


def test_names_that_perf_left_mangled_are_decoded():
    names = {"_RNvCs1a2B3c4D5e6_4shop4main": "shop::main", "_RNvCs1a2B3c4D5e6_4shop3pay.llvm.12": "shop::pay",
             "_ZN4shop4cart3addEv": "shop::cart::add", "_Runs": "_Runs", "parse.cold": "parse.cold"}
    dump = "".join(f"shop 41 1.00{n}000: 1000 cpu-clock:\n\t1200 {name}+0x10 (/srv/shop)\n\n"
                   for n, name in enumerate(names))
    assert {entry["symbol"] for entry in imported(dump)["hot"]} == set(names.values())
