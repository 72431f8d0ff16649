#include "profiler/runtimes/hotspot/vm_layout.h"

#include "profiler/host/remote.h"

#define FIRST_VERSION 11
#define LAST_VERSION 25
#define ENTRY_LIMIT 4096
#define ENTRY_BYTES_LIMIT 128
#define NAME_BYTES 64

const char *const vm_layout_symbols[] = {"gHotSpotVM*", NULL};

#define AT(member) offsetof(struct vm_layout, member)

// Each is in the versions from `first` to `last`, or with neither in all. A name may have several
// spellings, between spaces.
static const struct wanted_field {
    size_t member;
    const char *names;
    int first, last;
} fields[] = {
    {AT(array_length), "GrowableArrayBase::_len GenericGrowableArray::_len"},
    {AT(array_data), "GrowableArray<int>::_data"},
    {AT(heap_memory), "CodeHeap::_memory"},
    {AT(heap_segments), "CodeHeap::_segmap"},
    {AT(heap_shift), "CodeHeap::_log2_segment_size"},
    {AT(space_low), "VirtualSpace::_low_boundary"},
    {AT(space_high), "VirtualSpace::_high_boundary"},
    {AT(blob_name), "CodeBlob::_name"},
    {AT(blob_size), "CodeBlob::_size"},
    {AT(blob_frame_words), "CodeBlob::_frame_size"},
    {AT(blob_frame_complete), "CodeBlob::_frame_complete_offset"},
    {AT(blob_code), "CodeBlob::_code_begin", .last = 22},
    {AT(blob_code_offset), "CodeBlob::_code_offset", .first = 23},
    {AT(blob_data_offset), "CodeBlob::_data_offset", 23, 24},
    {AT(blob_mutable), "CodeBlob::_mutable_data", .first = 25},
    {AT(blob_relocations), "CodeBlob::_relocation_size", .first = 25},
    {AT(method), "CompiledMethod::_method nmethod::_method"},
    {AT(compile_id), "nmethod::_compile_id"},
    {AT(original_pc), "nmethod::_orig_pc_offset"},
    {AT(verified_entry), "nmethod::_verified_entry_point", .last = 22},
    {AT(verified_entry_offset), "nmethod::_verified_entry_offset", .first = 23},
    {AT(deopt), "CompiledMethod::_deopt_handler_begin", .last = 22},
    {AT(deopt_offset), "nmethod::_deopt_handler_offset", .first = 23},
    {AT(handle_deopt), "CompiledMethod::_deopt_mh_handler_begin", .last = 22},
    {AT(handle_deopt_offset), "nmethod::_deopt_mh_handler_offset", .first = 23},
    {AT(scopes), "CompiledMethod::_scopes_data_begin", .last = 22},
    {AT(scopes_offset), "nmethod::_scopes_data_offset", .first = 23},
    {AT(pcs_offset), "nmethod::_scopes_pcs_offset"},
    {AT(pcs_end_offset), "nmethod::_dependencies_offset", .last = 22},
    {AT(metadata_offset), "nmethod::_metadata_offset", .last = 24},
    {AT(immutable), "nmethod::_immutable_data", .first = 23},
    {AT(desc_pc), "PcDesc::_pc_offset"},
    {AT(desc_scope), "PcDesc::_scope_decode_offset"},
    {AT(const_method), "Method::_constMethod"},
    {AT(pool), "ConstMethod::_constants"},
    {AT(code_bytes), "ConstMethod::_code_size"},
    {AT(method_words), "ConstMethod::_constMethod_size"},
    {AT(method_flags), "ConstMethod::_flags ConstMethod::_flags._flags"},
    {AT(name_index), "ConstMethod::_name_index"},
    {AT(signature_index), "ConstMethod::_signature_index"},
    {AT(pool_holder), "ConstantPool::_pool_holder"},
    {AT(pool_file_index), "ConstantPool::_source_file_name_index", .first = 15},
    {AT(class_file_index), "InstanceKlass::_source_file_name_index", .last = 14},
    {AT(class_name), "Klass::_name"},
    {AT(symbol_length), "Symbol::_length"},
    {AT(symbol_text), "Symbol::_body"},
};

// The addresses of static variables, and the sizes of types.
static const struct {
    size_t member;
    const char *name;
} numbers[] = {
    {AT(heaps), "CodeCache::_heaps"},
    {AT(version_address), "Abstract_VM_Version::_vm_major_version"},
    {AT(block_bytes), "HeapBlock"},
    {AT(const_method_bytes), "ConstMethod"},
    {AT(pool_bytes), "ConstantPool"},
    {AT(pc_desc_bytes), "PcDesc"},
};

struct entry {
    uint64_t number;
    char type[NAME_BYTES];
};

struct tables {
    pid_t pid;
    const GArray *symbols;
    GHashTable *entries; // struct entry, by "Class::field" or "Class"
};

// 0 if it cannot be read.
static uint64_t exported(const struct tables *tables, const char *table, const char *suffix)
{
    g_autofree char *name = g_strconcat("gHotSpotVM", table, suffix, NULL);
    uint64_t value = 0;
    remote_copy(tables->pid, reader_symbol(tables->symbols, name).address, &value, sizeof value);
    return value;
}

static uint64_t word_in(const uint8_t entry[ENTRY_BYTES_LIMIT], uint64_t offset)
{
    uint64_t word = 0;
    if (offset <= ENTRY_BYTES_LIMIT - sizeof word)
        memcpy(&word, entry + offset, sizeof word);
    return word;
}

static void read_name(pid_t pid, uint64_t address, char name[NAME_BYTES])
{
    name[address ? remote_copy(pid, address, name, NAME_BYTES - 1) : 0] = '\0';
}

static bool is_wanted_class(const char *name)
{
    g_autofree char *prefix = g_strconcat(name, "::", NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
        if (strstr(fields[i].names, prefix))
            return true;
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        if (g_str_has_prefix(numbers[i].name, name))
            return true;
    return false;
}

// `table` is "Struct" or "Type". A type's entry has no field, and its size in place of an offset.
static void read_table(const struct tables *tables, const char *table)
{
    bool has_fields = g_str_equal(table, "Struct");
    uint64_t at = exported(tables, table, "s"),
             stride = exported(tables, table, "EntryArrayStride");
    uint64_t class_at = exported(tables, table, "EntryTypeNameOffset"),
             field_at = exported(tables, table, "EntryFieldNameOffset"),
             type_at = exported(tables, table, "EntryTypeStringOffset"),
             address_at = exported(tables, table, "EntryAddressOffset"),
             number_at =
                 exported(tables, table, has_fields ? "EntryOffsetOffset" : "EntrySizeOffset");
    uint8_t bytes[ENTRY_BYTES_LIMIT] = {0};
    char class[NAME_BYTES], field[NAME_BYTES] = "";
    uint64_t last_class = 0;
    bool is_wanted = false;
    for (int i = 0; i < ENTRY_LIMIT && stride <= sizeof bytes; i++, at += stride) {
        if (!remote_read_memory(tables->pid, at, bytes, stride) || !word_in(bytes, class_at))
            return;
        if (word_in(bytes, class_at) != last_class) {
            read_name(tables->pid, last_class = word_in(bytes, class_at), class);
            is_wanted = *class && is_wanted_class(class);
        }
        if (!is_wanted)
            continue;
        struct entry entry = {word_in(bytes, number_at)};
        if (has_fields) {
            read_name(tables->pid, word_in(bytes, field_at), field);
            read_name(tables->pid, word_in(bytes, type_at), entry.type);
            entry.number = word_in(bytes, address_at) ?: entry.number;
        }
        g_hash_table_insert(tables->entries, g_strconcat(class, *field ? "::" : "", field, NULL),
                            g_memdup2(&entry, sizeof entry));
    }
}

static struct vm_field describe(const struct entry *entry)
{
    static const struct {
        const char *type;
        struct vm_field field;
    } narrow[] = {{"int", {0, 4, true}},
                  {"int16_t", {0, 2, true}},
                  {"u4", {0, 4}},
                  {"u2", {0, 2}},
                  {"unsigned short", {0, 2}}};
    struct vm_field field = {0, sizeof(uint64_t)};
    for (size_t i = 0; i < G_N_ELEMENTS(narrow); i++)
        field = g_str_equal(entry->type, narrow[i].type) ? narrow[i].field : field;
    field.offset = (uint16_t)entry->number;
    return field;
}

static bool find_field(const struct tables *tables, const struct wanted_field *wanted,
                       struct vm_layout *layout)
{
    if (layout->version < wanted->first || (wanted->last && layout->version > wanted->last))
        return true;
    g_auto(GStrv) names = g_strsplit(wanted->names, " ", -1);
    for (char **name = names; *name; name++) {
        const struct entry *entry = g_hash_table_lookup(tables->entries, *name);
        if (entry && entry->number <= VM_OBJECT_BYTES - sizeof(uint64_t)) {
            G_STRUCT_MEMBER(struct vm_field, layout, wanted->member) = describe(entry);
            return true;
        }
    }
    return false;
}

enum vm_outcome vm_layout_read(struct vm_layout *layout, pid_t pid, const GArray *symbols)
{
    g_autoptr(GHashTable) entries = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    const struct tables tables = {pid, symbols, entries};
    *layout = (struct vm_layout){pid};
    uint64_t start = reader_symbol(symbols, "gHotSpotVMStructs").address;
    if (!start)
        return VM_UNKNOWN;
    if (!remote_read_memory(pid, start, &start, sizeof start))
        return VM_UNREADABLE;
    read_table(&tables, "Struct");
    read_table(&tables, "Type");
    bool is_known = true;
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++) {
        const struct entry *entry = g_hash_table_lookup(entries, numbers[i].name);
        is_known &= entry != NULL;
        G_STRUCT_MEMBER(uint64_t, layout, numbers[i].member) = entry ? entry->number : 0;
    }
    layout->version = (int)vm_read(layout, layout->version_address, (struct vm_field){0, 4, true});
    if (g_hash_table_size(entries) == 0 || (is_known && layout->version == 0))
        return VM_STARTING;
    is_known &= layout->version >= FIRST_VERSION && layout->version <= LAST_VERSION;
    for (size_t i = 0; is_known && i < G_N_ELEMENTS(fields); i++)
        is_known = find_field(&tables, &fields[i], layout);
    is_known &= layout->const_method_bytes <= VM_OBJECT_BYTES &&
                layout->desc_pc.offset + layout->desc_pc.bytes <= layout->pc_desc_bytes &&
                layout->desc_scope.offset + layout->desc_scope.bytes <= layout->pc_desc_bytes;
    return is_known ? VM_READ : VM_UNKNOWN;
}

int64_t vm_value(const uint8_t *object, struct vm_field field)
{
    uint64_t value = 0;
    memcpy(&value, object + field.offset, field.bytes);
    int spare = 64 - 8 * field.bytes;
    return field.is_signed ? (int64_t)(value << spare) >> spare : (int64_t)value;
}

int64_t vm_read(const struct vm_layout *layout, uint64_t object, struct vm_field field)
{
    uint8_t bytes[sizeof(uint64_t)];
    if (!field.bytes || !remote_read_memory(layout->pid, object + field.offset, bytes, field.bytes))
        return 0;
    field.offset = 0;
    return vm_value(bytes, field);
}

// UNSIGNED5: up to five digits of base 64, least first, of which all but the last are 192 or more.
// Since JDK 20 each is written one higher, so that no byte is 0.
bool vm_take_number(const struct vm_layout *layout, const uint8_t **at, const uint8_t *end,
                    uint32_t *number)
{
    uint32_t excess = layout->version >= 20;
    *number = 0;
    for (int digit = 0; *at < end; digit++) {
        uint8_t byte = *(*at)++;
        *number += (byte - excess) << 6 * digit;
        if (byte < 192 || digit == 4)
            return true;
    }
    return false;
}
