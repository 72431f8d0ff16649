// Where a HotSpot JVM keeps things, by the tables that it exports for debuggers
// (gHotSpotVMStructs).
#pragma once

#include "profiler/stacks/reader.h"

#define VM_OBJECT_BYTES 512 // every field lies within so many of its object's start

// A member of a C++ class. Where this version has none, `bytes` is 0.
struct vm_field {
    uint16_t offset;
    uint8_t bytes;
    bool is_signed;
};

struct vm_layout {
    pid_t pid;
    int version;
    uint64_t heaps, version_address; // of static variables
    uint64_t block_bytes, const_method_bytes, pool_bytes, pc_desc_bytes;

    struct vm_field array_length, array_data;
    struct vm_field heap_memory, heap_segments, heap_shift, space_low, space_high;
    struct vm_field blob_name, blob_size, blob_frame_words, blob_frame_complete;
    struct vm_field blob_code, blob_code_offset, blob_data_offset, blob_mutable, blob_relocations;
    struct vm_field method, compile_id, original_pc, verified_entry, verified_entry_offset;
    struct vm_field deopt, deopt_offset, handle_deopt, handle_deopt_offset;
    struct vm_field scopes, scopes_offset, pcs_offset, pcs_end_offset, metadata_offset, immutable;
    struct vm_field desc_pc, desc_scope;
    struct vm_field const_method, pool, code_bytes, method_words, method_flags;
    struct vm_field name_index, signature_index;
    struct vm_field pool_holder, pool_file_index, class_file_index, class_name;
    struct vm_field symbol_length, symbol_text;
};

extern const char *const vm_layout_symbols[];

enum vm_outcome { VM_READ, VM_STARTING, VM_UNREADABLE, VM_UNKNOWN };

// Sets `version` if it can, whatever the outcome.
enum vm_outcome vm_layout_read(struct vm_layout *layout, pid_t pid, const GArray *symbols);

// A field's value, from the first VM_OBJECT_BYTES of its object; 0 if this version lacks it.
int64_t vm_value(const uint8_t *object, struct vm_field field);
// The same from the process; 0 also if it cannot be read.
int64_t vm_read(const struct vm_layout *layout, uint64_t object, struct vm_field field);

// Takes a number off a stream of debug information. False at its end.
bool vm_take_number(const struct vm_layout *layout, const uint8_t **at, const uint8_t *end,
                    uint32_t *number);
