/* Counts the blocks or edges that an instrumented program takes, and notes what it compares, in memory shared
   with the supervisor. EDGE_FD, and EDGE_COUNT and OPERAND_COUNT, powers of two, come from the command line. */
#include <stddef.h>
#include <stdint.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#define OWN __attribute__((visibility("hidden")))
#define CALLER ((uint8_t *)__builtin_return_address(0))

enum { WORD = 31, NOTES_A_SITE = 6, MOST_CASES = 64, NUMERIC = 0x80, PAGES = 1024 };

/* Read by supervisor/edges.rs. */
struct shared {
    uint8_t counters[EDGE_COUNT];
    uint32_t wants_operands, noted;
    /* Each side is a length and that many bytes. A ring, since start-up comes first and matters least. */
    uint8_t operands[OPERAND_COUNT][2][1 + WORD];
};

static struct shared unshared, *shared = &unshared;
static uint8_t comparisons[1 << 14];

/* Outside a case there is no such descriptor, and the counts go nowhere. */
__attribute__((constructor(101))) static void attach(void) {
    void *mapped = mmap(0, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED, EDGE_FD, 0);
    if (mapped != MAP_FAILED) shared = mapped;
}

/* A site's distance from here is the same wherever the program is loaded. */
static uint32_t number_of(const uint8_t *site) { return (uint32_t)((((uintptr_t)site - (uintptr_t)&attach) * 0x9e3779b97f4a7c15u) >> 40); }

static int open_page(uint8_t *at) {
    static uintptr_t opened[PAGES];
    uintptr_t size = getauxval(AT_PAGESZ), page = (uintptr_t)at & -size, *known = &opened[page / size % PAGES];
    if (*known != page && mprotect((void *)page, size, PROT_READ | PROT_WRITE | PROT_EXEC) == 0) *known = page;
    return *known == page;
}

/* A call whose counter is full has nothing more to tell, and in a hot loop it takes most of the run's time.
   So it becomes an instruction that does nothing, in one store, which is safe while other threads run it. */
static __attribute__((noinline)) void retire(uint8_t *after, uintptr_t callee) {
    int32_t operand;
    __builtin_memcpy(&operand, after - 4, 4);
#if defined(__x86_64__)
    if (after[-5] == 0xe8 && (uintptr_t)(after + operand) == callee && open_page(after - 5)) after[-5] = 0xa9;
#elif defined(__aarch64__)
    if ((uint32_t)operand == (0x94000000 | ((callee - (uintptr_t)(after - 4)) >> 2 & 0x3ffffff)) && open_page(after - 4)) {
        *(volatile uint32_t *)(after - 4) = 0xd503201f;
        __builtin___clear_cache((char *)after - 4, (char *)after);
    }
#endif
}

#define COUNT(counter, callee) ((counter) == UINT8_MAX ? retire(CALLER, (uintptr_t)&callee) : (void)(counter)++)

/* From gcc, for each block. */
OWN void __sanitizer_cov_trace_pc(void) {
    uint8_t *counter = &shared->counters[number_of(CALLER) % EDGE_COUNT];
    COUNT(*counter, __sanitizer_cov_trace_pc);
}

/* From LLVM, which has a guard for each edge. */
OWN void __sanitizer_cov_trace_pc_guard_init(uint32_t *guard, const uint32_t *end) {
    static uint32_t numbered;
    for (; guard < end && *guard == 0; guard++) *guard = ++numbered;
}

OWN void __sanitizer_cov_trace_pc_guard(const uint32_t *guard) { COUNT(shared->counters[*guard % EDGE_COUNT], __sanitizer_cov_trace_pc_guard); }

static void put(uint8_t *side, const uint8_t *bytes, size_t most, int is_string, int mark) {
    size_t length = 0;
    for (; length < most && length < WORD && !(is_string && !bytes[length]); length++) side[1 + length] = bytes[length];
    side[0] = (uint8_t)((int)length | mark);
}

static void note(const void *seen, const void *wanted, size_t most, int is_string, int mark) {
    uint8_t(*sides)[1 + WORD] = shared->operands[shared->noted++ % OPERAND_COUNT];
    put(sides[0], seen, most, is_string, mark);
    put(sides[1], wanted, most, is_string, mark);
}

#define HITS comparisons[number_of(CALLER) % sizeof comparisons]
#define IS_NOTED(hits) (shared->wants_operands && (hits) < NOTES_A_SITE)

#define COMPARISON(size, type)                                                                    \
    OWN void __sanitizer_cov_trace_const_cmp##size(type wanted, type seen) {                      \
        if (IS_NOTED(HITS) && seen != wanted) note(&seen, &wanted, size, 0, NUMERIC);             \
        COUNT(HITS, __sanitizer_cov_trace_const_cmp##size);                                       \
    }                                                                                             \
    OWN void __sanitizer_cov_trace_cmp##size(void) { COUNT(HITS, __sanitizer_cov_trace_cmp##size); }
COMPARISON(1, uint8_t)
COMPARISON(2, uint16_t)
COMPARISON(4, uint32_t)
COMPARISON(8, uint64_t)
OWN void __sanitizer_cov_trace_cmpf(void) { COUNT(HITS, __sanitizer_cov_trace_cmpf); }
OWN void __sanitizer_cov_trace_cmpd(void) { COUNT(HITS, __sanitizer_cov_trace_cmpd); }

/* `cases` holds their number, their width and then each one. Of a long list, an even sample is noted. The value that
   was seen decides where the sample starts, so that other inputs lead to the rest. */
OWN void __sanitizer_cov_trace_switch(uint64_t seen, const uint64_t *cases) {
    if (IS_NOTED(2 * HITS)) {
        uint64_t stride = cases[0] / MOST_CASES + 1;
        for (uint64_t i = seen % stride; i < cases[0]; i += stride) note(&seen, &cases[2 + i], 8, 0, NUMERIC);
    }
    COUNT(HITS, __sanitizer_cov_trace_switch);
}

/* The linker sends the program's calls of these here. One site often walks a whole table of names. */
#define WRAP(name, is_string, parameters, arguments, most)                                \
    int __real_##name parameters;                                                         \
    OWN int __wrap_##name parameters {                                                    \
        int order = __real_##name arguments;                                              \
        if (shared->wants_operands && order != 0) note(a, b, most, is_string, 0);         \
        return order;                                                                     \
    }
WRAP(strcmp, 1, (const char *a, const char *b), (a, b), WORD)
WRAP(strcasecmp, 1, (const char *a, const char *b), (a, b), WORD)
WRAP(strncmp, 1, (const char *a, const char *b, size_t n), (a, b, n), n)
WRAP(strncasecmp, 1, (const char *a, const char *b, size_t n), (a, b, n), n)
WRAP(memcmp, 0, (const void *a, const void *b, size_t n), (a, b, n), n)
WRAP(bcmp, 0, (const void *a, const void *b, size_t n), (a, b, n), n)
