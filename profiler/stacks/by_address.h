// Searches arrays of structs that begin with a uint64_t address, and are sorted by it.
#pragma once

#include <glib.h>
#include <stdint.h>

// For g_array_sort.
static inline int by_address_compare(const void *a, const void *b)
{
    uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;
    return (left > right) - (left < right);
}

// How many elements start at or before `address`: the one that may hold it is the last of them.
static inline size_t by_address_rank(GArray *array, uint64_t address)
{
    size_t low = 0, high = array->len, stride = g_array_get_element_size(array);
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (*(const uint64_t *)(array->data + middle * stride) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

// That element, or NULL.
static inline void *by_address_floor(GArray *array, uint64_t address)
{
    size_t rank = by_address_rank(array, address);
    return rank ? array->data + (rank - 1) * g_array_get_element_size(array) : NULL;
}
