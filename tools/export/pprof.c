// Protocol buffers that follow one another read as one, with their lists joined. So each entry is
// written as a Profile of its own when it is first needed, and none is kept.
#include "tools/export/pprof.h"

#include "analyzers/pauses/attribution.h"
#include "tools/export/pprof.pb-c.h"
#include "tools/render/terminal_text.h"

#define ZLIB_CONST
#include <zlib.h>

struct encoder {
    ProtobufCBuffer buffer; // first, for protobuf-c hands it back
    z_stream zlib;
    FILE *out;
    const struct recording *recording;
    GHashTable *strings;   // their indexes, by text
    GHashTable *functions; // their ids, by symbol id << 32 | file id
    bool *has_location;    // by frame id
    bool *has_mapping;     // by module id
};

static void compress_bytes(struct encoder *encoder, const uint8_t *bytes, size_t size, int flush)
{
    encoder->zlib.next_in = bytes;
    encoder->zlib.avail_in = (uInt)size;
    do {
        uint8_t packed[16384];
        encoder->zlib.next_out = packed;
        encoder->zlib.avail_out = sizeof packed;
        deflate(&encoder->zlib, flush);
        fwrite(packed, 1, sizeof packed - encoder->zlib.avail_out, encoder->out);
    } while (encoder->zlib.avail_out == 0);
}

static void append_bytes(ProtobufCBuffer *buffer, size_t size, const uint8_t *bytes)
{
    compress_bytes((struct encoder *)buffer, bytes, size, Z_NO_FLUSH);
}

#define MESSAGE(name) .base = PROTOBUF_C_MESSAGE_INIT(&pprof__##name##__descriptor)

// Writes one more entry of the profile's list `list`.
#define PUT(encoder, list, entry)                                                                  \
    pprof__profile__pack_to_buffer(                                                                \
        &(Pprof__Profile){MESSAGE(profile), .n_##list = 1, .list = (typeof(entry)[]){entry}},      \
        &(encoder)->buffer)

static int64_t string_index(struct encoder *encoder, const char *text)
{
    text = text ? text : "";
    void *index;
    if (!g_hash_table_lookup_extended(encoder->strings, text, NULL, &index)) {
        index = GUINT_TO_POINTER(g_hash_table_size(encoder->strings));
        g_hash_table_insert(encoder->strings, (void *)text, index);
        g_autofree char *valid = terminal_text(text);
        PUT(encoder, strings, valid);
    }
    return GPOINTER_TO_UINT(index);
}

// `symbol_id` may be a CHARGE_ id. The function has a raw name only if that differs, for pprof
// would otherwise take its name for a mangled one, and strip it of its parameters.
static uint64_t function_id(struct encoder *encoder, uint32_t symbol_id, uint32_t file_id)
{
    const struct recording *recording = encoder->recording;
    void *key = GSIZE_TO_POINTER((uint64_t)symbol_id << 32 | file_id);
    uint64_t id = GPOINTER_TO_UINT(g_hash_table_lookup(encoder->functions, key));
    if (id)
        return id;
    id = g_hash_table_size(encoder->functions) + 1;
    g_hash_table_insert(encoder->functions, key, GUINT_TO_POINTER(id));

    const char *name = charge_symbol_name(recording, symbol_id);
    const char *raw_name = charge_name(symbol_id) ? NULL : recording->symbols[symbol_id].raw_name;
    Pprof__Function function = {MESSAGE(function), .id = id};
    function.name = string_index(encoder, name);
    function.raw_name = g_strcmp0(name, raw_name) ? string_index(encoder, raw_name) : 0;
    function.path = string_index(encoder, recording->source_files[file_id].path);
    PUT(encoder, functions, &function);
    return id;
}

static uint64_t mapping_id(struct encoder *encoder, uint32_t module_id)
{
    if (!encoder->has_mapping[module_id]) {
        encoder->has_mapping[module_id] = true;
        const struct module *module = &encoder->recording->modules[module_id];
        Pprof__Mapping mapping = {MESSAGE(mapping), .id = module_id + 1, .has_functions = true};
        mapping.path = string_index(encoder, module->path);
        mapping.build_id = string_index(encoder, module->build_id);
        PUT(encoder, mappings, &mapping);
    }
    return module_id + 1;
}

static void put_location(struct encoder *encoder, uint64_t id, const struct frame *frame,
                         const struct frame_name *names)
{
    g_autofree Pprof__Line *lines = g_new(Pprof__Line, frame->name_count);
    g_autofree Pprof__Line **list = g_new(Pprof__Line *, frame->name_count);
    for (size_t i = 0; i < frame->name_count; i++) {
        lines[i] = (Pprof__Line){MESSAGE(line), .number = MAX(names[i].line, 0),
                                 .function_id =
                                     function_id(encoder, names[i].symbol_id, names[i].file_id)};
        list[i] = &lines[i];
    }
    Pprof__Location location = {MESSAGE(location),
                                .id = id,
                                .mapping_id = mapping_id(encoder, frame->module_id),
                                .address = frame->address,
                                .n_lines = frame->name_count,
                                .lines = list};
    PUT(encoder, locations, &location);
}

static uint64_t location_id(struct encoder *encoder, uint32_t frame_id)
{
    const struct frame *frame = &encoder->recording->frames[frame_id];
    if (!encoder->has_location[frame_id])
        put_location(encoder, frame_id + 1, frame,
                     &encoder->recording->frame_names[frame->first_name]);
    encoder->has_location[frame_id] = true;
    return frame_id + 1;
}

static void put_sample(struct encoder *encoder, struct share share)
{
    const struct recording *recording = encoder->recording;
    g_autoptr(GArray) ids = g_array_new(false, false, sizeof(uint64_t));
    if (charge_name(share.id)) {
        // Time that has no stack gets a location after those of the frames.
        uint64_t id = recording->frame_count + 1 + (CHARGE_UNATTRIBUTED - share.id);
        put_location(encoder, id, &(struct frame){.name_count = 1},
                     &(struct frame_name){.symbol_id = share.id});
        g_array_append_val(ids, id);
    } else {
        uint32_t stack_id = share.id;
        do {
            uint64_t id = location_id(encoder, recording->stacks[stack_id].frame_id);
            g_array_append_val(ids, id);
            stack_id = recording->stacks[stack_id].parent_id;
        } while (stack_id);
    }
    Pprof__Sample sample = {MESSAGE(sample), .n_location_ids = ids->len,
                            .location_ids = (uint64_t *)ids->data, .n_values = 1,
                            .values = &share.ns};
    PUT(encoder, samples, &sample);
}

// The kernel cuts a process's name short, so it may be only the start of its program's.
static void put_main_mapping(struct encoder *encoder, const char *process_name)
{
    const struct recording *recording = encoder->recording;
    for (uint32_t id = 1; process_name && id < recording->module_count; id++) {
        const char *path = recording->modules[id].path, *slash = path ? strrchr(path, '/') : NULL;
        if (slash && g_str_has_prefix(slash + 1, process_name)) {
            mapping_id(encoder, id);
            return;
        }
    }
    mapping_id(encoder, 0);
}

static void put_header(struct encoder *encoder, const struct weights *weights)
{
    const struct header *header = &encoder->recording->header;
    struct span range = encoder->recording->range;
    string_index(encoder, "");
    Pprof__Measure measure = {MESSAGE(measure)};
    measure.name =
        string_index(encoder, weights->in_ns ? weights_kind_names[weights->kind] : "events");
    measure.unit = string_index(encoder, weights->in_ns ? "nanoseconds" : "count");
    PUT(encoder, measures, &measure);
    Pprof__Profile profile = {MESSAGE(profile), .duration_ns = span_length(range),
                              .period_measure = &measure};
    if (header->wall_ns != NONE && header->clock_ns != NONE)
        profile.wall_ns = header->wall_ns + (range.start_ns - header->clock_ns);
    int64_t comment = string_index(encoder, header->subject);
    profile.comments = &comment;
    profile.n_comments = header->subject != NULL;
    pprof__profile__pack_to_buffer(&profile, &encoder->buffer);
}

void pprof_print(FILE *out, const struct analysis *analysis, const struct weights *weights)
{
    enum { GZIP_WINDOW_BITS = MAX_WBITS + 16, MEMORY_LEVEL = 8 };
    const struct recording *recording = analysis->recording;
    g_autoptr(GHashTable) strings = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) functions = g_hash_table_new(NULL, NULL);
    g_autofree bool *has_location = g_new0(bool, recording->frame_count);
    g_autofree bool *has_mapping = g_new0(bool, recording->module_count);
    struct encoder encoder = {{append_bytes}, {0},       out,          recording,
                              strings,        functions, has_location, has_mapping};
    if (deflateInit2(&encoder.zlib, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS,
                     MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
        g_error("zlib has no memory");

    put_header(&encoder, weights);
    put_main_mapping(&encoder, recording->processes[analysis->process_id].name);
    for (size_t i = 0; i < weights->shares->len; i++)
        put_sample(&encoder, g_array_index(weights->shares, struct share, i));
    compress_bytes(&encoder, NULL, 0, Z_FINISH);
    deflateEnd(&encoder.zlib);
}
