"""A runtime with a pid namespace and a /tmp of its own is asked and named all the same."""
import pytest
from harness import CACHE, analyze, need
from probing import pause_rows, run_workload
from results import hot_symbols
from toolchains import dotnet_command, java_command

pytestmark = [pytest.mark.root, pytest.mark.full]


def contained(command):
    script = 'exec 3<"$0"; mount -t tmpfs none /tmp; mkdir -p "$0"; ' \
             'mount --no-canonicalize --bind /proc/self/fd/3 "$0"; cd /; exec "$@"'
    return [need("unshare"), "--pid", "--kill-child", "--mount-proc", "sh", "-ec", script, CACHE, *command]


@pytest.mark.parametrize("command, method", [
    (lambda: java_command("Safepoints.java", "-Xmx128m"), "Safepoints.churn"),
    (lambda: dotnet_command("Suspensions.cs"), "Suspensions::Churn"),
], ids=["jvm", "dotnet"])
def test_attached_in_a_container(spawn, command, method):
    run_workload(spawn, "attached", contained([*command(), "churn", 700]))
    assert len(pause_rows()) >= 5
    assert any(method in symbol for symbol in hot_symbols(analyze()))
