libstallscope_a_SOURCES += \
	profiler/events/janitor.c profiler/events/janitor.h \
	profiler/events/tracefs.c profiler/events/tracefs.h \
	profiler/runtimes/client.h \
	profiler/runtimes/code.h \
	profiler/runtimes/code_x86_64.c \
	profiler/runtimes/dotnet_ipc.c profiler/runtimes/dotnet_ipc.h \
	profiler/runtimes/eventpipe.c \
	profiler/runtimes/exits.c profiler/runtimes/exits.h \
	profiler/runtimes/forecast.c profiler/runtimes/forecast.h \
	profiler/runtimes/ini.c profiler/runtimes/ini.h \
	profiler/runtimes/jvm_attach.c \
	profiler/runtimes/keys.c profiler/runtimes/keys.h \
	profiler/runtimes/landings.c profiler/runtimes/landings.h \
	profiler/runtimes/litter.c profiler/runtimes/litter.h \
	profiler/runtimes/lookup.c profiler/runtimes/lookup.h \
	profiler/runtimes/misses.c profiler/runtimes/misses.h \
	profiler/runtimes/nettrace.c profiler/runtimes/nettrace.h \
	profiler/runtimes/operand.h \
	profiler/runtimes/operand_x86_64.c \
	profiler/runtimes/pairing.c profiler/runtimes/pairing.h \
	profiler/runtimes/plan.c profiler/runtimes/plan.h \
	profiler/runtimes/probes.c profiler/runtimes/probes.h \
	profiler/runtimes/ranges.c profiler/runtimes/ranges.h \
	profiler/runtimes/remote.c profiler/runtimes/remote.h \
	profiler/runtimes/runtime.c profiler/runtimes/runtime.h \
	profiler/runtimes/runtime_parse.c \
	profiler/runtimes/settings.c profiler/runtimes/settings.h \
	profiler/runtimes/source.c \
	profiler/runtimes/standins.c profiler/runtimes/standins.h \
	profiler/runtimes/subject.c profiler/runtimes/subject.h \
	profiler/runtimes/suspensions.c profiler/runtimes/suspensions.h \
	profiler/runtimes/tracker.c profiler/runtimes/tracker.h \
	profiler/runtimes/usdt.c profiler/runtimes/usdt.h \
	profiler/runtimes/user_pause.c profiler/runtimes/user_pause.h \
	profiler/runtimes/watch.c profiler/runtimes/watch.h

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

check_PROGRAMS += tests/unit/test_nettrace tests/unit/test_pairing tests/unit/test_runtime
