libstallscope_a_SOURCES += \
	profiler/sources/cgroup.c profiler/sources/cgroup.h \
	profiler/sources/task_files.c profiler/sources/task_files.h \
	profiler/sources/tid_filter.c profiler/sources/tid_filter.h

check_PROGRAMS += tests/unit/test_cgroup tests/unit/test_task_files tests/unit/test_tid_filter
