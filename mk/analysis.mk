libstallscope_a_SOURCES += \
	analyzers/analysis.c analyzers/analysis.h \
	analyzers/attribution.c analyzers/attribution.h \
	analyzers/bystanders.c analyzers/bystanders.h \
	analyzers/census.c analyzers/census.h \
	analyzers/curves.c analyzers/curves.h \
	analyzers/findings.c analyzers/findings.h \
	analyzers/knowledge.c analyzers/knowledge.h \
	analyzers/layers.c analyzers/layers.h \
	analyzers/mmu.c analyzers/mmu.h \
	analyzers/overview.c analyzers/overview.h \
	analyzers/pause_findings.c \
	analyzers/pause_work.c analyzers/pause_work.h \
	analyzers/pauses.c analyzers/pauses.h \
	analyzers/profile.c analyzers/profile.h \
	analyzers/ranges.c analyzers/ranges.h \
	analyzers/row_index.c analyzers/row_index.h \
	analyzers/schedule.c \
	analyzers/stall_findings.c \
	analyzers/stall_layer.c \
	analyzers/stalls.c analyzers/stalls.h \
	analyzers/starvation.c analyzers/starvation.h \
	analyzers/straggler.c analyzers/straggler.h \
	analyzers/tally.c analyzers/tally.h \
	analyzers/thresholds.h \
	analyzers/timeline.c analyzers/timeline.h \
	analyzers/words.c analyzers/words.h \
	analyzers/worst_window.c analyzers/worst_window.h \
	tools/analyze.c \
	tools/condition.c tools/condition.h \
	tools/input.c tools/input.h \
	tools/progress.c tools/progress.h \
	tools/render/mmu_section.c \
	tools/render/overview_sections.c \
	tools/render/pauses_section.c \
	tools/render/profile_sections.c \
	tools/render/stalls_section.c \
	tools/render/text.c tools/render/text.h \
	tools/render/values.c tools/render/values.h \
	tools/render/verdict.c tools/render/verdict.h \
	tools/sections.c tools/sections.h

check_PROGRAMS += tests/unit/test_attribution tests/unit/test_mmu tests/unit/test_timeline \
	tests/unit/test_verdict
scene_sources = tests/unit/scene.c tests/unit/scene.h
tests_unit_test_attribution_SOURCES = tests/unit/test_attribution.c $(scene_sources)
tests_unit_test_timeline_SOURCES = tests/unit/test_timeline.c $(scene_sources)
tests_unit_test_verdict_SOURCES = tests/unit/test_verdict.c $(scene_sources)
