"""The counter path on an emulated arm64 PMU, which counts cycles and instructions and no cache events.

With -icount an instruction takes one cycle and one nanosecond. QEMU adds up all CPUs' instructions, so
the guest has one.
"""
import json
import shutil

import pytest

from harness import analyze, query
from noted import codes, subjects, told

pytestmark = pytest.mark.guest("arm64")
INSTRUCTIONS = 600_000_000
ENGINES = ["perf", "bpf"]
# INST_RETIRED in user code, under more names than the PMU has counters.
CROWD = [f"r{'0' * zeros}8:u" for zeros in range(10)]

# In the made-up sysfs, the core's event for last-level misses is really INST_RETIRED. QEMU holds an
# overflow back until the next timer, so the CPU clock has to tick more often than that event overflows.
SCRIPT = f"""
record="stallscope record --no-canary --budget off"
loop="known_loop {INSTRUCTIONS // 1_000_000}"
for engine in {" ".join(ENGINES)}; do
    $record --engine $engine -F 99 -e cycles,instructions:u -o plain-$engine.db -- $loop
    $record --engine $engine -F 99 -e {",".join(CROWD)} -o crowd-$engine.db -- $loop
done
stallscope doctor --memory --format json >doctor.json

cpu=devices/system/cpu/cpu0/regs/identification
real=$(echo /sys/bus/event_source/devices/armv8*)
pmu=/tmp$real
mkdir -p /tmp/sys/$cpu $pmu/events $pmu/format
for file in /sys/$cpu/midr_el1 $real/type $real/cpus $real/format/event; do cat $file >/tmp$file; done
echo event=0x08 >$pmu/events/ll_cache_miss_rd
export STALLSCOPE_SYSFS=/tmp/sys
for engine in {" ".join(ENGINES)}; do
    $record --engine $engine -F 4999 --call-graph fp -o sampled-$engine.db -- $loop
done
stallscope doctor --memory --format json >misled.json
"""


@pytest.fixture(scope="module")
def recorded(guest, tmp_path_factory):
    return guest.run(SCRIPT, tmp_path_factory.mktemp("counters"), [guest.build_c("known_loop.c")], cpus=1,
                     cpu="cortex-a72", options=["-icount", "shift=0,sleep=off"])


def memory_of(recorded, name):
    shutil.copy(recorded / f"{name}.db", "out.db")
    memory = analyze()["memory"]
    return memory, {(one["series"], one["name"]): one["total"] for one in memory["counters"]}


@pytest.mark.parametrize("engine", ENGINES)
def test_counts_agree_with_a_loop_of_known_length(recorded, engine):
    _, totals = memory_of(recorded, f"plain-{engine}")
    assert totals["event", "instructions:u"] == pytest.approx(INSTRUCTIONS, rel=0.01)
    # These include the kernel's work.
    for counter in ("event", "cycles"), ("target.cycles", "cycles"), ("target.instructions", "instructions"):
        assert INSTRUCTIONS <= totals[counter] < 1.1 * INSTRUCTIONS


@pytest.mark.parametrize("engine", ENGINES)
def test_multiplexed_counts_are_scaled(recorded, engine):
    _, totals = memory_of(recorded, f"crowd-{engine}")
    raw = dict(query("SELECT detail, max(value) FROM reading JOIN series ON id = series_id"
                     " WHERE name = 'event' GROUP BY 1"))
    assert sum(raw.values()) < 0.7 * len(CROWD) * INSTRUCTIONS
    for name in CROWD:
        assert totals["event", name] == pytest.approx(INSTRUCTIONS, rel=0.05)


@pytest.mark.parametrize("engine", ENGINES)
def test_overflows_are_sampled_and_traced_to_functions(recorded, engine):
    memory, totals = memory_of(recorded, f"sampled-{engine}")
    assert totals["target.dram", "cpu/ll_cache_miss_rd/"] == pytest.approx(64 * INSTRUCTIONS, rel=0.1)
    moved = {one["symbol"]: one["bytes"] for one in memory["symbols"]}
    assert moved["long_loop"] == pytest.approx(0.75 * 64 * INSTRUCTIONS, rel=0.1)
    assert moved["short_loop"] == pytest.approx(0.25 * 64 * INSTRUCTIONS, rel=0.1)
    assert subjects("memory.unproven") == ["the program's"]


def test_cycles_without_traffic_have_reasons(recorded):
    memory, _ = memory_of(recorded, "plain-perf")
    assert memory["bytes_per_s"] is None
    assert codes("memory") == {"memory.no-own-traffic", "memory.no-controllers"}
    assert "does not offer cpu/ll_cache_miss_rd/" in told("memory.no-own-traffic")

    doctor = json.loads((recorded / "doctor.json").read_text())
    checks = {check["name"]: check for check in doctor["machine"]}
    assert checks["counters"]["outcome"] == "works"
    assert "does not offer cpu/ll_cache_miss_rd/" in checks["own-traffic"]["summary"]
    assert "modprobe arm_cmn" in checks["all-traffic"]["remedy"]
    assert doctor["memory"]["processor"] == "arm-41-d08" and doctor["memory"]["figures"] == []


def test_doctor_catches_an_event_that_counts_something_else(recorded):
    """It takes several instructions to load from each line."""
    figure, = json.loads((recorded / "misled.json").read_text())["memory"]["figures"]
    assert (figure["series"], figure["agreement"]) == ("target.dram", "high")
    assert 2 < figure["counted_bytes"] / figure["expected_bytes"] < 20
