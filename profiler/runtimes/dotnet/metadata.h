// The names of an assembly's methods, from its metadata (ECMA-335, partition II, chapters 22 and
// 24).
#pragma once

#include "profiler/runtimes/dotnet/image.h"

// Addresses within the image, and sizes in bytes.
struct metadata {
    struct image image;
    uint64_t strings, types, methods;
    uint32_t type_count, method_count;
    unsigned type_bytes, method_bytes, string_index_bytes, method_index_bytes;
};

// False if there is none at `root`.
bool metadata_read(struct metadata *metadata, struct image image, uint64_t root);

// "Namespace.Type::Method" for a row of MethodDef, from 1, for the caller to free; or NULL. A
// nested type has only its own name.
char *metadata_method_name(const struct metadata *metadata, uint32_t row);
