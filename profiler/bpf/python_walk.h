// Reads the frames of a CPython thread. They are not on its stack, and are gone by the time that
// the recorder could look, so this runs in the kernel as a sample is taken. It only copies
// addresses: the recorder names them. It compiles for the kernel and as plain C.
#pragma once

#include <linux/types.h>
#include <stdbool.h>

#define PYTHON_INLINE static inline __attribute__((always_inline))

#define PYTHON_FRAME_LIMIT 512
#define PYTHON_SEARCH_LIMIT 4096 // interpreters and threads
#define PYTHON_WINDOW_BYTES 256
#define PYTHON_MARKS 4
// Its flags, and the two condition variables and two mutexes on which a thread waits its turn.
#define PYTHON_GIL_BYTES 208
// Python knows a thread by pthread_self, the address of the C library's descriptor. The thread
// pointer is at the start of that on x86-64, and at its end on arm64. No two lie this close.
#define PYTHON_DESCRIPTOR_BYTES 4096

// Where one process keeps things. All but the first two are offsets in bytes.
struct python_layout {
    __u64 interpreters; // the address of the head of their list
    __u64 gil;          // its address, if there is one for all interpreters; else 0
    __u16 interpreter_next, interpreter_threads;
    __u16 interpreter_gil; // of a pointer to it; 0 if there is none
    __u16 gil_holder, gil_locked;
    __u16 thread_next, thread_id, thread_frame;
    __u8 has_evaluation; // `thread_frame` leads to a record on the C stack, and that to the frame
    __u8 evaluation_frame;
    __u8 frame_bytes, frame_caller, frame_code, frame_position, frame_owner;
    __u8 shim_owner; // a frame with this owner or a higher one is on the C stack; 0 if none is
    __u8 code_bytes;
    __u8 code_marks[PYTHON_MARKS]; // words that tell a code object from its successor at an address
};

struct python_frame {
    __u64 code;      // or the address of the frame itself, if it is a shim
    __u32 position;  // the low half of its instruction's address, or that one's index
    __u32 mark : 24; // python_mark of the code; 0 if that could not be read
    __u32 owner : 8;
};

// This much of a struct python_stack is sent, and then `count` frames.
struct python_head {
    __u64 gil;        // 0 if it has none
    __u64 evaluation; // the innermost record on the C stack, or 0
    __u32 count;
    bool holds_gil, is_whole;
};

struct python_stack {
    struct python_head head;
    struct python_frame frames[PYTHON_FRAME_LIMIT];
    // The walk's own.
    __u64 thread_pointer, interpreter, thread, next;
    __u64 found_interpreter, found_thread;
    __u8 window[PYTHON_WINDOW_BYTES + 8];
};

// Copies the process's memory.
typedef bool python_read(void *source, void *to, __u32 bytes, __u64 address);

struct python_walk {
    const struct python_layout *layout;
    struct python_stack *stack;
    void *source;
};

PYTHON_INLINE __u64 python_word_in(const __u8 *window, __u8 offset)
{
    return *(const __u64 *)(window + (offset & ~7));
}

// Of the first `code_bytes` of a code object. Never 0.
PYTHON_INLINE __u32 python_mark(const struct python_layout *layout, const __u8 *window)
{
    __u64 mark = 0;
    for (int i = 0; i < PYTHON_MARKS; i++)
        mark = (mark ^ python_word_in(window, layout->code_marks[i])) * 0x9e3779b97f4a7c15ULL;
    return mark >> 40 | 1;
}

// 0 if it cannot be read.
PYTHON_INLINE __u64 python_word(const struct python_walk *walk, python_read *read, __u64 address)
{
    __u64 *word = (__u64 *)walk->stack->window;
    return read(walk->source, word, sizeof *word, address) ? *word : 0;
}

// Makes `thread` the one that is found, if it is the running thread's. A thread may have a state in
// each interpreter, so it returns whether this one has a frame.
PYTHON_INLINE bool python_try_thread(const struct python_walk *walk, python_read *read,
                                     __u64 interpreter, __u64 thread)
{
    const struct python_layout *layout = walk->layout;
    struct python_stack *stack = walk->stack;
    if (!thread || stack->thread_pointer - python_word(walk, read, thread + layout->thread_id) >=
                       PYTHON_DESCRIPTOR_BYTES)
        return false;
    stack->found_interpreter = interpreter;
    stack->found_thread = thread;
    stack->next = python_word(walk, read, thread + layout->thread_frame);
    if (layout->has_evaluation) {
        stack->head.evaluation = stack->next;
        stack->next = python_word(walk, read, stack->next + layout->evaluation_frame);
    }
    return stack->next != 0;
}

PYTHON_INLINE void python_begin(const struct python_walk *walk, __u64 thread_pointer)
{
    struct python_stack *stack = walk->stack;
    stack->head = (struct python_head){0};
    stack->thread_pointer = thread_pointer;
    stack->interpreter = stack->thread = stack->next = stack->found_thread = 0;
}

// One step of the search for the thread. Returns whether it is over.
PYTHON_INLINE bool python_search(const struct python_walk *walk, python_read *read)
{
    const struct python_layout *layout = walk->layout;
    struct python_stack *stack = walk->stack;
    if (stack->thread) {
        stack->thread = python_word(walk, read, stack->thread + layout->thread_next);
    } else {
        stack->interpreter =
            python_word(walk, read,
                        stack->interpreter ? stack->interpreter + layout->interpreter_next
                                           : layout->interpreters);
        if (!stack->interpreter)
            return true;
        stack->thread = python_word(walk, read, stack->interpreter + layout->interpreter_threads);
    }
    return python_try_thread(walk, read, stack->interpreter, stack->thread);
}

// For a thread that has been found.
PYTHON_INLINE void python_read_gil(const struct python_walk *walk, python_read *read)
{
    const struct python_layout *layout = walk->layout;
    struct python_stack *stack = walk->stack;
    __u64 gil = stack->head.gil =
        layout->interpreter_gil
            ? python_word(walk, read, stack->found_interpreter + layout->interpreter_gil)
            : layout->gil;
    stack->head.holds_gil =
        gil && python_word(walk, read, gil + layout->gil_holder) == stack->found_thread &&
        (__u32)python_word(walk, read, gil + layout->gil_locked) == 1;
}

// Adds one frame. Returns whether there is no other, or no room for it.
PYTHON_INLINE bool python_step(const struct python_walk *walk, python_read *read)
{
    const struct python_layout *layout = walk->layout;
    struct python_stack *stack = walk->stack;
    __u64 count = *(volatile __u32 *)&stack->head.count, address = stack->next;
    stack->head.is_whole = address == 0;
    if (!address || count >= PYTHON_FRAME_LIMIT ||
        !read(walk->source, stack->window, layout->frame_bytes, address))
        return true;
    __u8 owner = layout->frame_owner ? stack->window[layout->frame_owner] : 0;
    bool is_shim = layout->shim_owner && owner >= layout->shim_owner;
    // The low bits of a reference may say how it is counted.
    __u64 code = is_shim ? address : python_word_in(stack->window, layout->frame_code) & ~7ULL;
    __u32 position = python_word_in(stack->window, layout->frame_position), mark = 0;
    stack->next = python_word_in(stack->window, layout->frame_caller);
    if (!is_shim && read(walk->source, stack->window, layout->code_bytes, code))
        mark = python_mark(layout, stack->window);
    stack->frames[count] = (struct python_frame){code, position, mark, owner};
    stack->head.count = count + 1;
    return false;
}

// How much of it is to be sent.
PYTHON_INLINE __u32 python_stack_bytes(const struct python_stack *stack)
{
    __u64 count = *(const volatile __u32 *)&stack->head.count;
    __asm__ volatile("" : "+r"(count));
    if (count > PYTHON_FRAME_LIMIT)
        count = PYTHON_FRAME_LIMIT;
    // Older verifiers must see the bound on this very register, before it is multiplied.
    __asm__ volatile("" : "+r"(count));
    return sizeof stack->head + count * sizeof *stack->frames;
}
