libstallscope_a_SOURCES += \
	profiler/events/tracefs.c profiler/events/tracefs.h
