libstallscope_a_SOURCES += \
	profiler/stacks/arch.h \
	profiler/stacks/arch_x86_64.c \
	profiler/stacks/binary.c profiler/stacks/binary.h \
	profiler/stacks/cfi.c profiler/stacks/cfi.h \
	profiler/stacks/code.c profiler/stacks/code.h \
	profiler/stacks/debug_file.c profiler/stacks/debug_file.h \
	profiler/stacks/debuginfod.c profiler/stacks/debuginfod.h \
	profiler/stacks/demangle.c profiler/stacks/demangle.h \
	profiler/stacks/dynamic.c profiler/stacks/dynamic.h \
	profiler/stacks/elf_file.c profiler/stacks/elf_file.h \
	profiler/stacks/files.c profiler/stacks/files.h \
	profiler/stacks/go_binary.c profiler/stacks/go_binary.h \
	profiler/stacks/gopclntab.c profiler/stacks/gopclntab.h \
	profiler/stacks/guess.c profiler/stacks/guess.h \
	profiler/stacks/image.c profiler/stacks/image.h \
	profiler/stacks/jit.c profiler/stacks/jit.h \
	profiler/stacks/kallsyms.c profiler/stacks/kallsyms.h \
	profiler/stacks/lookups.c profiler/stacks/lookups.h \
	profiler/stacks/map_file.c profiler/stacks/map_file.h \
	profiler/stacks/names.c profiler/stacks/names.h \
	profiler/stacks/perf_map.c profiler/stacks/perf_map.h \
	profiler/stacks/proc_maps.c profiler/stacks/proc_maps.h \
	profiler/stacks/ranges.h \
	profiler/stacks/rule.h \
	profiler/stacks/source_lines.c profiler/stacks/source_lines.h \
	profiler/stacks/space.c profiler/stacks/space.h \
	profiler/stacks/stacks.c profiler/stacks/stacks.h \
	profiler/stacks/symbols.c profiler/stacks/symbols.h \
	profiler/stacks/unwind.c profiler/stacks/unwind.h \
	profiler/stacks/unwind_dwarf.c profiler/stacks/unwind_dwarf.h \
	profiler/stacks/walk.c profiler/stacks/walk.h

# Compares the cached unwind rules with libunwind, for the system tests and tools/bench.
noinst_PROGRAMS += tests/replay/replay
EXTRA_tests_replay_replay_DEPENDENCIES = libstallscope.a

check_PROGRAMS += \
	tests/unit/test_demangle tests/unit/test_gopclntab tests/unit/test_perf_map \
	tests/unit/test_space
