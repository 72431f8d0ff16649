"""Probes and the readers of runtimes on arm64, against what each program says of itself."""
import re
import shutil

import pytest

from harness import CONDA, MS, WORKLOADS, analyze, json_lines, query, stallscope
from noted import codes, told
from probing import causes, own_calls, pause_evidence, pause_rows

pytestmark = pytest.mark.guest("arm64")
TURNS = 6
BUILDS = {"plain": [], "signed": ["-mbranch-protection=standard"],
          "retaa": ["-mbranch-protection=pac-ret", "-march=armv8.3-a"]}
# Loading the bpf engine takes an emulated machine many seconds.
SHAPES = [("bpf", "signed", "assembly"), ("perf", "plain", "assembly"), ("perf", "plain", "exclusive"),
          ("perf", "plain", "undecodable"), ("perf", "signed", "library_tail"), ("perf", "signed", "recursive"),
          ("perf", "retaa", "plain")]
MOVERS = {"linked": [], "static": ["-static", "-O0"], "syscall": ["-DBY_SYSCALL", "-fno-plt", "-no-pie"]}
GOS = {"debian": "go", "current": CONDA / "go/bin/go"}
X86_ONLY = "[runtime]\\nname = mine\\n[cause a]\\nat = f\\nvalue = %%eax\\ntext = {}\\n"
# The program outlives the recording, since its code objects are read some time after each sample.
GIL = """mkfifo /tmp/lines
python3.11 -uSc 'exec(open("/python_gil.py").read()); input()' </tmp/lines >gil.out &
target=$!
exec 3>/tmp/lines
until grep -q ready gil.out; do kill -0 $target; sleep 1; done
stallscope record --engine bpf --budget off -F 199 -o gil.db -p $target &
recorder=$!
until [ -e gil.db ]; do kill -0 $recorder; sleep 1; done
sleep 2
echo >&3
until grep -q asleep gil.out; do kill -0 $target; sleep 1; done
kill $recorder
wait $recorder
echo >&3
wait $target
"""


def recording(name, arguments, engine="perf", status=0):
    """At the default rate, an emulated machine does little but take samples."""
    return (f"status=0; timeout 120 stallscope record --engine {engine} --budget off -F 99 -o {name}.db "
            f"{arguments} >{name}.out 2>{name}.err || status=$?\n[ $status = {status} ] || {{ cat {name}.err; exit 1; }}\n")


@pytest.fixture(scope="module")
def native(guest, tmp_path_factory):
    files = {f"bin/shapes-{build}": guest.build_c("pause_shapes.c", *flags) for build, flags in BUILDS.items()}
    files |= {f"bin/moves-{name}": guest.build_c("text_moves.c", *flags) for name, flags in MOVERS.items()}
    files["bin/libjvm.so"] = files["bin/shapes-plain"]  # a JVM is known by that name
    script = "".join(recording(f"{engine}-{build}-{shape}", f"--pause pause_{shape} -- shapes-{build} {shape} {TURNS}",
                               engine) for engine, build, shape in SHAPES)
    script += "".join(recording(name, f"--pause collect -- moves-{name} first", status=7) for name in MOVERS)
    script += recording("jvm", "-- libjvm.so plain 20")
    script += f"printf '{X86_ONLY}' >mine.runtime\nstallscope record --runtime ./mine.runtime -- true 2>mine.err || true\n"
    return guest.run(script, tmp_path_factory.mktemp("native"), [files["bin/shapes-plain"]], files)


@pytest.fixture(scope="module")
def managed(guest, tmp_path_factory):
    library = guest.root / "usr/lib/python3.11"
    files = {f"usr/lib/python3.11/{name}": library / name for name in
             ["os.py", "encodings", "json", "re", "collections", "enum.py", "functools.py", "operator.py", "keyword.py",
              "reprlib.py", "types.py", "copyreg.py", "threading.py", "_weakrefset.py"]}
    files |= {name: WORKLOADS / name for name in ["python_collect.py", "python_gil.py"]}
    script = "export PYTHONHOME=/usr\n"
    script += recording("python", "-- python3.11 -S /python_collect.py 130000", status=7)
    script += GIL
    for (version, go), engine in zip(GOS.items(), ["perf", "bpf"]):
        if shutil.which(go):
            files |= {f"bin/{name}-{version}": guest.build_go(f"go_{name}.go", go) for name in ["collect", "locks"]}
            script += "export GODEBUG=gctrace=1\n" + recording(f"go-{version}", f"-- collect-{version} stops 2000", engine)
            script += "unset GODEBUG; echo | { " + recording(f"locks-{version}", f"-- locks-{version} account") + "}\n"
    return guest.run(script, tmp_path_factory.mktemp("managed"), [guest.root / "usr/bin/python3.11"], files)


def take(folder, name):
    """Makes that recording out.db, and returns what its workload printed."""
    shutil.copy(folder / f"{name}.db", "out.db")
    return (folder / f"{name}.out").read_text()


def assert_one_in_each(rows, calls, least_ns):
    assert len(rows) == len(calls) > 0
    for (start, end), (call_start, call_end) in zip(rows, calls):
        assert call_start <= start <= end - least_ns and end <= call_end


@pytest.mark.parametrize("engine, build, shape", SHAPES)
def test_every_call_is_found(native, engine, build, shape):
    calls = own_calls(take(native, f"{engine}-{build}-{shape}"))
    assert_one_in_each(pause_rows(), calls, 1 * MS)
    assert len(calls) == TURNS and pause_evidence() == {"exact"}
    assert not codes("probes.unended") | codes("probes.cut-off")


@pytest.mark.parametrize("name", MOVERS)
def test_a_program_that_moves_its_code_survives(native, name):
    """A uprobe would be copied with the code, and kill it."""
    calls = own_calls(take(native, name))
    assert pause_evidence() == {"exact"}
    assert_one_in_each(pause_rows()[-20:], calls[-20:], 3 * MS)


def test_a_reader_that_is_not_ported_decides_nothing(native):
    take(native, "jvm")
    assert "arm64" in told("runtime.not-ported")
    said = stallscope("analyze", "out.db", "--fail-if", "convoy>50%", status=1).stderr
    assert "cannot decide" in said and "own locks were not examined" in said


def test_another_architectures_register_is_refused(native):
    assert "mine.runtime:5: [cause a] value: '%eax' is not an operand on arm64" in (native / "mine.err").read_text()


def test_pythons_collections_agree_with_its_callbacks(managed):
    own, = json_lines(take(managed, "python"))
    rows = [row for row in pause_rows() if row[0] >= own["since_ns"]]
    assert len(rows) == own["count"] > 10 and pause_evidence() == {"exact"}
    # Its own times hold the callbacks and the probes' traps, which are slow to emulate.
    assert own["total_ns"] / 3 < sum(end - start for start, end in rows) <= own["total_ns"]
    assert {"generation 0", "generation 1"} <= causes() <= {f"generation {n}" for n in range(3)}


def test_the_gil_and_its_holders_python_frames(managed):
    own, = json_lines(take(managed, "gil"))
    convoy = analyze()["convoys"][0]
    assert convoy["symbol"] == "GIL" and "settle" in " ".join(convoy["holders"][0]["stack"]), convoy
    # The threads' own figure leaves out their waits for a CPU once woken, which are long here.
    assert 0.7 < convoy["wasted_ns"] / own["asleep_ns"] < 2


def need_go(version):
    if not shutil.which(GOS[version]):
        pytest.skip(f"{GOS[version]} is not installed")


@pytest.mark.parametrize("version", GOS)
def test_gos_pauses_agree_with_gctrace(managed, version):
    need_go(version)
    take(managed, f"go-{version}")
    log = (managed / f"go-{version}.err").read_text()
    cycles = re.findall(r"^gc \d+ .*?: ([\d.]+)\+[\d.]+\+([\d.]+) ms clock", log, re.M)
    found = query("SELECT cause, end_ns - start_ns FROM pause WHERE cause LIKE 'GC %' ORDER BY start_ns")
    assert [cause for cause, _ in found] == ["GC sweep termination", "GC mark termination"] * len(cycles)
    assert cycles and "read mem stats" in causes() and pause_evidence() == {"exact"}
    # A slow restart after mark termination counts in our pause, and not in Go's.
    assert any(ours == pytest.approx(float(theirs) * MS, rel=0.1, abs=MS / 2)
               for (_, ours), (theirs, _) in zip(found[::2], cycles)), (found, cycles)


@pytest.mark.parametrize("version", GOS)
def test_a_go_mutex_and_its_holder(managed, version):
    need_go(version)
    take(managed, f"locks-{version}")
    convoy = analyze()["convoys"][0]
    assert convoy["symbol"] == "main.ledger" and "main.settle" in convoy["holders"][0]["stack"], convoy
