libstallscope_a_SOURCES += \
	profiler/stacks/arch.h profiler/stacks/arch_x86_64.c \
	profiler/stacks/binary.h \
	profiler/stacks/stacks.h
