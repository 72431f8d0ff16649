"""The catalogues of notes, and the calls that fill them in. Many notes take a rare machine to see."""
import re

from harness import SOURCE

CATALOGUES = ["profiler/notes.h", "profiler/import/notes.h", "tools/notes.h"]
TYPES = [(name, code, re.sub(r'"\s+"', "", rest)) for path in CATALOGUES for name, code, rest in re.findall(
    r'note_type (\w+) = \{\s*"([^"]+)",(.*?)\};\n', (SOURCE / path).read_text(), re.S)]
CODE = "".join(path.read_text() for folder in ("profiler", "tools") for path in (SOURCE / folder).rglob("*.c"))


def test_each_type_has_its_own_code_and_is_used():
    codes = [code for _, code, _ in TYPES]
    assert len(codes) == len(set(codes)) > 90
    assert [code for code in codes if not re.fullmatch(r"[a-z-]+(\.[a-z-]+)*", code)] == []
    assert [name for name, _, _ in TYPES if not re.search(rf"&{name}\b", CODE)] == []


def test_each_call_gives_the_figures_that_its_words_name():
    words = {name: rest for name, _, rest in TYPES}
    calls = re.findall(r"\b(?:writer_add_note|job_note)\(.*?\);\n", CODE, re.S)
    assert len(calls) > 60
    for call in calls:
        given = {"subject", *re.findall(r'NOTE_(?:NUMBER|TEXT)\(\s*"(\w+)"', call)}
        for name in re.findall(r"&(note_\w+)", call):
            assert set(re.findall(r"\{(\w+)", words[name])) <= given, call
