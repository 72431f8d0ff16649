// Turns a hit on a uprobe, by any thread of a process that has it, into a sample.
#include "profiler/bpf/uprobes.h"

#include "profiler/bpf/output.h"
#include "profiler/bpf/python.h"

struct {
    __uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
    __uint(max_entries, UPROBE_OUTPUT_LIMIT);
    __uint(key_size, sizeof(int));
    __uint(value_size, sizeof(int));
} uprobe_outputs SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, 4 * UPROBE_PAGE_BYTES);
    __type(key, struct uprobe_key);
    __type(value, struct uprobe_place);
} uprobe_places SEC(".maps");

struct hit_with_frames {
    uint64_t words[UPROBE_WORD_LIMIT];
    struct python_stack python;
};

// A uprobe's program may be preempted, so each task has its own.
struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct hit_with_frames);
} uprobe_drafts SEC(".maps");

int64_t saved_pc PARAMETERS = -1; // as a word's base

static __always_inline uint64_t read_register(const void *registers, int64_t offset)
{
    uint64_t value = 0;
    bpf_probe_read_kernel(&value, sizeof value, (const char *)registers + (offset & 0x1f8));
    return value;
}

static __always_inline int report(void *registers, bool has_stack)
{
    if (!may_sample())
        return 0;
    struct uprobe_key key = {bpf_get_attach_cookie(registers),
                             read_register(registers, saved_pc) % UPROBE_PAGE_BYTES};
    const struct uprobe_place *place = bpf_map_lookup_elem(&uprobe_places, &key);
    if (!place)
        return 0;
    uint64_t words[UPROBE_WORD_LIMIT] = {0};
    for (uint32_t i = 0; i < UPROBE_WORD_LIMIT && i < place->word_count; i++) {
        const struct uprobe_word *word = &place->words[i];
        uint64_t address = read_register(registers, word->base) + word->displacement;
        bpf_probe_read_user(&words[i], sizeof *words, (const void *)address);
    }
    uint32_t output = key.first_output + bpf_get_smp_processor_id();
    const struct python_layout *layout = has_stack ? python_layout_of(current_task()) : NULL;
    struct hit_with_frames *hit = layout
                                      ? bpf_task_storage_get(&uprobe_drafts, current_task(), NULL,
                                                             BPF_LOCAL_STORAGE_GET_F_CREATE)
                                      : NULL;
    if (hit) {
        __builtin_memcpy(hit->words, words, sizeof words);
        uint64_t bytes = python_take(layout, current_task(), true, &hit->python);
        bpf_perf_event_output(registers, &uprobe_outputs, output, hit, sizeof words + bytes);
    } else {
        bpf_perf_event_output(registers, &uprobe_outputs, output, words, sizeof words);
    }
    return 0; // the event itself writes nothing
}

// The kernel attaches a program to an event only once, and a set has two listeners.
SEC("uprobe")
int uprobe_hit(void *registers)
{
    return report(registers, false);
}

SEC("uprobe")
int uprobe_stack(void *registers)
{
    return report(registers, true);
}
