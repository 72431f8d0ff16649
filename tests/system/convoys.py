"""Planted convoys and healthy twins, and what has to be said of each."""
import subprocess

from harness import MS, SOURCE, analyze, build_c, cached, json_lines, need, record
from results import kinds_found

SPINNING = ["tas", "ttas", "nopause", "cas", "backoff", "delay", "ticket", "mcs", "spin", "try"]
YIELDING = ["yield", "hybrid"]
SLEEPING = ["mutex", "rwlock", "futex", "sleepy", "trysleepy"]
BACKING_OFF = ["sleepy", "trysleepy"]  # they sleep on no word, so only a sample of an attempt shows it
LOCKS = SPINNING + YIELDING + SLEEPING
BUSY_TWINS = ["flag", "empty-queue", "scheduler", "yielding-scheduler", "barrier", "generation"]
QUIET_TWINS = ["counter", "swapped-counter", "condition", "semaphore", "event", "compute", "scan",
               "maximum", "resting"]
BUILDS = [(compiler, f"-O{level}", *more) for compiler in ["gcc", "clang"] for level in range(4)
          for more in [[], ["-DINLINED"]]]
CACHE_LINE = 64


def build(name, compiler="gcc", *flags):
    return build_c(name, *flags, compiler=compiler)


def growing_list():
    source = SOURCE / "examples" / "growing_list.c"
    return cached(source.stem, [source], lambda path: subprocess.run(
        [need("gcc"), "-O2", "-pthread", source, "-o", path], check=True))


def run(*command, **options):
    """The report on a command, and what the command said of itself."""
    said = json_lines(record("--", *command, **options).stdout)
    return analyze(), said[0] if said else None


def is_in(stack, function):
    return any(function in name for name in stack)


def cpu_share(report, ns):
    """Of the greater account of CPU time: the kernel's lacks its last poll, and samples miss yields."""
    sampled_ns = sum(entry["self_ns"] for entry in report["hot"])
    return ns / max(sampled_ns, report["recording"]["cpu_ns"])


def check_convoy(lock, report, truth, holder="critical_section"):
    assert len(report["convoys"]) == 1, report["convoys"]
    convoy = report["convoys"][0]
    assert "convoy" in kinds_found(report)
    kinds = ["futex"] if lock in SLEEPING else ["spin"] if lock in SPINNING else ["spin", "yield"]
    assert convoy["kind"] in kinds
    if lock == "mcs":
        assert convoy["address"] is None
    elif convoy["address"] or lock not in BACKING_OFF:
        assert int(convoy["address"], 16) // CACHE_LINE == truth["lock"] // CACHE_LINE
    assert is_in(convoy["holders"][0]["stack"], holder), convoy["holders"]


def check_waste(lock, convoy, truth):
    """Against the workload's own account of its waits."""
    if lock in SLEEPING:
        # That has the time in which a waiter was runnable, too.
        least_ns = truth["wait_ns"] - truth["runqueue_ns"]
        assert 0.8 * least_ns < convoy["wasted_ns"] < 1.1 * truth["wait_ns"] + 20 * MS
    else:
        assert abs(convoy["wasted_ns"] - truth["wait_cpu_ns"]) < 0.1 * truth["cpu_ns"]


def check_healthy(report):
    assert report["convoys"] == []
    assert not {"convoy", "growth"} & set(kinds_found(report))


def check_incident(report):
    convoy, = report["convoys"]
    assert convoy["symbol"] == "event_lock"
    assert convoy["holders"][0]["stack"][:2] == ["walk_buffers", "reader"]
    assert not any(is_in(holder["stack"], "compress_logs") for holder in convoy["holders"])
    assert is_in(convoy["waiters"][0]["stack"], "write_event")
    assert "growth" in kinds_found(report), convoy["waiting"]
