#include "profiler/runtimes/hotspot/scopes.h"

#include "profiler/host/remote.h"
#include "profiler/runtimes/hotspot/machine.h"

#define PCS_BYTES_LIMIT (1 << 20)
#define SCOPE_BYTES 15 // its first three numbers

struct call {
    uint64_t method;
    int64_t index; // of the bytecode; -1 for the method's entry, or if unknown
};

struct nest {
    size_t count;
    struct call scopes[SCOPE_LIMIT]; // innermost first
};

// JDK 23 moved the tables that never change out of the code cache, and 25 the rest.
struct scopes scopes_locate(const struct vm_layout *layout, const uint8_t *header, uint64_t start,
                            uint64_t code)
{
    struct scopes scopes = {layout, code, vm_value(header, layout->method)};
    uint64_t tables =
        layout->immutable.bytes ? (uint64_t)vm_value(header, layout->immutable) : start;
    scopes.pcs = tables + vm_value(header, layout->pcs_offset);
    if (layout->immutable.bytes) {
        scopes.pcs_end = scopes.data = tables + vm_value(header, layout->scopes_offset);
    } else {
        scopes.pcs_end = tables + vm_value(header, layout->pcs_end_offset);
        scopes.data = vm_value(header, layout->scopes);
    }
    if (layout->blob_mutable.bytes)
        scopes.metadata = (uint64_t)vm_value(header, layout->blob_mutable) +
                          vm_value(header, layout->blob_relocations);
    else
        scopes.metadata = start + vm_value(header, layout->blob_data_offset) +
                          vm_value(header, layout->metadata_offset);
    return scopes;
}

// The scopes of the last description before `pc` and of the first from there on; 0 for none. Inside
// a loop, its last description comes before its first. Returns whether one is at `pc` itself.
static bool find_around(const struct scopes *scopes, uint64_t pc, const struct loop *loop,
                        uint32_t around[2])
{
    const struct vm_layout *layout = scopes->layout;
    size_t size = scopes->pcs_end - scopes->pcs;
    uint32_t first = 0, last = 0;
    bool is_at = false;
    around[0] = around[1] = 0;
    if (size == 0 || size > PCS_BYTES_LIMIT)
        return false;
    g_autofree uint8_t *pcs = g_malloc(size);
    size = remote_copy(layout->pid, scopes->pcs, pcs, size);
    for (size_t at = 0; size - at >= layout->pc_desc_bytes; at += layout->pc_desc_bytes) {
        uint64_t own = scopes->code + vm_value(pcs + at, layout->desc_pc);
        uint32_t scope = (uint32_t)vm_value(pcs + at, layout->desc_scope);
        if (!scope || (loop && (own < loop->start || own >= loop->end)))
            continue;
        first = first ?: scope;
        last = scope;
        is_at |= own == pc;
        if (!around[1])
            around[own >= pc] = scope;
    }
    around[0] = around[0] ?: loop ? last : 0;
    around[1] = around[1] ?: loop ? first : 0;
    return is_at;
}

// Empty unless it leads out to the compiled method. A caller is always written before its callee.
static void read_nest(const struct scopes *scopes, uint32_t offset, struct nest *nest)
{
    const struct vm_layout *layout = scopes->layout;
    for (nest->count = 0; offset && nest->count < SCOPE_LIMIT;) {
        uint8_t bytes[SCOPE_BYTES];
        const uint8_t *at = bytes, *end = bytes + remote_copy(layout->pid, scopes->data + offset,
                                                              bytes, sizeof bytes);
        uint32_t caller, method, index;
        if (!vm_take_number(layout, &at, end, &caller) || caller >= offset ||
            !vm_take_number(layout, &at, end, &method) || !vm_take_number(layout, &at, end, &index))
            break;
        uint64_t slot = scopes->metadata + ((uint64_t)method - 1) * sizeof(uint64_t);
        nest->scopes[nest->count++] = (struct call){
            vm_read(layout, slot, (struct vm_field){0, sizeof(uint64_t)}), (int64_t)index - 1};
        offset = caller;
    }
    if (offset || (nest->count && nest->scopes[nest->count - 1].method != scopes->method))
        nest->count = 0;
}

// Leaves in `nest` the calls that `other` lies in too, and the method in which they part.
static void keep_common(struct nest *nest, const struct nest *other)
{
    size_t common = 0;
    for (bool parts = false; !parts && common < MIN(nest->count, other->count); common++) {
        struct call *own = &nest->scopes[nest->count - 1 - common];
        const struct call *theirs = &other->scopes[other->count - 1 - common];
        if (own->method != theirs->method)
            break;
        parts = own->index != theirs->index;
        own->index = parts ? -1 : own->index;
    }
    memmove(nest->scopes, nest->scopes + nest->count - common, common * sizeof *nest->scopes);
    nest->count = common;
}

size_t scopes_read(const struct scopes *scopes, struct methods *methods, uint64_t pc,
                   bool is_return, int64_t time_ns, struct source_frame frames[SCOPE_LIMIT])
{
    uint32_t around[2];
    struct nest nest, before;
    struct loop loop;
    bool is_exact = find_around(scopes, pc, NULL, around) && is_return;
    if (!is_exact && machine_find_loop(scopes->layout->pid, pc, &loop)) {
        uint32_t inside[2];
        find_around(scopes, pc, &loop, inside);
        if (inside[0])
            memcpy(around, inside, sizeof inside);
    }
    read_nest(scopes, around[1], &nest);
    if (!is_exact) {
        read_nest(scopes, around[0], &before);
        keep_common(&nest, &before);
    }
    if (nest.count == 0)
        nest.scopes[nest.count++] = (struct call){scopes->method, -1};
    for (size_t i = 0; i < nest.count; i++) {
        struct java_method *method = methods_find(methods, nest.scopes[i].method, time_ns);
        if (!method)
            return 0;
        int64_t index = nest.scopes[i].index;
        frames[i] = (struct source_frame){&method->function,
                                          index < 0 ? 0 : methods_line(methods, method, index)};
    }
    return nest.count;
}
