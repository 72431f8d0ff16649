// A JVM's waits for its own locks are told from idleness by their Java frames. So they are covered
// for as long as those can be read.
#include "profiler/runtimes/client.h"

struct hotspot_client {
    struct writer *writer;
    void *reader;
    struct coverage coverage;
};

static void *hotspot_open(const struct client_target *target)
{
    const struct process *row = &target->process->row;
    struct hotspot_client self = {session_writer(target->session),
                                  target->reader,
                                  {0, row->id, SOURCE_RUNTIME_LOCKS, EVIDENCE_SAMPLED}};
    writer_cover(self.writer, &self.coverage, row->start_ns);
    return g_memdup2(&self, sizeof self);
}

static void hotspot_tick(void *data, int64_t now_ns G_GNUC_UNUSED)
{
    struct hotspot_client *self = data;
    if (hotspot_reader.obstacle(self->reader))
        writer_uncover(self->writer, &self->coverage, self->coverage.start_ns);
}

static void hotspot_close(void *self, int64_t end_ns, bool is_alive G_GNUC_UNUSED,
                          int64_t deadline_ns G_GNUC_UNUSED)
{
    hotspot_tick(self, end_ns);
    g_free(self);
}

const struct client_class hotspot_client = {
    .reader = &hotspot_reader, .open = hotspot_open, .tick = hotspot_tick, .close = hotspot_close};
