/* Counts the edges that an instrumented program takes, in memory shared with the supervisor.
   EDGE_FD and EDGE_COUNT, a power of two, come from the command line. */
#include <stdint.h>
#include <sys/mman.h>

#define OWN __attribute__((visibility("hidden")))

static uint8_t unshared[EDGE_COUNT];
static uint8_t *counters = unshared;
static __thread uint32_t previous;

/* Outside a case there is no such descriptor, and the counts go nowhere. */
__attribute__((constructor(101))) static void attach(void) {
    void *shared = mmap(0, EDGE_COUNT, PROT_READ | PROT_WRITE, MAP_SHARED, EDGE_FD, 0);
    if (shared != MAP_FAILED) counters = shared;
}

static void count(uint32_t edge) {
    uint8_t *counter = &counters[edge & (EDGE_COUNT - 1)];
    *counter += *counter != UINT8_MAX;
}

/* From gcc, for each block. Its distance from here is the same wherever the program is loaded. */
OWN void __sanitizer_cov_trace_pc(void) {
    uint64_t distance = (uintptr_t)__builtin_return_address(0) - (uintptr_t)&attach;
    uint32_t block = (uint32_t)((distance * 0x9e3779b97f4a7c15u) >> 40);
    count(block ^ previous);
    previous = block >> 1;
}

/* From LLVM, which has a guard for each edge. */
OWN void __sanitizer_cov_trace_pc_guard_init(uint32_t *guard, const uint32_t *end) {
    static uint32_t numbered;
    for (; guard < end && *guard == 0; guard++) *guard = ++numbered;
}

OWN void __sanitizer_cov_trace_pc_guard(const uint32_t *guard) { count(*guard); }
