"""`record` itself: what it follows, how it ends, and how it fails."""
import os
import pty
import re
import resource
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from harness import (MS, ORDINARY_USER, SOURCE, analyze, build_c, error_line, executable,
                     json_lines, need, query, record, recorded_ns, stallscope, start_recording,
                     variants, wait_until)
from noted import subjects

USERS = [pytest.param({}, id="as-we-are"),
         pytest.param(ORDINARY_USER, id="ordinary", marks=pytest.mark.root)]


def check_family(output):
    workers = json_lines(output)
    assert len(workers) == 4
    for worker in workers:
        (sampled_ns,), = query("SELECT sum(weight) FROM samples WHERE event = 'cpu-clock' "
                               "AND function = ? AND pid = ? AND tid = ?",
                               worker["function"], worker["pid"], worker["tid"])
        # The sampling clock runs on while a hypervisor has the CPU; the thread's own may not.
        assert 0.85 * worker["cpu_ns"] < sampled_ns < 1.6 * worker["cpu_ns"], worker
    assert query("SELECT count(*) FROM thread") == [(5,)]
    assert query("SELECT complete FROM recording") == [(1,)]
    (cpu_ns,), = query("SELECT sum(cpu_ns) FROM process")
    assert 0.95 < cpu_ns / sum(worker["cpu_ns"] for worker in workers) < 1.5


@pytest.mark.timed
@variants("user", USERS)
def test_launch_follows_threads_and_children(user):
    result = record("--", build_c("family.c"), **user)
    check_family(result.stdout)
    assert result.stderr.splitlines()[-1].endswith("Next: stallscope analyze out.db")
    assert os.listdir() == ["out.db"] and os.stat("out.db").st_mode & 0o777 == 0o600


@pytest.mark.timed
@pytest.mark.parametrize("user", USERS)
def test_attach_follows_those_before_and_after(spawn, user):
    target = spawn(build_c("family.c"), "wait", stdin=subprocess.PIPE, **user)
    target.stdout.readline()
    recorder = start_recording(spawn, "-p", target.pid, **user)
    output, _ = target.communicate("\n")
    assert recorder.wait(30) == 0
    check_family(output)


def test_exec_begins_a_process():
    record("--", "sh", "-c", "exec sleep 0.05")
    assert query("SELECT name, exec_number, parent_id FROM process") == [("sh", 0, None),
                                                                         ("sleep", 1, 1)]


def test_an_exec_that_cannot_be_followed_is_a_warning():
    shutil.copy(need("sleep"), "secretive")
    os.chmod("secretive", 0o111)
    result = record("--", "sh", "-c", "sleep 0.01; ./secretive 0.01; true", **ORDINARY_USER)
    if Path("/proc/sys/fs/suid_dumpable").read_text() == "1\n":
        pytest.skip("fs.suid_dumpable lets every exec be followed")
    assert re.findall(r"(\w+) and its children were not recorded", result.stderr) == ["secretive"]
    assert subjects("process.privileged") == ["secretive"]


@pytest.mark.full
@pytest.mark.root
@pytest.mark.parametrize("was_online", [False, True], ids=["for-the-first-time", "again"])
def test_time_on_a_cpu_that_came_online_is_unknown(spawn, was_online):
    """The recorder is shown a list of CPUs of the test's own."""
    first, *others = sorted(os.sched_getaffinity(0))
    if not others:
        pytest.skip("there is only one CPU")
    target = spawn("taskset", "-c", first, "sh", "-c", "while :; do :; done")
    Path("online").write_text(f"{first},{others[0]}\n" if was_online else f"{first}\n")
    script = 'mount --bind online /sys/devices/system/cpu/online && exec "$@"'
    recorder = spawn("unshare", "--mount", "sh", "-c", script, "sh", executable(), "record", "-o",
                     "out.db", "-p", target.pid, stderr=subprocess.PIPE)
    wait_until(lambda: os.path.exists("out.db") and recorded_ns() > 0, "the recording")
    with open("online", "r+") as online:
        online.write(f"{first}\n")
    before_ns = recorded_ns()
    wait_until(lambda: recorded_ns() > before_ns + 750 * MS, "the recording to grow")
    with open("online", "r+") as online:
        online.write(f"{first},{others[0]}\n")
    moved_ns = time.monotonic_ns()
    os.sched_setaffinity(target.pid, others[:1])
    before_ns = recorded_ns()
    wait_until(lambda: recorded_ns() > before_ns + 1500 * MS, "the recording to grow")
    recorder.terminate()
    assert "A CPU came online" in recorder.communicate(timeout=30)[1]

    (start_ns, end_ns), = query("SELECT start_ns, end_ns FROM recording")
    for source in ("samples", "long-waits" if query("SELECT engine FROM recording") == [("bpf",)] else "switches"):
        (from_ns, to_ns), = query("SELECT min(start_ns), max(end_ns) FROM loss WHERE source = ?", source)
        assert start_ns < from_ns <= moved_ns and end_ns <= to_ns


@pytest.mark.full
@pytest.mark.parametrize("user", USERS)
def test_2000_threads_under_a_low_descriptor_limit(spawn, user):
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if hard < 2100 * os.cpu_count() * 3:
        pytest.skip("the hard limit on descriptors is too low for this many CPUs")
    target = spawn(build_c("crowd.c"), 2000, stdin=subprocess.PIPE, **user)
    target.stdout.readline()
    record("--engine", "perf", "-p", target.pid, "--duration", "500ms", "--budget", "off", **user,
           preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (1024, hard)))

    (threads, tids), = query("SELECT count(*), count(DISTINCT tid) FROM thread")
    assert threads == tids > 2001
    # A thread that had two events would have each of its switches twice.
    assert query("""SELECT count(*) FROM (
        SELECT state, lag(state) OVER (PARTITION BY thread_id ORDER BY time_ns, rowid) AS before
        FROM switch) WHERE state = before AND state IN (1, 2, 3)""") == [(0,)]
    assert query("SELECT count(DISTINCT thread_id) FROM switch WHERE state = 3")[0][0] > 2000


@pytest.mark.timed
def test_small_memlock_limit():
    record("--", build_c("family.c"), **ORDINARY_USER,
           preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_MEMLOCK, (0, 0)))
    assert query("SELECT samples > 20 FROM top_functions WHERE function = 'late_child'") == [(1,)]


@pytest.mark.parametrize("script, status", [("exit 0", 0), ("exit 7", 7), ("kill -USR1 $$", 138)])
def test_passes_on_the_status(script, status):
    record("--", "sh", "-c", script, status=status)
    assert query("SELECT complete FROM recording") == [(1,)]


def test_command_finds_its_surroundings_unchanged():
    script = "grep -E '^Sig(Blk|Ign)' /proc/self/status; ulimit -Sn; ulimit -Hn; ls /proc/self/fd; cat"
    options = {"input": "typed\n", "capture_output": True, "text": True}
    alone = subprocess.run(["sh", "-c", script], **options).stdout
    assert "typed" in alone and record("--", "sh", "-c", script, **options).stdout == alone


def test_duration_leaves_a_launched_command_running(spawn):
    recorder = start_recording(spawn, "--duration", "200ms", "--", "sh", "-c", "read x; exit 5",
                               stdin=subprocess.PIPE)
    wait_until(lambda: query("SELECT complete FROM recording") == [(1,)], "the file to close")
    assert recorded_ns() >= 200 * MS and recorder.poll() is None
    recorder.communicate("\n")
    assert recorder.returncode == 5


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_signal_ends_an_attach_and_spares_the_target(spawn, number):
    target = spawn("sleep", 60)
    recorder = start_recording(spawn, "-p", target.pid)
    recorder.send_signal(number)
    assert recorder.wait(30) == 0 and target.poll() is None
    assert query("SELECT complete FROM recording") == [(1,)]


def test_sigterm_reaches_a_launched_command(spawn):
    recorder = start_recording(spawn, "--", "sleep", 60)
    recorder.terminate()
    assert recorder.wait(30) == 128 + signal.SIGTERM
    assert query("SELECT complete FROM recording") == [(1,)]


COUNT_INTERRUPTS = """
import signal, sys
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
print("waiting", flush=True)
signal.sigwait([signal.SIGINT])
sys.exit(42 if signal.sigtimedwait([signal.SIGINT], 0.5) else 41)
"""


def test_terminal_gets_a_status_line_and_one_interrupt():
    program = str(executable())
    pid, terminal = pty.fork()
    if pid == 0:
        os.execve(program, [program, "record", "--runtime", "none", "--", sys.executable, "-c",
                            COUNT_INTERRUPTS], {**os.environ, "TERM": "xterm"})
    shown = b""
    while not (b"waiting" in shown and re.search(rb"recording: [\d.]+ s, \d+ samples", shown)):
        shown += os.read(terminal, 4096)
    os.write(terminal, b"\x03")
    assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == 41
    os.close(terminal)
    assert re.fullmatch(r"stallscope-\d{8}-\d{6}\.db", *os.listdir())


@pytest.mark.root
def test_under_sudo_the_file_is_the_callers():
    record("--", "true", env={**os.environ, "SUDO_UID": "1234", "SUDO_GID": "567"})
    assert (os.stat("out.db").st_uid, os.stat("out.db").st_gid) == (1234, 567)


@pytest.mark.parametrize("arguments, status, words", [
    (["-p", 2**22 + 1], 1, "there is no process"),
    (["--", "no-such-command"], 127, "check the name and PATH"),
    (["--", "./plain"], 126, "that you may execute"),
    (["--", "./orphan"], 127, "no such command or interpreter"),
    ([], 2, "--unit NAME or -- COMMAND"),
    (["-p", 1, "--", "true"], 2, "not both"),
    (["--duration", "5", "--", "true"], 2, "give a number and a unit"),
    (["-F", "0", "--", "true"], 2, "not a whole number from 1"),
    (["--budget", "lots", "--", "true"], 2, "neither 'off' nor a percentage"),
    (["--call-graph", "lbr", "--", "true"], 2, "auto, fp, dwarf, none"),
    (["--engine", "dtrace", "--", "true"], 2, "auto, bpf, perf"),
    (["--frobnicate"], 2, "--help"),
])
def test_failure_keeps_the_old_file(arguments, status, words):
    Path("out.db").write_text("precious")
    Path("plain").write_text("")
    Path("orphan").write_text("#!/no/such/shell\n")
    Path("orphan").chmod(0o755)
    assert words in error_line(record(*arguments, status=status))
    assert Path("out.db").read_text() == "precious"
    assert sorted(os.listdir()) == ["orphan", "out.db", "plain"]


@pytest.mark.parametrize("output, words", [
    ("old.db", "--force"), ("nowhere/out.db", "a folder that exists"), (".", "ordinary file")])
def test_bad_output_runs_nothing(output, words):
    Path("old.db").write_text("precious")
    assert words in error_line(stallscope("record", "-o", output, "--", "touch", "ran", status=125))
    assert os.listdir() == ["old.db"] and Path("old.db").read_text() == "precious"


@pytest.mark.root
def test_no_permission(spawn):
    target = spawn("sleep", 60)
    line = error_line(record("-p", target.pid, status=1, **ORDINARY_USER))
    assert "permission denied" in line and "sudo" in line and os.listdir() == []


@pytest.mark.timed
def test_views_work_in_the_plain_shell():
    record("--", build_c("family.c"))
    shown = subprocess.run([need("sqlite3"), "out.db", "SELECT count(*) FROM pauses",
                            "SELECT function FROM top_functions LIMIT 4"],
                           capture_output=True, text=True, check=True).stdout.split()
    assert shown[0] == "0"
    assert set(shown[1:]) == {row["symbol"] for row in analyze("--top", "4")["hot"]} == {
        "early_thread", "late_thread", "early_child", "late_child"}


def test_tables_are_strict_and_every_column_is_described():
    tables = re.findall(r"CREATE TABLE (\w+) \((.*?)\n\)(.*?);",
                        (SOURCE / "schema" / "schema.sql").read_text(), re.S)
    assert len(tables) > 20
    for name, body, options in tables:
        assert "STRICT" in options, name
        for column in re.findall(r"^ {4}[a-z].*", body, re.M):
            assert re.search(r"-- \S", column), f"{name}: {column}"
