AM_CPPFLAGS = -D_GNU_SOURCE -include config.h -I$(srcdir) $(DEPS_CFLAGS) \
	-DGLIB_VERSION_MIN_REQUIRED=GLIB_VERSION_2_72 -DGLIB_VERSION_MAX_ALLOWED=GLIB_VERSION_2_72
AM_CFLAGS = -std=gnu17 -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes \
	-Wno-missing-field-initializers $(WERROR_CFLAGS) -pthread
AM_LDFLAGS = -Wl,--whole-archive,libstallscope.a,--no-whole-archive
LDADD = $(DEPS_LIBS) $(CAIRO_LIBS)
ARFLAGS = cr

bin_PROGRAMS = stallscope
stallscope_SOURCES = tools/main.c
EXTRA_stallscope_DEPENDENCIES = libstallscope.a

# Everything but main, for the command and the tests alike.
noinst_LIBRARIES = libstallscope.a
libstallscope_a_SOURCES =
nodist_libstallscope_a_SOURCES =
BUILT_SOURCES =
CLEANFILES = $(BUILT_SOURCES)
EXTRA_DIST = README.md LICENSE build-aux/embed docs tests/system tests/workloads

# $(EMBED) NAME FILE... makes the array `const struct embedded NAME[]`: see schema/embedded.h.
EMBED = $(AM_V_GEN)$(MKDIR_P) $(@D) && $(SHELL) $(srcdir)/build-aux/embed $@

check_PROGRAMS =
TESTS = $(check_PROGRAMS)
LOG_DRIVER = env AM_TAP_AWK='$(AWK)' $(SHELL) $(srcdir)/build-aux/tap-driver.sh
AM_TESTS_ENVIRONMENT = G_TEST_SRCDIR='$(abs_srcdir)' G_TEST_BUILDDIR='$(abs_builddir)' \
	G_SLICE=always-malloc; export G_TEST_SRCDIR G_TEST_BUILDDIR G_SLICE;

$(check_PROGRAMS): libstallscope.a

install-data-local:
	$(MKDIR_P) '$(DESTDIR)$(docdir)/examples'
	$(INSTALL_DATA) $(srcdir)/docs/*.md $(srcdir)/docs/*.svg '$(DESTDIR)$(docdir)'
	$(INSTALL_DATA) $(srcdir)/docs/examples/* '$(DESTDIR)$(docdir)/examples'

uninstall-local:
	cd $(srcdir)/docs && for file in *.md *.svg examples/*; do rm -f '$(DESTDIR)$(docdir)'/"$$file"; done

dist-hook:
	chmod -R u+w $(distdir)
	find $(distdir) -name __pycache__ -prune -exec rm -r {} +

include mk/core.mk
include mk/stacks.mk
include mk/probes.mk
include mk/analysis.mk
include mk/plot.mk
include mk/offcpu.mk
include mk/convoys.mk
include mk/memory.mk
include mk/import.mk
include mk/report.mk
