libstallscope_a_SOURCES += \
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
	schema/series_names.h

libstallscope_a_SOURCES += \
	analyzers/blame.c analyzers/blame.h \
	analyzers/growth.c analyzers/growth.h \
	analyzers/levels.c analyzers/levels.h \
	analyzers/measures.c analyzers/measures.h \
	analyzers/memory.c analyzers/memory.h \
	analyzers/memory_findings.c \
	analyzers/series_thresholds.h \
	tools/render/memory_section.c \
	tools/render/series_values.c tools/render/series_values.h
