"""--help, --version, the manual page and bash completion, and that they agree."""
import re
import subprocess

import pytest
from harness import SOURCE, error_line, executable, need, stallscope

COMMANDS = ["record", "watch", "analyze", "plot", "report", "compare", "import", "export", "doctor"]


def options_of(command):
    text = stallscope(command, "--help").stdout
    return set(re.findall(r"^  (?:-\w, )?(--[a-z-]+)", text, re.M))


def complete(*words):
    script = """source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        _stallscope "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; printf '%s\\n' "${COMPREPLY[@]}" """
    completion = SOURCE / "contrib" / "completion" / "stallscope"
    result = subprocess.run(["bash", "-c", script, completion, executable(), *words],
                            capture_output=True, text=True, check=True)
    assert result.stderr == ""
    return result.stdout.split()


def test_version_is_the_package_s():
    version = re.search(r"AC_INIT\(.*\[([\d.]+)\]", (SOURCE / "configure.ac").read_text())[1]
    assert stallscope("--version").stdout == f"stallscope {version}\n"


def test_unknown_command_is_wrong_usage():
    assert "--help" in error_line(stallscope("recrod", status=2))
    assert "Usage:" in stallscope(status=2).stderr


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_examples_and_a_wrong_option_is_named(command):
    assert re.search(rf"^  {command} ", stallscope("--help").stdout, re.M)
    assert f"stallscope {command}" in stallscope(command, "--help").stdout.partition("Examples:")[2]
    assert "--no-such-option" in error_line(stallscope(command, "--no-such-option", status=2))


def test_manual_page_has_every_option_and_no_other():
    page = (SOURCE / "docs" / "stallscope.1").read_text().replace("\\-", "-")
    assert set(re.findall(r"--[a-z][a-z-]*", page)) == {"--version"}.union(*map(options_of, COMMANDS))
    assert re.findall(r"^\.SS ([a-z]+)$", page, re.M) == COMMANDS


def test_manual_page_formats_without_warnings():
    result = subprocess.run([need("groff"), "-man", "-ww", "-z", SOURCE / "docs" / "stallscope.1"],
                            capture_output=True, text=True, check=True)
    assert result.stderr == ""


@pytest.mark.parametrize("words, offered", [
    (["re"], ["record", "report"]),
    (["record", "--tr"], ["--trigger", "--trigger-size"]),
    (["record", "--call-graph", "d"], ["dwarf"]),
    (["analyze", "--format", "=", "j"], ["json"]),
    (["analyze", "--only", "mmu,pa"], ["mmu,pauses"]),
    (["analyze", "some-fi"], []),
    (["record", "--", "ls", "--f"], []),
])
def test_completion(words, offered):
    assert complete(*words) == offered


@pytest.mark.parametrize("command, option, rest", [
    ("record", "--call-graph", ["-p", 2**22 + 1]),
    ("record", "--runtime", ["-p", 2**22 + 1]),
    ("export", "--as", ["missing"]),
    ("import", "--type", ["missing", "-o", "out.db"]),
])
def test_completed_values_are_accepted(command, option, rest):
    values = complete(command, option, "")
    assert len(values) > 1
    for value in values:
        stallscope(command, option, value, *rest, status=1)  # fails later than usage


@pytest.mark.parametrize("command, option", [
    ("analyze", "--only"), ("analyze", "--include"), ("analyze", "--format"), ("plot", "--kind"),
    ("plot", "--curves")])
def test_completion_and_the_manual_page_have_every_choice(command, option):
    refusal = error_line(stallscope(command, option, "?", status=2))
    choices = refusal.partition("is not one of ")[2].split(", ")
    assert sorted(complete(command, option, "")) == sorted(choices)
    page = (SOURCE / "docs" / "stallscope.1").read_text().replace("\\-", "-")
    entry = re.search(rf"^\.TP\n\.B[IR] {option} .*?(?=^\.[TS])", page, re.M | re.S)[0]
    assert set(choices) <= set(re.findall(r"[a-z-]+", entry))
