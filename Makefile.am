AM_CPPFLAGS = -D_GNU_SOURCE -include config.h -I$(srcdir) $(DEPS_CFLAGS) \
	-DGLIB_VERSION_MIN_REQUIRED=GLIB_VERSION_2_72 -DGLIB_VERSION_MAX_ALLOWED=GLIB_VERSION_2_72
# The first two make arm64 compute as x86-64 does, so that both give one result for a recording.
AM_CFLAGS = -fsigned-char -ffp-contract=off -std=gnu17 \
	-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes \
	-Wno-missing-field-initializers $(WERROR_CFLAGS) -pthread
LDADD = libstallscope.a $(DEPS_LIBS) $(CAIRO_LIBS)
ARFLAGS = cr

bin_PROGRAMS = stallscope
stallscope_SOURCES = tools/main.c

# Everything but main, for the command and the tests alike.
noinst_LIBRARIES = libstallscope.a
include sources.am

# replay compares the cached unwind rules with libunwind, for the system tests and tools/bench.
# snapshots runs the readers of runtimes on the files of tests/snapshots.
noinst_PROGRAMS = examples/growing_list examples/late_thread tests/replay/replay tests/replay/snapshots
tests_replay_snapshots_SOURCES = tests/replay/snapshots.c tests/replay/snapshot.c tests/replay/snapshot.h
examples_growing_list_LDADD =
examples_late_thread_LDADD =

## Generated sources

BUILT_SOURCES = schema/schema_sql.c profiler/runtimes/runtime_files.c tools/export/pprof.pb-c.c \
	profiler/events/bpf_files.c
nodist_libstallscope_a_SOURCES = $(BUILT_SOURCES)
CLEANFILES = $(BUILT_SOURCES) tools/export/pprof.pb-c.h d3-licence.txt $(bpf_objects)

# $(EMBED) NAME FILE... makes the array `const struct embedded NAME[]`: see schema/embedded.h.
EMBED = $(AM_V_GEN)$(MKDIR_P) $(@D) && $(SHELL) $(srcdir)/build-aux/embed $@

schema/schema_sql.c: schema/schema.sql build-aux/embed
	$(EMBED) schema_files $(srcdir)/schema/schema.sql

runtime_files = \
	profiler/runtimes/native.runtime profiler/runtimes/go/go.runtime \
	profiler/runtimes/ghc.runtime profiler/runtimes/hotspot/jvm.runtime \
	profiler/runtimes/dotnet/dotnet.runtime profiler/runtimes/erlang/erlang.runtime \
	profiler/runtimes/v8/v8.runtime profiler/runtimes/cpython/cpython.runtime
profiler/runtimes/runtime_files.c: $(runtime_files) build-aux/embed
	$(EMBED) runtime_files $(runtime_files:%=$(srcdir)/%)

# CO-RE needs -g. They are compiled from the top of the sources, so that it records no other path.
bpf_sources = $(patsubst $(srcdir)/%,%,$(wildcard $(srcdir)/profiler/bpf/*.bpf.c))
bpf_objects = $(bpf_sources:.c=.o)
$(bpf_objects): %.o: %.c $(wildcard $(srcdir)/profiler/bpf/*.h $(srcdir)/profiler/bpf/*/*.h)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && cd $(srcdir) && $(CLANG) $(BPF_CFLAGS) -std=gnu17 -O2 -g \
		-fdebug-compilation-dir=. -Wall -Wextra -Wshadow -Wno-unused-parameter \
		-Wno-missing-field-initializers $(WERROR_CFLAGS) -I. -c $*.c -o '$(abs_builddir)/$@'
profiler/events/bpf_files.c: $(bpf_objects) build-aux/embed
	$(EMBED) bpf_files $(bpf_objects)

tools/export/pprof.pb-c.c: tools/export/pprof.proto
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(PROTOC_C) --proto_path=$(srcdir) --c_out=. tools/export/pprof.proto
tools/export/pprof.pb-c.h: tools/export/pprof.pb-c.c

report_parts = \
	tools/render/report/page.html tools/render/report/style.css tools/render/report/address.js \
	tools/render/report/calls.js tools/render/report/choice.js tools/render/report/comparison.js \
	tools/render/report/curves.js tools/render/report/details.js tools/render/report/evidence.js \
	tools/render/report/explorer.js tools/render/report/flames.js tools/render/report/knee.js \
	tools/render/report/latency.js tools/render/report/main.js tools/render/report/pane.js \
	tools/render/report/parts.js tools/render/report/path.js tools/render/report/pauses.js \
	tools/render/report/rows.js tools/render/report/spikes.js tools/render/report/timeline.js \
	tools/render/report/tracks.js tools/render/report/unpack.js tools/render/report/verdict.js \
	tools/render/report/words.js
if HAVE_D3
embedded_licences = d3-licence.txt
BUILT_SOURCES += tools/render/report_files.c
d3-licence.txt: $(D3_LICENCE)
	$(AM_V_GEN)cp $(D3_LICENCE) $@
tools/render/report_files.c: $(report_parts) $(D3_JS) d3-licence.txt build-aux/embed
	$(EMBED) report_files $(report_parts:%=$(srcdir)/%) $(D3_JS) d3-licence.txt
endif

## Unit tests

TESTS = $(check_PROGRAMS)
LOG_DRIVER = env AM_TAP_AWK='$(AWK)' $(SHELL) $(srcdir)/build-aux/tap-driver.sh
AM_TESTS_ENVIRONMENT = G_TEST_SRCDIR='$(abs_srcdir)' G_TEST_BUILDDIR='$(abs_builddir)' \
	G_SLICE=always-malloc; export G_TEST_SRCDIR G_TEST_BUILDDIR G_SLICE;

## Installation and the tarball

dist_man_MANS = docs/stallscope.1
dist_pkgdata_DATA = contrib/alerts.yml contrib/stallscope@.service
completiondir = $(datadir)/bash-completion/completions
dist_completion_DATA = contrib/completion/stallscope

install-data-local:
	$(MKDIR_P) '$(DESTDIR)$(docdir)/examples'
	$(INSTALL_DATA) $(srcdir)/docs/*.md $(srcdir)/docs/*.svg '$(DESTDIR)$(docdir)'
	$(INSTALL_DATA) $(srcdir)/docs/examples/* '$(DESTDIR)$(docdir)/examples'

uninstall-local:
	cd $(srcdir)/docs && for file in *.md *.svg examples/*; do rm -f '$(DESTDIR)$(docdir)'/"$$file"; done

.PHONY: deb
deb: all
	$(AM_V_GEN)MAKE='$(MAKE)' $(srcdir)/packaging/deb $(VERSION) $(embedded_licences)

EXTRA_DIST = \
	README.md CHANGELOG.md LICENSE build-aux/embed docs packaging schema/schema.sql $(runtime_files) \
	$(bpf_sources) \
	$(report_parts) tools/render/report/.eslintrc.json tools/export/pprof.proto tools/bench \
	tools/benchmark tools/build tools/build-guest tools/check tools/fuzz tools/packages tools/quickstart \
	tests/fixtures tests/fuzz tests/lint-report tests/recordings tests/snapshots tests/streams tests/system \
	tests/unit/helpers.h tests/unit/made_up_sysfs.h tests/workloads

dist-hook:
	chmod -R u+w $(distdir)
	find $(distdir) -name __pycache__ -prune -exec rm -r {} +
