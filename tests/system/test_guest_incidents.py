"""Planted stalls under both engines, on Debian's kernel in an emulated machine."""
import json
import shutil
import subprocess

import pytest

from guest import STEADY_CLOCK
from harness import MS, SOURCE, analyze, json_lines

pytestmark = pytest.mark.guest
ENGINES = ["bpf", "perf"]
INCIDENTS = {
    "pause": "--pause collect --sync wait_for_threads -- late_thread",
    "convoy": "-- growing_list 6",
    "loop": "-- turns timer child",
}


@pytest.fixture(scope="module")
def recorded(guest, tmp_path_factory):
    """A folder with NAME-ENGINE.db, what the workload printed in .out, and the guest's own analysis in .json."""
    programs = [guest.build_c(source, "-static") for source in
                (SOURCE / "examples/late_thread.c", SOURCE / "examples/growing_list.c", "turns.c")]
    folder = tmp_path_factory.mktemp("incidents")

    def script(*names):
        return "".join(
            f"stallscope record --engine {engine} --budget off -o {name}-{engine}.db {INCIDENTS[name]} "
            f">{name}-{engine}.out\n"
            f"stallscope analyze {name}-{engine}.db --format json --top 0 >{name}-{engine}.json\n"
            for name in names for engine in ENGINES)

    # An emulated recorder is slow enough to need CPUs of its own, which the steady clock's do not give it.
    guest.run("find / -xdev -name '*.so*' >libraries\n" + script("pause", "loop") +
              "stallscope report pause-bpf.db -o report.html\n", folder, programs, cpus=4)
    # Spinners keep every CPU busy, so without that clock a busy host would take their samples.
    return guest.run(script("convoy"), folder, programs,
                     **{"options": STEADY_CLOCK} if guest.arch == "arm64" else {"cpus": 4})


def result_of(recorded, name, engine):
    result = json.loads((recorded / f"{name}-{engine}.json").read_text())
    assert result["recording"]["engine"] == engine
    return result


def test_the_static_binary_needs_no_library(guest, recorded):
    assert (recorded / "libraries").read_text() == ""
    assert "compress_log" in (recorded / "report.html").read_text()
    header = subprocess.run(["readelf", "-h", guest.stallscope], capture_output=True, text=True, check=True)
    assert {"arm64": "AArch64", "x86_64": "X86-64"}[guest.arch] in header.stdout


@pytest.mark.parametrize("engine", ENGINES)
def test_a_planted_pause(recorded, engine):
    result = result_of(recorded, "pause", engine)
    assert (result["pauses"]["count"], result["pauses"]["evidence"]) == (20, "exact")
    first = result["findings"][0]
    assert first["code"] == "straggler.running" and "compress_log" in first["stack"], first


@pytest.mark.parametrize("engine", ENGINES)
def test_a_spin_convoy(recorded, engine):
    result = result_of(recorded, "convoy", engine)
    assert result["findings"][0]["kind"] == "convoy", result["findings"]
    convoy = result["convoys"][0]
    assert convoy["kind"] == "spin" and "walk_buffers" in convoy["holders"][0]["stack"], convoy


@pytest.mark.parametrize("engine", ENGINES)
def test_a_blocked_loop(recorded, engine):
    result = result_of(recorded, "loop", engine)
    turn, = json_lines((recorded / f"loop-{engine}.out").read_text())
    first = result["findings"][0]
    assert first["code"] == "blocked.child" and "long_job" in first["stack"], first
    spike = result["spikes"][0]
    assert (spike["start_ns"], spike["end_ns"]) == pytest.approx((turn["start_ns"], turn["end_ns"]), abs=20 * MS)


@pytest.mark.parametrize("name", INCIDENTS)
@pytest.mark.parametrize("engine", ENGINES)
def test_this_machine_analyzes_it_with_the_same_result(recorded, name, engine, monkeypatch):
    monkeypatch.setenv("TZ", "UTC0")
    file = shutil.copy(recorded / f"{name}-{engine}.db", ".")
    assert analyze(file=file) == result_of(recorded, name, engine)
