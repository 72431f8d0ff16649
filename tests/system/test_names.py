"""Names come from the very file that was mapped, or are missing and said to be."""
import http.server
import os
import re
import shutil
import struct
import subprocess
import threading
from pathlib import Path

import pytest
from harness import (ORDINARY_USER, S, WORKLOADS, analyze, build_c, json_lines, need, record, recorded_ns,
                     stallscope, start_recording, variants, wait_until)
from noted import notes, subjects, told
from recorded_stacks import (WHOLE, all_names, assert_nearly_all, attach, finish, samples,
                             start_waiting, within)
from toolchains import build_go, run

USERS = pytest.mark.parametrize("user", [{}, ORDINARY_USER], ids=["self", "ordinary"])


def shapes(*flags, to="program"):
    return Path(shutil.copy(build_c("stack_shapes.c", *flags), to)).resolve()


def impostor(to):
    """The same code at the same addresses, under another name."""
    return shapes("-Dleaf=impostor", to=to)


def plugin(name, *flags, to=None):
    built = build_c("plugin.c", "-shared", "-fPIC", f"-DWORKER={name}", *flags)
    return Path(shutil.copy(built, to or f"{name}.so")).resolve()


def record_deep(program, **options):
    record("--no-canary", "--", program, 100, "deep", **options)


def assert_named_and_whole(leaf="leaf", caller="thread_entry"):
    assert_nearly_all(within(leaf), lambda s: s.mark == WHOLE and caller in s.names)


@USERS
@variants("is_replaced", [False, True], ids=["deleted", "replaced"])
def test_a_program_that_is_gone_before_attach(spawn, user, is_replaced):
    target = start_waiting(spawn, shapes(), 100, "wait", "deep", **user)
    os.unlink("program")
    if is_replaced:
        impostor("program")
    finish(target, attach(spawn, target.pid, **user))
    assert_named_and_whole()
    assert "impostor" not in all_names()


@variants("user, flag", [
    ({}, "-g"), (ORDINARY_USER, "-Wl,--hash-style=gnu"), (ORDINARY_USER, "-Wl,--hash-style=sysv"),
    (ORDINARY_USER, "-fuse-ld=lld"),
], ids=["self", "gnu", "sysv", "lld"], quick=2)
def test_a_library_that_is_replaced_before_attach(spawn, user, flag):
    if "lld" in flag:
        need("ld.lld")
    library = plugin("first", "-DLINKAGE=extern", flag)
    target = start_waiting(spawn, build_c("plugin_host.c"), 100, "wait", library, **user)
    os.rename(plugin("other", "-DLINKAGE=extern", flag), library)
    finish(target, attach(spawn, target.pid, **user))
    assert_named_and_whole("first", "main")
    assert "other" not in all_names()


@variants("is_replaced", [False, True], ids=["deleted", "replaced"])
def test_a_program_that_goes_during_recording(spawn, is_replaced):
    target = start_waiting(spawn, shapes("-g"), 100, "wait", "deep")
    recorder = attach(spawn, target.pid)
    os.unlink("program")
    if is_replaced:
        impostor("program")
    finish(target, recorder)
    assert_named_and_whole()
    assert within("leaf")[0].places[0][0] == "compute" and "impostor" not in all_names()


@variants("deploy", ["mv new program", "cp new program"])
def test_each_version_of_a_program_has_its_own_names(deploy):
    shapes(), impostor("new")
    record("--no-canary", "-F", 999, "--", "sh", "-c",
           f"./program 100 deep; sleep 0.5; {deploy}; ./program 100 sort")
    assert {sample.thread for sample in within("leaf")} == {"deep"}
    assert {sample.thread for sample in within("impostor")} == {"sort"}


@pytest.mark.timed
@variants("deploy", ["mv new program", "cp new program", "cp -p new program",
                     "rm program; cp new program"])
def test_a_program_replaced_before_it_is_opened_gets_no_other_names(deploy):
    shapes(), impostor("new")
    record("--no-canary", "--", "sh", "-c",  # the parent is the recorder
           f"sleep 0.1; kill -STOP $PPID; ./program 30 deep; {deploy}; kill -CONT $PPID")
    assert "impostor" not in all_names()
    assert sum(s.names[0].startswith("program+0x") for s in samples() if s.names) > 10
    assert "program" in map(os.path.basename, subjects("names.unreadable-file"))


@pytest.mark.root
@pytest.mark.parametrize("attaches", [False, True], ids=["launch", "attach"])
def test_a_program_on_a_tmpfs_in_its_own_namespaces(spawn, attaches):
    os.mkdir("box")
    shapes(), impostor("box/program")
    command = [need("unshare"), "--mount", "--pid", "--fork", "--kill-child", "sh", "-ec",
               "mount -t tmpfs none box; cp program box; box/program 300 $0 deep"]
    if subprocess.run([*command[:5], "true"]).returncode:
        pytest.skip("namespaces cannot be made here")
    if attaches:
        target = start_waiting(spawn, *command, "wait")
        finish(target, attach(spawn, target.pid))
    else:
        record("--no-canary", "--", *command, "")
    assert_named_and_whole()
    assert "impostor" not in all_names()


def test_two_libraries_in_turn_at_one_address():
    libraries = [plugin("first"), plugin("other")] * 2
    result = record("--no-canary", "--", build_c("plugin_host.c"), 50, *libraries)
    loads = json_lines(result.stdout)
    assert len({load["address"] for load in loads}) == 1
    for name, own in ("first", loads[0::2]), ("other", loads[1::2]):
        for sample in within(name):
            assert any(load["start_ns"] < sample.time_ns < load["end_ns"] for load in own)
        assert_named_and_whole(name, "main")


def test_exec_and_short_lived_children():
    shapes(), impostor("next")
    record("--no-canary", "-F", 999, "--", "sh", "-c",
           "for i in $(seq 30); do ./program 3 deep; done; exec ./next 60 sort")
    assert_named_and_whole("leaf")
    assert_named_and_whole("impostor")
    assert {sample.thread for sample in within("impostor")} == {"sort"}


@pytest.mark.timed
def test_lost_names_leave_room_for_other_warnings():
    shapes()
    # With short copies of the stack, the stopped recorder's rings hold samples of every program.
    record("--no-canary", "--stack-bytes", 512, "--", "sh", "-c", "sleep 0.1; kill -STOP $PPID; "
           "for i in $(seq 40); do cp program $i; ./$i 3 deep; rm $i; done; kill -CONT $PPID")
    assert len(notes("names.unreadable-file")) == 24 and notes("names.more")


@pytest.mark.full
@pytest.mark.speed
def test_memory_levels_off_while_code_comes_and_goes(spawn):
    plugin("first", "-g")
    script = """while :; do i=$((i + 1)); cp first.so $i.so; cp "$0" host; ./host 20 ./$i.so
        sh -c '"$0" anon name=code$$ run=20 & wait; rm /tmp/perf-$!.map' "$1"
        rm $i.so host; done"""
    target = spawn("sh", "-c", script, build_c("plugin_host.c", "-g"), build_c("toy_jit.c"),
                   stdout=subprocess.DEVNULL)
    recorder = start_recording(spawn, "--no-canary", "--keep", "2s", "-p", target.pid)
    readings, descriptors = [], len(os.listdir(f"/proc/{recorder.pid}/fd"))
    for second in range(1, 361):
        wait_until(lambda: recorded_ns() > second * S, "the recording to advance")
        status = Path(f"/proc/{recorder.pid}/status").read_text()
        readings.append(int(re.search(r"RssAnon:\s+(\d+)", status)[1]))
        assert len(os.listdir(f"/proc/{recorder.pid}/fd")) < descriptors + 110
    # Names pile up for two minutes before the recorder first forgets them. From then on a leak lifts
    # the troughs. The peaks are its queues, which hold 48 MiB of events and 64 MiB of rows.
    trough_kib = min(readings[120:240])
    assert min(readings[240:]) < 1.1 * trough_kib, str(readings)
    assert max(readings) < trough_kib + (48 + 64) * 1024, str(readings)
    recorder.terminate()
    recorder.wait()
    assert "first" in all_names() and any(name.startswith("code") for name in all_names())


def test_analysis_needs_no_binary():
    record_deep(shapes("-g"))
    before = analyze()
    impostor("program")
    assert analyze() == before
    os.unlink("program")
    assert analyze() == before
    assert before["hot"][0]["symbol"] == "compute"


def address_of(program, name):
    return int(re.search(rf"(\w+) t {name}\n", run(need("nm"), program))[1], 16)


def test_code_with_no_symbol_is_named_by_where_its_function_starts():
    program = shapes("-rdynamic")  # so that it has neighbours with names
    leaf, entry = (f"program+{address_of(program, name):#x}" for name in ("leaf", "thread_entry"))
    run("strip", program)
    record_deep(program)
    assert_named_and_whole(leaf, entry)


def test_unnamed_code_starts_no_earlier_than_its_segment():
    library = plugin("first", "-s", "-nostartfiles", "-fno-asynchronous-unwind-tables",
                     "-fno-plt", "-Wl,-z,separate-code")
    record("--no-canary", "--", build_c("plugin_host.c"), 100, library)
    assert within(f"first.so+{section(library, '.text')[0]:#x}")


def split_debug_file(program, debug):
    Path(debug).parent.mkdir(parents=True, exist_ok=True)
    run(need("objcopy"), "--only-keep-debug", program, debug)
    run("strip", program)


def build_id(program):
    return re.search(r"Build ID: (\w+)", run(need("readelf"), "-n", program))[1]


def assert_named_with_lines():
    assert_named_and_whole()
    assert_nearly_all(within("leaf"), lambda s: any(
        name == "leaf" and file.endswith("stack_shapes.c") for name, file, _ in s.places))


@variants("flag", ["-Wl,--build-id", "-Wl,--build-id=none"])
def test_a_debug_link_is_followed_unless_it_leads_to_another_build(flag):
    program = shapes("-g", flag)
    split_debug_file(program, ".debug/symbols")
    run("objcopy", "--add-gnu-debuglink=.debug/symbols", program)
    record_deep(program)
    assert_named_with_lines()

    split_debug_file(shapes("-g", flag, "-Dleaf=impostor", to="other"), ".debug/symbols")
    record_deep(program)
    assert not {"leaf", "impostor"} & all_names()


def places_within_leaf(program):
    record_deep(program)
    return {place[0] for sample in within("leaf") for place in sample.places}


@variants("compiler, version, packer", [("gcc", 5, None), ("clang", 4, "dwp"), ("gcc", 4, None), ("gcc", 4, "dwp"),
                                        ("clang", 5, None), ("clang", 5, "llvm-dwp")])
def test_split_dwarf_gives_the_same_inlined_calls(compiler, version, packer):
    def build(program, *flags):
        run(need(compiler), "-O2", f"-gdwarf-{version}", *flags, "-D_GNU_SOURCE", "-c", WORKLOADS / "stack_shapes.c")
        run(compiler, "-pthread", "stack_shapes.o", "-o", program)
        return Path(program).resolve()

    inlined = places_within_leaf(build("whole")) - places_within_leaf(build("bare", "-g0"))
    program = build("split", "-gsplit-dwarf")
    if packer:
        run(need(packer), "-e", program, "-o", f"{program}.dwp")
        os.remove("stack_shapes.dwo")
    assert inlined and inlined <= places_within_leaf(program) and not notes("names.no-split-dwarf")
    if not packer:
        build("other", "-gsplit-dwarf", "-Dleaf=impostor")
        assert not inlined & places_within_leaf(program) and notes("names.no-split-dwarf")


@pytest.mark.root
def test_a_debug_file_by_build_id_in_the_targets_own_root():
    program = shapes("-g")
    digits = build_id(program)
    split_debug_file(program, f"upper/debug/.build-id/{digits[:2]}/{digits[2:]}.debug")
    script = "mount -t overlay none -o lowerdir=upper:/usr/lib /usr/lib"
    if subprocess.run([need("unshare"), "--mount", "sh", "-c", script]).returncode:
        pytest.skip("an overlay cannot be mounted here")
    record("--no-canary", "--", "unshare", "--mount", "sh", "-c", f"{script}; ./program 400 deep")
    assert_named_with_lines()


def test_mini_debug_info():
    program = shapes()
    split_debug_file(program, "mini")
    run(need("xz"), "mini")
    run("objcopy", "--add-section", ".gnu_debugdata=mini.xz", program)
    record_deep(program)
    assert_named_and_whole()


@variants("links_to_itself", [False, True])
def test_debuginfod(folder, links_to_itself):
    if "libdebuginfod.so.1" not in run(need("/sbin/ldconfig"), "-p"):
        pytest.skip("libdebuginfod is not installed")
    program = shapes("-g")
    split_debug_file(program, f"buildid/{build_id(program)}/debuginfo")
    if links_to_itself:  # as where the debug file has the program's name, in another folder
        run("objcopy", f"--add-gnu-debuglink={program}", program)
    with http.server.HTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        record_deep(program, env={"DEBUGINFOD_URLS": f"http://127.0.0.1:{server.server_port}",
                                  "DEBUGINFOD_CACHE_PATH": folder / "cache"})
        server.shutdown()
    assert_named_with_lines()


def overwrite(program, offset, data):
    with open(program, "r+b") as file:
        file.seek(offset)
        file.write(data)


def section(program, name):
    found = re.search(rf" {name} +\w+ +\w+ (\w+) (\w+)", run(need("readelf"), "-SW", program))
    return int(found[1], 16), int(found[2], 16)


def inflate_section(program, name, size):
    """Makes a section reach into a hole at the end of the file."""
    index = int(re.search(rf"(\d+)\] {name} ", run(need("readelf"), "-SW", program))[1])
    headers, = struct.unpack_from("<Q", program.read_bytes(), 0x28)
    os.truncate(program, section(program, name)[0] + size)
    overwrite(program, headers + 64 * index + 32, struct.pack("<Q", size))


def bytes_read_to_record(script):
    result = record("--no-canary", "--", "sh", "-c", f"{script}; cat /proc/$PPID/io")
    return int(re.search(r"rchar: (\d+)", result.stdout)[1])


@pytest.mark.full
def test_a_file_that_is_mostly_a_hole_is_not_read():
    inflate_section(shapes(), ".shstrtab", 600 << 20)
    assert bytes_read_to_record("./program 500 deep") < 100 << 20
    assert "program" in map(os.path.basename, subjects("names.unreadable-file"))


@pytest.mark.full
def test_large_dwarf_is_read_once_though_other_files_are_read_in_between():
    size = 260 << 20
    inflate_section(shapes("-g"), ".debug_aranges", size)
    shapes("-g", to="small")
    script = "for shape in deep sort split signal; do ./program 300 $shape; ./small 300 $shape; done"
    assert bytes_read_to_record(script) < 2 * size
    assert_named_with_lines()


@variants("part, keeps_names, code, cause", [
    ("section headers", False, "names.damaged-file", "section headers"),
    (".debug_info", True, "names.no-lines", "DWARF"),
    (".symtab", False, "names.damaged-file", "symbol table"),
    (".strtab", False, "names.damaged-file", "symbol table"),
    (".debug_line_str", True, "names.no-lines", "DWARF"),
], quick=2)
def test_a_corrupt_elf_file_costs_only_its_names(part, keeps_names, code, cause):
    program = shapes("-g")
    if part == "section headers":
        overwrite(program, 0x28, struct.pack("<Q", 1 << 40))
    else:
        offset, size = section(program, part)
        overwrite(program, offset, b"\xf1" * size)
    record("--no-canary", "--", program, 100, "sort")
    sorting = [sample for sample in samples() if sample.thread == "sort" and sample.names]
    assert_nearly_all(sorting, lambda s: s.mark == WHOLE and "qsort_r" in s.names, 0.9)
    assert ("leaf" in all_names()) == keeps_names
    assert "program" in map(os.path.basename, subjects(code)) and cause in told(code)


def test_a_library_with_no_section_headers_keeps_its_exported_names():
    library = plugin("first", "-DLINKAGE=extern")
    overwrite(library, 0x28, bytes(8))
    overwrite(library, 0x3c, bytes(4))
    record("--no-canary", "--", build_c("plugin_host.c"), 100, library)
    assert_named_and_whole("first", "main")


def test_corrupt_call_frame_information_costs_only_callers():
    program = shapes()
    offset, size = section(program, ".eh_frame")
    overwrite(program, offset, b"\xf1" * size)
    record_deep(program)
    assert WHOLE not in {sample.mark for sample in within("leaf")}


def test_a_corrupt_gopclntab_costs_only_its_names():
    program = shutil.copy(build_go("go_shapes.go", "debian", "-ldflags=-s -w"), "program")
    # Go checks its table as it starts, but makes no use of this count of functions.
    overwrite(program, section(program, ".gopclntab")[0] + 8, struct.pack("<Q", 1 << 40))
    record("--no-canary", "--", "./program")
    assert ".gopclntab is corrupt" in told("names.damaged-file")
    in_kernel = {name for sample in samples() for name in sample.kernel}  # page faults may cost more
    hot = [entry["symbol"] for entry in analyze()["hot"] if entry["symbol"] not in in_kernel]
    assert hot[0].startswith("program+0x")
    assert not any(name.startswith(("main.", "runtime.")) for name in hot)


def test_hostile_names_leave_the_json_valid_and_the_terminal_unharmed():
    name = b"ev\x1b[2J\x07\xc2\x9b\xff\"il"
    program = shapes(to=os.fsdecode(name))
    run(need("objcopy"), "--redefine-sym", os.fsdecode(b"leaf=" + name), program)
    shown = record("--no-canary", "--", program, 100, "deep", text=False, errors=None).stderr
    assert re.fullmatch(r'ev.+"il', analyze(errors="strict")["hot"][0]["symbol"])
    shown += stallscope("analyze", "out.db", text=False, errors=None).stdout
    assert '"il' in shown.decode()
    assert not re.search(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", shown.decode())
