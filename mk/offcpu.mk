libstallscope_a_SOURCES += \
	profiler/checks/check_list.c profiler/checks/check_list.h \
	profiler/checks/checks.h \
	profiler/checks/machine.c \
	profiler/checks/process.c \
	profiler/checks/program.c profiler/checks/program.h \
	profiler/events/stack_ends.c profiler/events/stack_ends.h \
	profiler/sources/cgroup.c profiler/sources/cgroup.h \
	profiler/sources/schedstat_source.c \
	profiler/sources/sleep_poll.c profiler/sources/sleep_poll.h \
	profiler/sources/sleep_source.c \
	profiler/sources/task_files.c profiler/sources/task_files.h \
	profiler/sources/throttle_source.c \
	profiler/sources/tid_filter.c profiler/sources/tid_filter.h \
	profiler/sources/wakeup_source.c profiler/sources/wakeup_source.h \
	tools/doctor.c

check_PROGRAMS += tests/unit/test_cgroup tests/unit/test_stack_ends \
	tests/unit/test_task_files tests/unit/test_tid_filter

EXTRA_DIST += tools/bench tools/benchmark
