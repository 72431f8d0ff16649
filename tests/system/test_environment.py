"""A launched command, and its children, print and collect as they do with no recorder."""
import os
import subprocess
from pathlib import Path

import pytest
from harness import ORDINARY_USER, need, query, record
from noted import subjects
from probing import perf_map
from toolchains import dotnet_command, java_command

# Runs a command with a /tmp in which no file can be made.
NO_TMP = 'unshare -m sh -c \'mount --bind -o ro /tmp /tmp && exec "$@"\' sh'


def assert_unchanged(*command, **options):
    alone = subprocess.run([str(word) for word in command], capture_output=True, text=True,
                           **options)
    recorded = record("--", *command, status=alone.returncode, **options)
    assert recorded.stdout == alone.stdout != ""
    assert alone.stderr in recorded.stderr


def test_child_of_node_in_a_folder_that_it_cannot_write():
    """Under --perf-basic-prof, V8 writes a log there, or else on stdout."""
    Path("closed").mkdir(0o555)
    assert_unchanged(need("node"), "-e", "child_process.execFileSync(process.execPath, ['-p', '6 * 7'],"
                     " {cwd: 'closed', stdio: 'inherit'})", **ORDINARY_USER)


@pytest.mark.full
def test_node_keeps_its_flags_and_its_folder():
    """The tag is a digest of V8's flags, such as the one for compacting code."""
    assert_unchanged(need("node"), "-p", "[v8.cachedDataVersionTag(), process.env.NODE_OPTIONS, "
                     "fs.readdirSync('.').filter(name => !name.includes('out.db'))]",
                     env={**os.environ, "NODE_OPTIONS": "--no-warnings"})


@pytest.mark.full
def test_erlang_keeps_the_size_of_its_heaps():
    """+JPperf adds a word to each frame, and a stack lies in its process's heap."""
    assert_unchanged(need("erl"), "-noshell", "-eval", """
        Self = self(),
        Sizes = fun(_) -> Self ! process_info(self(), [stack_size, total_heap_size]) end,
        spawn(fun() -> lists:foldr(fun(1000, _) -> Sizes(0); (_, _) -> 0 end, 0, lists:seq(1, 1000)) end),
        receive Got -> io:format("~p~n", [Got]) end, halt().""")


@pytest.mark.parametrize("command", [
    lambda: [need("/usr/bin/python3"), "-c", "pass"],
    lambda: [*java_command("Safepoints.java"), "churn", 1],
], ids=["cpython", "jvm"])
def test_nothing_is_added(command):
    assert_unchanged("sh", "-c", '"$@" 2>&1; env | sort', "sh", *command())


@pytest.mark.full
@pytest.mark.root
def test_dotnet_that_cannot_write_its_map_says_nothing():
    need("unshare")
    assert_unchanged("sh", "-c", f'{NO_TMP} "$@" 2>&1 | grep -v ^{{', "sh",
                     *dotnet_command("Suspensions.cs"), "churn", 50)
    assert "DOTNET_PerfMapEnabled" in subjects("environment.added")
    assert not any(perf_map(pid).exists() for pid, in query("SELECT pid FROM process"))


def test_runtime_file_of_ones_own_may_add_to_the_environment():
    Path("own.runtime").write_text("[runtime]\nname = own\nfiles = dash; bash\n[environment log]\n"
                                   "append = OPTIONS\ntext = --log\nlitter = {pid}.log\n")
    result = record("--runtime", "own.runtime", "--", "sh", "-c", "echo $OPTIONS; : >$$.log; sleep 0.2",
                    env={**os.environ, "OPTIONS": "--mine"})
    assert result.stdout == "--mine --log\n" and not list(Path().glob("*.log"))
