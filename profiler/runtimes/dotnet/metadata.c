#include "profiler/runtimes/dotnet/metadata.h"

#define SIGNATURE 0x424a5342
#define STREAM_LIMIT 8
#define NAME_BYTES 512
#define TABLE_LIMIT 64

enum table {
    MODULE,
    TYPE_REF,
    TYPE_DEF,
    FIELD_POINTER,
    FIELD,
    METHOD_POINTER,
    METHOD_DEF,
    PARAMETER = 8,
    MODULE_REF = 0x1a,
    TYPE_SPEC,
    ASSEMBLY_REF = 0x23,
};

static void read_text(const struct image *image, uint64_t address, char text[NAME_BYTES])
{
    text[remote_copy(image->pid, image->base + address, text, NAME_BYTES - 1)] = '\0';
}

// 0 if there is no such stream.
static uint64_t find_stream(const struct image *image, uint64_t root, const char *wanted)
{
    uint64_t at = root + 16 + image_number(image, root + 12, 4);
    uint64_t count = MIN(image_number(image, at + 2, 2), STREAM_LIMIT);
    char name[NAME_BYTES];
    for (at += 4; count-- > 0; at += 8 + (strlen(name) + 4) / 4 * 4) {
        read_text(image, at + 8, name);
        if (g_str_equal(name, wanted))
            return root + image_number(image, at, 4);
    }
    return 0;
}

// An index grows to four bytes when a table that it may point into outgrows the bits left by its
// tag.
static unsigned index_bytes(uint32_t most_rows, unsigned tag_bits)
{
    return most_rows >> (16 - tag_bits) ? 4 : 2;
}

bool metadata_read(struct metadata *metadata, struct image image, uint64_t root)
{
    uint64_t tables =
        image_number(&image, root, 4) == SIGNATURE ? find_stream(&image, root, "#~") : 0;
    if (!tables)
        return false;
    uint64_t heaps = image_number(&image, tables + 6, 1),
             present = image_number(&image, tables + 8, 8);
    uint64_t at = tables + 24;
    uint32_t rows[TABLE_LIMIT] = {0};
    for (int table = 0; table < TABLE_LIMIT; table++)
        if (present >> table & 1)
            rows[table] = image_number(&image, (at += 4) - 4, 4);
    unsigned string = heaps & 1 ? 4 : 2, guid = heaps & 2 ? 4 : 2, blob = heaps & 4 ? 4 : 2;
    unsigned scope = index_bytes(MAX(MAX(rows[MODULE_REF], rows[ASSEMBLY_REF]), rows[TYPE_REF]), 2);
    unsigned base = index_bytes(MAX(MAX(rows[TYPE_DEF], rows[TYPE_REF]), rows[TYPE_SPEC]), 2);
    *metadata =
        (struct metadata){image,
                          find_stream(&image, root, "#Strings"),
                          .types = at + (uint64_t)rows[MODULE] * (2 + string + 3 * guid) +
                                   (uint64_t)rows[TYPE_REF] * (scope + 2 * string),
                          .type_count = rows[TYPE_DEF],
                          .method_count = rows[METHOD_DEF],
                          .type_bytes = 4 + 2 * string + base + index_bytes(rows[FIELD], 0) +
                                        index_bytes(rows[METHOD_DEF], 0),
                          .method_bytes = 8 + string + blob + index_bytes(rows[PARAMETER], 0),
                          .string_index_bytes = string,
                          .method_index_bytes = index_bytes(rows[METHOD_DEF], 0)};
    metadata->methods = metadata->types + (uint64_t)rows[TYPE_DEF] * metadata->type_bytes +
                        (uint64_t)rows[FIELD] * (2 + string + blob);
    return metadata->strings && !rows[FIELD_POINTER] && !rows[METHOD_POINTER];
}

static void read_string(const struct metadata *metadata, uint64_t index_at, char text[NAME_BYTES])
{
    const struct image *image = &metadata->image;
    read_text(image,
              metadata->strings + image_number(image, index_at, metadata->string_index_bytes),
              text);
}

// A type's row ends with the first of its methods, which run on to the next type's.
char *metadata_method_name(const struct metadata *metadata, uint32_t row)
{
    uint64_t after = 0;
    for (uint64_t end = metadata->type_count; after < end;) {
        uint64_t middle = (after + end) / 2,
                 row_end = metadata->types + (middle + 1) * metadata->type_bytes;
        if (image_number(&metadata->image, row_end - metadata->method_index_bytes,
                         metadata->method_index_bytes) <= row)
            after = middle + 1;
        else
            end = middle;
    }
    if (after == 0 || row == 0 || row > metadata->method_count)
        return NULL;
    char space[NAME_BYTES], type[NAME_BYTES], method[NAME_BYTES];
    uint64_t type_name_at = metadata->types + (after - 1) * metadata->type_bytes + 4;
    read_string(metadata, type_name_at, type);
    read_string(metadata, type_name_at + metadata->string_index_bytes, space);
    read_string(metadata, metadata->methods + (uint64_t)(row - 1) * metadata->method_bytes + 8,
                method);
    return *type && *method ? g_strconcat(space, *space ? "." : "", type, "::", method, NULL)
                            : NULL;
}
