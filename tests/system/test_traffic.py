"""Counters of traffic in `record` and `doctor`, with software events in place of a processor's."""
import json
import os
from pathlib import Path

import pytest
import noise
from harness import analyze, build_c, query, record, stallscope
from noted import codes, subjects, told

CLOCK, NEVER, REFUSED = "config=0", "config=8", "config=999"  # NEVER is emulation-faults
CPU = min(os.sched_getaffinity(0))
UNLISTED_INTEL, ZEN3 = "ven0000fam0006mod0001", "ven0002fam0019mod0001"


def sysfs(processor, pmus, others=()):
    """The environment for a made-up /sys. Every PMU is really the software one."""
    files = {"devices/system/cpu/modalias": f"cpu:type:x86,{processor}:feature:", **dict(others)}
    for pmu, own in pmus.items():
        files |= {f"bus/event_source/devices/{pmu}/{name}": text
                  for name, text in {"type": 1, **own}.items()}
    for name, text in files.items():
        Path("sys", name).parent.mkdir(parents=True, exist_ok=True)
        Path("sys", name).write_text(f"{text}\n")
    return {**os.environ, "STALLSCOPE_SYSFS": str(Path("sys").resolve())}


def controller(reads, writes):
    return {"cpumask": CPU, "events/cas_count_read": reads, "events/cas_count_write": writes}


def doctor(*arguments, env):
    result = json.loads(stallscope("doctor", "--format", "json", *arguments, env=env).stdout)
    return {check["name"]: check for check in result["machine"]}, result["memory"]


def test_with_no_counters_nothing_is_streamed_and_nothing_is_noted():
    env = sysfs(ZEN3, {})
    checks, memory = doctor("--memory", env=env)
    assert checks["own-traffic"]["outcome"] == checks["all-traffic"]["outcome"] == "limited"
    assert (memory["processor"], memory["model"]) == ("amd-19-01", "Zen 3")
    assert memory["kernel"] == os.uname().release
    assert (memory["buffer_bytes"], memory["figures"], memory["counters"]) == (None, [], [])
    assert "none, as no counter opens" in stallscope("doctor", "--memory", env=env).stdout
    record("--", "true", env=env)
    assert not codes("memory")


def test_record_and_doctor_give_the_same_reasons():
    env = sysfs(ZEN3, {"cpu": {}})
    checks, memory = doctor(env=env)
    record("--", "true", env=env)
    assert memory is None and "modprobe amd_uncore" in checks["all-traffic"]["remedy"]
    assert checks["all-traffic"]["remedy"] in told("memory.no-controllers")
    assert checks["own-traffic"]["remedy"] in told("memory.no-own-traffic")


@pytest.mark.root
def test_counters_that_do_not_follow_the_stream_never_agree():
    env = sysfs(UNLISTED_INTEL, {"cpu": {"events/cache-misses": NEVER},
                                 "uncore_imc_0": controller(CLOCK, NEVER)},
                {"fs/resctrl/mon_data/mon_L3_00/mbm_total_bytes": "Unavailable"})
    checks, memory = doctor("--memory", env=env)
    figures = {figure["series"]: figure for figure in memory["figures"]}
    # A clock counts as much at rest. Beside a fast enough stream it is too low even so.
    assert figures.pop("dram.read")["agreement"] in ("busy", "low", "cached")
    assert {series: figure["agreement"] for series, figure in figures.items()} == {
        "target.dram": "silent", "dram.write": "silent", "dram.group": "unread"}
    for series, figure in figures.items():
        assert figure["expected_bytes"] > 0 == figure["expected_bytes"] % memory["buffer_bytes"]
        assert checks[series]["outcome"] == "limited"
    reads, = (one for one in memory["counters"] if one["series"] == "dram.read")
    assert reads["encodings"] == [f"type=1,config=0x0,cpu={CPU}"]
    assert reads["loads_bytes"] > 64 * 0.3e9 and reads["running_share"] == pytest.approx(1, abs=0.01)
    record("--", "true", env=env)
    assert subjects("memory.unproven") == ["the machine's"]


@pytest.mark.root
def test_a_part_of_the_controllers_does_not_pass_for_all():
    env = sysfs(UNLISTED_INTEL, {"cpu": {}, "uncore_imc_0": controller(CLOCK, REFUSED)})
    checks, memory = doctor("--memory", env=env)
    assert memory["all"]["trust"] == "absent" and memory["figures"] == []
    assert [bool(one["error"]) for one in memory["counters"]] == [True, True]
    record("--", "true", env=env)
    assert "uncore_imc cannot be opened" in told("memory.no-controllers")
    assert not query("SELECT * FROM series WHERE name GLOB 'dram.*'")


@pytest.mark.timed
def test_each_kind_of_core_shares_one_enabled_time():
    """Here both events run all the time, so together they run for twice as long as is enabled."""
    kind = {"cpus": CPU, "events/cache-misses": CLOCK}
    steal = noise.Steal()
    record("--", build_c("behaviours.c"), 1, "parse:400",
           env=sysfs(UNLISTED_INTEL, {"cpu_core": kind, "cpu_atom": kind}))
    result = analyze()
    total, = (one["total"] for one in result["memory"]["counters"] if one["series"] == "target.dram")
    cpu_ns = result["recording"]["cpu_ns"]
    assert 0.8 * cpu_ns < total / 64 < 1.2 * cpu_ns + steal.ns()
    assert "several kinds" in told("memory.no-functions")


def test_resctrl_groups_are_read_and_left_as_they_are():
    counter = "fs/resctrl/{}mon_data/mon_L3_00/mbm_total_bytes"
    env = sysfs(ZEN3, {}, {counter.format(""): 7000, counter.format("batch/"): 500})
    before = sorted(Path("sys").rglob("*"))
    record("--", "sleep", "0.4", env=env)
    assert query("SELECT DISTINCT detail, value FROM reading JOIN series ON id = series_id"
                 " WHERE name = 'dram.group' ORDER BY 1") == [("/", 7000), ("/batch", 500)]
    memory = analyze()["memory"]
    assert {one["name"] for one in memory["counters"] if one["series"] == "dram.group"} == {"/", "/batch"}
    assert memory["bytes_per_s"] is None and sorted(Path("sys").rglob("*")) == before
