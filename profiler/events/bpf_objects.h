// Loads the objects of profiler/bpf/, which are built into the program. Nothing is pinned, so the
// kernel removes all of it when we end, however that is.
//
// Maps of one name are one map in all objects, and one named *_by_cpu has its entries for each CPU.
// A program whose section begins with '?' is optional: if the kernel refuses it, the object goes
// without. Optional programs that differ only after "__" are alternatives, of which the first in
// alphabetical order that works is used.
#pragma once

#include "schema/error.h"

struct bpf_objects;
struct loaded;

struct bpf_objects *bpf_objects_new(void);
void bpf_objects_free(struct bpf_objects *objects);

// The object NAME.bpf.c with its programs attached, until nobody holds it at a bpf_objects_rest.
// The first call loads it, which takes some tens of milliseconds; a refusal is remembered too.
// Fails with STALL_ERROR_PERMISSION or STALL_ERROR_UNSUPPORTED.
struct loaded *bpf_objects_get(struct bpf_objects *objects, const char *name, GError **error);
void loaded_hold(struct loaded *loaded);
void loaded_release(struct loaded *loaded);
// Detaches the objects that nobody holds. They keep their maps.
void bpf_objects_rest(struct bpf_objects *objects);
// Sets an object's PARAMETERS variable. One that rests stays detached.
void bpf_objects_tune(struct bpf_objects *objects, const char *name, const void *parameters,
                      size_t size);

// Descriptors that are borrowed, or -1. A program may be named without its "__" part.
int loaded_map_fd(const struct loaded *loaded, const char *name);
int loaded_program_fd(const struct loaded *loaded, const char *name, GError **error);

// All that an iterator program writes in one pass, or NULL. `program` may also be an array of one
// value, which gives that, or each CPU's copy of it.
GString *loaded_iterate(const struct loaded *loaded, const char *program);
