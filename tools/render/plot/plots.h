// The kinds of plot. Each is drawn from a recording's JSON alone.
#pragma once

#include "analyzers/mmu/mmu.h"
#include "tools/render/plot/chart.h"
#include "tools/render/values.h"

struct sheet {
    char *label;          // tells it from the other recordings
    json_t *document;     // `recording`, and the sections that the plot names
    struct window marked; // the part of the timeline to point out; its span may be empty
};

struct plot {
    const char *name;
    const char *sections;
    // Why the document gives nothing to draw, and the remedy; NULL if it does.
    const char *(*lack)(const json_t *document);
    // One of these two is set. Without an overlay, the recordings are drawn one below another.
    void (*overlay)(struct canvas *canvas, const struct sheet *sheets, size_t count);
    void (*draw)(struct canvas *canvas, const struct sheet *sheet);
};

extern const struct plot mmu_plot, spikes_plot, pauses_plot, timeline_plot, memory_plot, knee_plot;

// Draws the title, and under it the sheet's label and what it is a recording of.
void sheet_title(struct canvas *canvas, const struct sheet *sheet, const char *title);

// An instant as AXIS_INSTANT counts it.
double sheet_instant(const struct sheet *sheet, int64_t time_ns);

// An axis for the time between `range`'s start_ns and end_ns.
struct axis sheet_time_axis(const struct sheet *sheet, const json_t *range);
