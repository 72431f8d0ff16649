libstallscope_a_SOURCES += \
	analyzers/blame.c analyzers/blame.h \
	analyzers/change_points.c analyzers/change_points.h \
	analyzers/conduct.c analyzers/conduct.h \
	analyzers/growth.c analyzers/growth.h \
	analyzers/knee.c analyzers/knee.h \
	analyzers/knee_fit.c analyzers/knee_fit.h \
	analyzers/levels.c analyzers/levels.h \
	analyzers/load.c analyzers/load.h \
	analyzers/measures.c analyzers/measures.h \
	analyzers/median.h \
	analyzers/memory.c analyzers/memory.h \
	analyzers/memory_findings.c \
	analyzers/phases.c analyzers/phases.h \
	analyzers/series_thresholds.h \
	profiler/events/event_name.c profiler/events/event_name.h \
	profiler/events/memory_events.c profiler/events/memory_events.h \
	profiler/events/pmu.c profiler/events/pmu.h \
	profiler/sources/canary_source.c \
	profiler/sources/connections.c profiler/sources/connections.h \
	profiler/sources/counter_source.c \
	profiler/sources/load_source.c \
	profiler/sources/others.c profiler/sources/others.h \
	profiler/sources/polling.h \
	profiler/sources/system_source.c \
	profiler/sources/usage.c profiler/sources/usage.h \
	schema/series_names.h \
	tools/render/knee_section.c \
	tools/render/memory_section.c \
	tools/render/phases_section.c \
	tools/render/series_values.c tools/render/series_values.h

if HAVE_CAIRO
libstallscope_a_SOURCES += tools/render/plot/knee_plot.c tools/render/plot/memory_plot.c
endif

check_PROGRAMS += tests/unit/test_knee_fit tests/unit/test_memory tests/unit/test_memory_events \
	tests/unit/test_usage
tests_unit_test_memory_SOURCES = tests/unit/test_memory.c $(scene_sources)
