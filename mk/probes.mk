libstallscope_a_SOURCES += \
	profiler/events/tracefs.c profiler/events/tracefs.h \
	profiler/runtimes/operand.h profiler/runtimes/operand_x86_64.c \
	profiler/runtimes/runtime.c profiler/runtimes/runtime.h profiler/runtimes/runtime_parse.c

RUNTIME_FILES = \
	$(srcdir)/profiler/runtimes/native.runtime \
	$(srcdir)/profiler/runtimes/go.runtime \
	$(srcdir)/profiler/runtimes/ghc.runtime \
	$(srcdir)/profiler/runtimes/jvm.runtime \
	$(srcdir)/profiler/runtimes/dotnet.runtime \
	$(srcdir)/profiler/runtimes/erlang.runtime \
	$(srcdir)/profiler/runtimes/v8.runtime \
	$(srcdir)/profiler/runtimes/cpython.runtime

nodist_libstallscope_a_SOURCES += profiler/runtimes/runtime_files.c
BUILT_SOURCES += profiler/runtimes/runtime_files.c
EXTRA_DIST += $(RUNTIME_FILES)
profiler/runtimes/runtime_files.c: $(RUNTIME_FILES) build-aux/embed
	$(EMBED) runtime_files $(RUNTIME_FILES)

check_PROGRAMS += tests/unit/test_runtime
