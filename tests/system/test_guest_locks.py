"""Planted convoys and healthy twins on arm64, whose atomic operations come in three forms."""
import pytest

from convoys import SLEEPING, check_healthy, check_waste, is_in
from guest import STEADY_CLOCK
from harness import analyze, json_lines

pytestmark = pytest.mark.guest("arm64")

BUILDS = {
    "outline": ["-static"],  # gcc's default
    "dynamic": [],
    "exclusive": ["-static", "-mno-outline-atomics", '-DHINT="isb"'],
    "lse": ["-static", "-march=armv8.1-a", '-DHINT="wfe"', "-DINLINED"],
    "unoptimised": ["-static", "-O0"],
}
# Time passes only as instructions run, so a busy host takes no samples away.
STEADY = {"cpus": 1, "options": STEADY_CLOCK}
# The second processor has no LSE, so the helpers go their other way.
CONVOYS = {
    None: [*((lock, build, "perf") for lock in ["cas", "ticket"] for build in ["outline", "exclusive", "lse"]),
           ("tas", "exclusive", "perf"), ("ttas", "lse", "perf"), ("nopause", "outline", "perf"),
           *((lock, "outline", engine) for lock in ["spin", "mutex"] for engine in ["perf", "bpf"]),
           ("yield", "dynamic", "perf"),
           ("ttas", "unoptimised", "perf"), ("try", "outline", "perf"), ("futex", "outline", "perf"),
           ("sleepy", "outline", "perf")],
    "cortex-a57": [(lock, "outline", "perf") for lock in ["tas", "spin"]],
}
TWINS = {
    None: [*((twin, "outline", "perf") for twin in ["swapped-counter", "maximum", "generation", "empty-queue"]),
           *((twin, "exclusive", "perf") for twin in ["swapped-counter", "counter"]),
           *((twin, "lse", "perf") for twin in ["flag", "compute"]),
           ("condition", "outline", "perf"), ("condition", "outline", "bpf")],
    "cortex-a57": [("swapped-counter", "outline", "perf")],
}
POLLING = ["flag", "generation", "empty-queue"]


def cases(table):
    return pytest.mark.parametrize("cpu, case", [pytest.param(cpu, case, id="-".join([*case, cpu or "max"]))
                                                 for cpu in table for case in table[cpu]])


@pytest.fixture(scope="module")
def recorded(guest, tmp_path_factory):
    """Gives the report on a case, and what its workload printed. Each processor is booted once."""
    folders = {}

    def boot(cpu):
        programs, script = {}, ""
        for source, table, settings in ("convoy.c", CONVOYS, "ms=600 threads=3 inside=50000 outside=5000"), ("no_convoy.c", TWINS, "150"):
            for kind, build, engine in table[cpu]:
                programs[source, build] = guest.build_c(source, *BUILDS[build])
                name = f"{kind}-{build}-{engine}"
                nap = "nap=1000" if kind in ["yield", "mutex", "futex", "sleepy"] else ""
                # On one CPU, a waiter that yields gets the lock only if its holder is preempted outside it.
                room = "outside=30000" if kind == "yield" else ""
                # The recorder shares the one CPU, and is busy at first.
                script += (f"stallscope record --engine {engine} --budget off -o {name}.db -- "
                           f"sh -c 'sleep 1; exec /{source}/{build} {kind} {settings} {nap} {room}' >{name}.out\n")
        dynamic = guest.build_c("convoy.c", *BUILDS["dynamic"])  # brings its libraries
        files = {f"{source}/{build}": path for (source, build), path in programs.items()}
        return guest.run(script, tmp_path_factory.mktemp("locks"), [dynamic], files, cpu=cpu, **STEADY)

    def result(cpu, case):
        if cpu not in folders:
            folders[cpu] = boot(cpu)
        stem = folders[cpu] / "-".join(case)
        return analyze(file=f"{stem}.db"), json_lines(stem.with_suffix(".out").read_text())

    return result


@cases(CONVOYS)
def test_a_convoy_is_found(recorded, cpu, case):
    lock = case[0]
    report, (truth,) = recorded(cpu, case)
    convoy, = report["convoys"]
    assert convoy["kind"] == ("futex" if lock in SLEEPING else "yield" if lock == "yield" else "spin")
    address = None if lock == "sleepy" else hex(truth["lock"] + (4 if lock == "ticket" else 0))
    assert convoy["address"] == address
    # Where waiters keep writing to the word, or retry a store, a short run's hits may miss each release.
    if lock in ["ticket", "mutex", "futex"]:
        assert convoy["holder_evidence"] == "breakpoint"
    assert is_in(convoy["holders"][0]["stack"], "critical_section"), convoy["holders"]
    check_waste(lock, convoy, truth)


@cases(TWINS)
def test_a_healthy_twin_has_none(recorded, cpu, case):
    report, _ = recorded(cpu, case)
    check_healthy(report)
    idle_ns = report["stalls"].get("idle", {"total_ns": 0})["total_ns"]
    if case[0] in POLLING:
        assert idle_ns > 0, "its loop was not followed"
    elif case[0] == "condition":
        assert any(is_in(entry["stack"], "wait_for_condition") for entry in report["waits"])
    else:
        assert idle_ns < 0.05 * report["recording"]["cpu_ns"]


def test_without_root_a_sleep_whose_callers_are_unknown_is_said_to_be_unexamined(guest, tmp_path):
    # glibc's mutex has its loop beside the system call. The other lock calls syscall(), which is a leaf.
    script = "echo 2 >/proc/sys/kernel/perf_event_paranoid\n" + "".join(
        f"as_nobody stallscope record --budget off -o {lock}.db -- "
        f"sh -c 'sleep 1; exec convoy {lock} ms=800 threads=3 inside=50000 nap=3000' 2>{lock}.err\n"
        for lock in ["mutex", "futex"])
    out = guest.run(script, tmp_path, [guest.build_c(name, "-static") for name in ["as_nobody.c", "convoy.c"]], **STEADY)
    assert [convoy["symbol"] for convoy in analyze(file=out / "mutex.db")["convoys"]] == ["shared_lock"]
    assert "not examined for convoys" not in (out / "mutex.err").read_text()
    assert "not examined for convoys" in (out / "futex.err").read_text()
