libstallscope_a_SOURCES += \
	analyzers/convoy_episodes.c \
	analyzers/convoy_findings.c \
	analyzers/convoy_growth.c \
	analyzers/convoy_holds.c \
	analyzers/convoy_thresholds.h \
	analyzers/convoy_waits.c \
	analyzers/convoys.c analyzers/convoys.h \
	analyzers/lock_times.c analyzers/lock_times.h \
	analyzers/rise.c analyzers/rise.h \
	analyzers/wait_names.c analyzers/wait_names.h \
	analyzers/waiting.c analyzers/waiting.h \
	profiler/sources/holders.c profiler/sources/holders.h \
	profiler/sources/lock_source.c \
	profiler/sources/write_watch.c profiler/sources/write_watch.h \
	profiler/stacks/critical.c profiler/stacks/critical.h \
	profiler/stacks/flow.c profiler/stacks/flow.h \
	profiler/stacks/futex.c profiler/stacks/futex.h \
	profiler/stacks/instruction.h profiler/stacks/instruction_x86_64.c \
	profiler/stacks/listing.c profiler/stacks/listing.h \
	profiler/stacks/loop.c profiler/stacks/loop.h \
	profiler/stacks/machine.h \
	profiler/stacks/machine_compute.c \
	profiler/stacks/machine_explore.c \
	profiler/stacks/machine_memory.c \
	profiler/stacks/queue_lock.c profiler/stacks/queue_lock.h \
	profiler/stacks/red_zone.c profiler/stacks/red_zone.h \
	profiler/stacks/retry.c profiler/stacks/retry.h \
	profiler/stacks/spin.c profiler/stacks/spin.h \
	tools/render/convoys_section.c

noinst_PROGRAMS += examples/growing_list
examples_growing_list_LDADD =
examples_growing_list_LDFLAGS =

check_PROGRAMS += tests/unit/test_convoys tests/unit/test_spin
tests_unit_test_convoys_SOURCES = tests/unit/test_convoys.c $(scene_sources)
