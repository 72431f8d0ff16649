"""What stands in for the hooks that Debian's Linux 6.1 lacks, against what the workloads measured.

It has no socket tracepoints (6.3), no cpu.stat.local (6.6), no sched_prepare_exec (6.10) and no
sched_exit_tp (6.15). Its verifier is stricter, tracefs is not mounted, and perf_event_paranoid is 3.
"""
import json
import shlex
import shutil

import pytest
from harness import MS, WORKLOADS, analyze, json_lines, need, query
from test_doctor import assert_foretold
from test_long_waits import UNDER, assert_sleeps_of_each_kind

pytestmark = pytest.mark.guest("x86_64")

CHAT = "0 60 work 0"
STALLS = {"work 900": (900, "cause.timer"), "doze 1200": (1200, "cause.timer"),
          "grind 1000": (1000, "cause.code"), "grind-thrice 500": (1500, "cause.code")}
ORDERS = [*(order for line in STALLS for order in (CHAT, f"0 1 {line}")), CHAT,
          "1 20 work 0", "1 1 drip 300", "1 20 work 0", "2 20 work 0"]
NOBODY = "--reuid=65534 --regid=65534 --clear-groups"
# name: the level of paranoia, and the options of setpriv
USERS = {"root": (3, ""), "ordinary": (3, NOBODY), "allowed": (2, NOBODY),
         "container": (3, "--bounding-set=-sys_admin"),
         "service": (3, f"{NOBODY} --inh-caps=+perfmon --ambient-caps=+perfmon")}


@pytest.fixture(scope="module")
def served(guest, tmp_path_factory):
    python = (guest.root / "usr/bin/python3").resolve()
    library = guest.root / "usr/lib" / python.name
    return guest.run(f"""
        export PYTHONHOME=/usr
        mkfifo /tmp/alive
        stallscope record --engine bpf --budget off -F 199 -o out.db -- \\
                {python.name} -S /line_server.py ipv4 ipv6 unix </tmp/alive |
            {python.name} -S /line_client.py {shlex.join(ORDERS)} 3>/tmp/alive >client
        """, tmp_path_factory.mktemp("served"), programs=[python, *library.glob("lib-dynload/_ssl.*")],
        files={f"usr/lib/{python.name}": library,
               **{name: WORKLOADS / name for name in ("line_server.py", "line_client.py")}})


def asked(served, listener):
    """The name of a TCP listener, and what its client measured."""
    answers = [answer for answer in json_lines((served / "client").read_text()) if answer["listener"] == listener]
    return f":{answers[0]['address'][1]}", answers


def test_requests_are_counted_over_tcp_alone(served):
    seen = {listener["name"]: listener["count"]
            for listener in analyze(file=served / "out.db")["requests"]["listeners"]}
    assert seen == {name: len(answers) for name, answers in (asked(served, 0), asked(served, 1))}


@pytest.mark.parametrize("line", STALLS)
def test_a_stall_before_or_between_sends_is_timed_whole_and_named(served, line):
    answer, = (answer for answer in asked(served, 0)[1] if answer["line"] == line)
    middle_ns = answer["start_ns"] + answer["latency_ns"] // 2
    spike, = (spike for spike in analyze(file=served / "out.db")["spikes"]
              if spike["start_ns"] < middle_ns < spike["end_ns"])
    planted_ms, cause = STALLS[line]
    assert planted_ms * MS <= spike["end_ns"] - spike["start_ns"] <= answer["latency_ns"]
    assert spike["cause"]["code"] == cause


def test_a_stream_is_no_slow_answer(served):
    name, answers = asked(served, 1)
    seen, = (one for one in analyze(file=served / "out.db")["requests"]["listeners"] if one["name"] == name)
    assert seen["max_ns"] < max(answer["latency_ns"] for answer in answers) / 2


def test_python_frames_are_in_samples_and_in_sleeps(served):
    for function, table in [("compute", "sample"), ("obey", "long_wait")]:
        assert query(UNDER + f"SELECT 1 FROM {table} WHERE stack_id IN under", function, file=served / "out.db")


@pytest.fixture(scope="module")
def waited(guest, tmp_path_factory):
    return guest.run("""
        stallscope record --engine bpf --budget off -o out.db -- waits kinds 600 >kinds
        rm -f fifo
        echo +cpu >/sys/fs/cgroup/cgroup.subtree_control
        mkdir /sys/fs/cgroup/held
        echo 30000 100000 >/sys/fs/cgroup/held/cpu.max
        stallscope record --engine bpf --budget off -F 199 -e cpu-clock -o held.db -- \\
            sh -c 'echo $$ >/sys/fs/cgroup/held/cgroup.procs; exec off_cpu burn 1000' >held
        """, tmp_path_factory.mktemp("waited"), programs=[guest.build_c("waits.c"), guest.build_c("off_cpu.c")])


def test_each_sleep_has_its_place_from_a_kprobe(waited):
    shutil.copy(waited / "out.db", ".")
    # While ksoftirqd is awake, this kernel leaves loopback packets to it, and their sender is unknown.
    assert_sleeps_of_each_kind(*json_lines((waited / "kinds").read_text()), "/out", defers_packets=True)


def test_totals_go_on_through_an_exec_and_a_quota_is_blamed(waited):
    own, = json_lines((waited / "held").read_text())
    (cpu_ns, runqueue_ns), = query(
        "SELECT sum(cpu_ns), sum(runqueue_ns) FILTER (WHERE end_ns BETWEEN ? AND ?) FROM thread_time",
        own["main_ns"], own["now_ns"], file=waited / "held.db")
    assert cpu_ns == pytest.approx(own["cpu_ns"], rel=0.15)
    assert runqueue_ns == pytest.approx(own["runqueue_ns"], rel=0.15)
    assert analyze(file=waited / "held.db")["findings"][0]["code"] == "throttle"


def test_a_counter_follows_the_target_by_its_switches_alone(waited):
    own, = json_lines((waited / "held").read_text())
    (counted_ns,), = query("SELECT max(value) FROM reading JOIN series ON id = series_id WHERE name = 'event'",
                           file=waited / "held.db")
    assert counted_ns == pytest.approx(own["cpu_ns"], rel=0.15)


@pytest.fixture(scope="module")
def examined(guest, tmp_path_factory):
    return guest.run("".join(f"""
        echo {paranoia} >/proc/sys/kernel/perf_event_paranoid
        /bin/setpriv {options} stallscope doctor --format json >{user}.json
        /bin/setpriv {options} stallscope record -o {user}.db --pause ask_database -- \\
            off_cpu nap 30000 5000 5 2>{user}.err || :
        """ for user, (paranoia, options) in USERS.items()),
        tmp_path_factory.mktemp("examined"), programs=[need("setpriv"), guest.build_c("off_cpu.c")])


def checks_of(examined, user):
    return {check["name"]: check for check in json.loads((examined / f"{user}.json").read_text())["machine"]}


@pytest.mark.parametrize("user", USERS)
def test_doctor_foretells_the_recording(examined, user):
    checks, complaint = checks_of(examined, user), (examined / f"{user}.err").read_text()
    assert (checks["samples"]["outcome"] != "blocked") == (examined / f"{user}.db").exists(), complaint
    if checks["samples"]["outcome"] == "blocked":
        for words in complaint, checks["samples"]["remedy"]:
            assert "CAP_SYS_ADMIN" in words and "perf_event_paranoid" in words and "CAP_PERFMON" not in words
    else:
        assert_foretold(checks, examined / f"{user}.db")


def test_root_lacks_only_unix_sockets_and_counters(examined):
    assert {name for name, check in checks_of(examined, "root").items() if check["remedy"]} == {
        "unix-requests", "counters"}
