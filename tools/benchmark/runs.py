"""Runs a workload alone, under stallscope or under perf, and measures what each run costs."""
import contextlib
import json
import os
import re
import signal
import sqlite3
import subprocess
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, Sequence

WORKLOADS = Path(__file__).resolve().parents[2] / "tests" / "workloads"
RATE_HZ, STACK_BYTES = 10_000, 8192

Command = Sequence[str | Path]
ALIKE: Command = ["--budget", "off", "-F", str(RATE_HZ), "--stack-bytes", str(STACK_BYTES)]


class Failure(Exception):
    """The benchmark cannot go on; the message says why."""


@dataclass
class Usage:
    """What a command and its children took."""
    cpu_s: float
    start_s: float
    end_s: float
    peak_bytes: int
    stdout: str
    stderr: str

    @property
    def wall_s(self) -> float:
        return self.end_s - self.start_s


@dataclass
class Run:
    """One run of a workload. The profiler's part is zero for a run alone."""
    target_cpu_s: float
    target_wall_s: float
    switches: int
    profiler_cpu_s: float = 0
    verdict_s: float = 0  # from the target's exit
    peak_bytes: int = 0
    file_bytes: int = 0
    samples: int = 0
    lost: int = 0
    stacks_lost_percent: float = 0  # of the samples of every event
    estimated_s: float = 0  # what stallscope says that it cost the target
    shed: list[str] = field(default_factory=list)


def rings_outside_rss(pid: int) -> int:
    """The bytes of a process's perf rings that the kernel leaves out of its resident size."""
    try:
        maps = Path(f"/proc/{pid}/smaps").read_text()
    except OSError:
        return 0
    rings = re.findall(r"\[perf_event\]\nSize: +(\d+) kB\n(?:.*\n)*?Rss: +(\d+) kB", maps)
    return 1024 * sum(int(size) - int(resident) for size, resident in rings)


def read_back(file: IO[bytes]) -> str:
    file.seek(0)
    return file.read().decode(errors="replace")


def measure(command: Command, rings: bool = False, keep_stdout: bool = True) -> Usage:
    """Runs a command to its end. With `rings`, they are sized once its workload has begun."""
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        start_s = time.monotonic()
        process = subprocess.Popen(command, stdout=out if keep_stdout else subprocess.DEVNULL,
                                   stderr=err)
        ring_bytes = 0
        if rings:
            exited = os.WEXITED | os.WNOHANG | os.WNOWAIT
            while not os.fstat(out.fileno()).st_size and not os.waitid(os.P_PID, process.pid, exited):
                time.sleep(0.05)
            ring_bytes = rings_outside_rss(process.pid)
        _, status, usage = os.wait4(process.pid, 0)
        end_s = time.monotonic()
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            raise Failure(f"{' '.join(map(str, command))} ended with status {process.returncode}:\n"
                          + read_back(err))
        return Usage(usage.ru_utime + usage.ru_stime, start_s, end_s,
                     1024 * usage.ru_maxrss + ring_bytes, read_back(out), read_back(err))


def reported(output: str) -> dict[str, Any]:
    """All that a workload printed of itself."""
    lines = [json.loads(line) for line in output.splitlines() if line.startswith("{")]
    return {key: value for line in lines for key, value in line.items()}


def target_run(output: str) -> Run:
    own = reported(output)
    return Run(own["cpu_ns"] / 1e9, (own["end_ns"] - own["start_ns"]) / 1e9, own["switches"])


def profiled_run(recording: Usage, analysis: Usage | None, file: Path) -> Run:
    run = target_run(recording.stdout)
    run.profiler_cpu_s = recording.cpu_s - run.target_cpu_s
    run.verdict_s = recording.end_s - reported(recording.stdout)["end_ns"] / 1e9
    run.peak_bytes = recording.peak_bytes
    run.file_bytes = file.stat().st_size
    if analysis:
        run.profiler_cpu_s += analysis.cpu_s
        run.verdict_s += analysis.wall_s
        run.peak_bytes = max(run.peak_bytes, analysis.peak_bytes)
    return run


def shed_sources(file: Path) -> list[str]:
    """The sources whose coverage ended while the target still ran."""
    with contextlib.closing(sqlite3.connect(file)) as db:
        return [source for source, in db.execute(
            "SELECT source FROM coverage GROUP BY source HAVING count(*) = count(end_ns) "
            "AND max(end_ns) < (SELECT max(time_ns) FROM sample)")]


def stacks_lost_percent(file: Path) -> float:
    with contextlib.closing(sqlite3.connect(file)) as db:
        kept, lost = db.execute("SELECT (SELECT count(*) FROM sample), total(count) FROM loss "
                                "WHERE source IN ('samples', 'switch-stacks')").fetchone()
    return float(100 * lost / (kept + lost))


@dataclass
class Lab:
    """The programs under test, and a folder for their files."""
    stallscope: Path
    folder: Path
    options: Command = ()  # added wherever it records

    def build(self, name: str, *flags: str) -> Path:
        program = self.folder / name
        if not program.exists():
            measure(["cc", "-O2", "-fomit-frame-pointer", "-pthread", "-D_GNU_SOURCE",
                     WORKLOADS / f"{name}.c", *flags, "-o", program])
        return program

    def compute_workload(self, seconds: float) -> Command:
        program, jobs, steps = self.build("bench_compute"), 4096, 20_000
        cpu_s = min(alone([program, str(jobs), str(steps)]).target_cpu_s for _ in range(3))
        return [program, str(round(jobs * 2 * seconds / cpu_s)), str(steps)]

    def switch_workload(self, seconds: float, switches_per_s: int) -> Command:
        program, jobs, steps = self.build("bench_switch"), 2000, 10_000

        def job_s(job_steps: int) -> float:
            command: Command = [program, str(jobs), str(job_steps)]
            return min(alone(command).target_cpu_s for _ in range(3)) / (2 * jobs)

        switch_s = job_s(0)
        step_s = (job_s(steps) - switch_s) / steps
        return [program, str(round(seconds * switches_per_s / 2)),
                str(max(0, round((1 / switches_per_s - switch_s) / step_s)))]

    def ours(self, workload: Command, options: Command = ALIKE, report: bool = False) -> Run:
        """Leaves its recording as ours.db."""
        file = self.folder / "ours.db"
        file.unlink(missing_ok=True)
        recording = measure([self.stallscope, "record", "-o", file, *options, *self.options, "--",
                             *workload], rings=True)
        analyze: Command = [self.stallscope, "analyze", file]
        run = profiled_run(recording, measure(analyze) if report else None, file)
        run.shed, run.stacks_lost_percent = shed_sources(file), stacks_lost_percent(file)
        if report:
            facts = json.loads(measure([*analyze, "--format", "json", "--only", "recording"]).stdout)
            run.samples, run.lost = facts["recording"]["samples"], facts["recording"]["lost"]
        return run

    def attached(self, workload: Command, options: Command = ()) -> Run:
        """The workload is held from when it has its threads until the recorder has attached."""
        file = self.folder / "attached.db"
        file.unlink(missing_ok=True)
        with subprocess.Popen(workload, stdout=subprocess.PIPE, text=True) as target:
            while target.poll() is None and len(os.listdir(f"/proc/{target.pid}/task")) < 3:
                time.sleep(0.001)
            target.send_signal(signal.SIGSTOP)
            command: Command = [self.stallscope, "record", "-o", file, "-p", str(target.pid), *options,
                                *self.options]
            with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as recorder:
                while recorder.poll() is None and not file.exists():
                    time.sleep(0.01)
                target.send_signal(signal.SIGCONT)
                run, errors = target_run(target.communicate()[0]), recorder.communicate()[1]
            if recorder.returncode:
                raise Failure(f"record ended with status {recorder.returncode}:\n{errors}")
        with contextlib.closing(sqlite3.connect(file)) as db:
            run.estimated_s = db.execute("SELECT cost_ns / 1e9 FROM recording").fetchone()[0]
        return run

    def perf(self, workload: Command, switches: bool = False, report: bool = False) -> Run:
        """With `switches`, it also takes switches and wake-ups with their stacks, as we do."""
        file = self.folder / "perf.data"
        perf: Command = ["perf", "--buildid-dir", self.folder / "build-ids"]
        events = ["-e", f"cpu-clock/freq={RATE_HZ}/"]
        if switches:
            events += ["-e", "context-switches/period=1/", "--switch-events",
                       "-e", "sched:sched_wakeup",
                       "--mmap-pages", "8M"]  # as much as we have, or it drops a third
            perf = ["unshare", "--mount", *perf]  # or it would leave tracefs mounted
        recording = measure([*perf, "record", "-o", file, *events, "--call-graph",
                             f"dwarf,{STACK_BYTES}", "--", *workload], rings=True)
        analysis = None
        if report:
            analysis = measure([*perf, "report", "-i", file, "--stdio"], keep_stdout=False)
        run = profiled_run(recording, analysis, file)
        count = re.search(r"\((\d+) samples\)", recording.stderr)
        run.samples = int(count[1]) if count else 0
        lost = re.search(r"samples and lost ([\d.]+)%", recording.stderr)  # said only above 5%
        run.stacks_lost_percent = float(lost[1]) if lost else 0
        file.unlink()  # or the kernel would be writing it out during the next run
        return run


def alone(workload: Command) -> Run:
    return target_run(measure(workload).stdout)
