"""--runtime, and the example of a user's own runtime file in docs/runtime-files.md."""
from pathlib import Path

import pytest
from harness import SOURCE, analyze, error_line, json_lines, query, record, variants
from noted import subjects, told
from probing import causes
from toolchains import build_go, build_ocaml

EXAMPLE = SOURCE / "docs" / "examples" / "ocaml.runtime"


def test_the_manual_shows_the_file_that_is_tested():
    assert EXAMPLE.read_text() in (SOURCE / "docs" / "runtime-files.md").read_text()


@pytest.mark.root
@variants("encoding, newline", [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_ocaml_example(encoding, newline):
    Path("ocaml.runtime").write_text(EXAMPLE.read_text(), encoding=encoding, newline=newline)
    own, = json_lines(record("--runtime", "ocaml.runtime", "--", build_ocaml("ocaml_collect.ml")).stdout)
    (minor,), = query("SELECT count(*) FROM pause WHERE cause = 'minor collection'")
    assert minor == own["minor_collections"] > 10
    assert causes() == {"minor collection", "major slice"}
    report = analyze()
    assert (report["recording"]["runtime"], report["pauses"]["evidence"]) == ("ocaml", "exact")


@pytest.mark.parametrize("text, says", [
    (None, "No such file or directory; give a file's path or one of auto, none, "),
    ("[runtime]\nname = mine\n[pause a]\nfuncion = f\n", "mine.runtime:4: [pause a] funcion: no such"),
])
def test_faulty_file_fails_before_the_command_runs(text, says):
    if text:
        Path("mine.runtime").write_text(text)
    result = record("--runtime", "mine.runtime", "--", "echo", "ran", status=None)
    assert says in error_line(result)
    assert result.stdout == "" and not Path("out.db").exists()


@pytest.mark.root
def test_misspelt_symbol_is_pointed_out():
    Path("mine.runtime").write_text(EXAMPLE.read_text().replace("at = caml_compact", "at = caml_compcat"))
    record("--runtime", "mine.runtime", "--", build_ocaml("ocaml_collect.ml"))
    assert "cause compaction" in subjects("runtime") and "caml_compact_heap" in told("runtime")


def test_file_for_another_runtime_is_reported():
    record("--runtime", EXAMPLE, "--", "true")
    assert subjects("runtime.not-mapped") == ["ocaml"]
    assert analyze()["pauses"] is None


def test_none_leaves_a_runtime_unprobed():
    record("--runtime", "none", "--", build_go("go_collect.go"), "stops", 50)
    report = analyze()
    assert (report["recording"]["runtime"], report["pauses"]) == ("native", None)
