/* Preloaded into the original, to change what no sandbox can: the date, how long things take, the CPUs that the
 * C library counts, and how it buffers files. CLONEJUDGE_VARY says which, by the letters d, l, c and b. A number there
 * is the seconds that the date moves by, in place of the usual. It also tells the supervisor what the original has read
 * that may vary. */

#include <sys/stat.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#include "bare.h"

/* Every field of the date and the time changes, and the day of the week. */
static const long SHIFT = ((435 * 24 + 7) * 60 + 23) * 60 + 17;
/* Under load each reading of a clock is later than the last: the first few by much, and many more by over a
 * millisecond. There is a bound, since a wait until some time grows by all of it. */
static const long LONG_DELAY = 37 * 1000 * 1000, LONG_DELAYS = 8, DELAY = 1100 * 1000, DELAYS = 500;
static const long SECOND = 1000 * 1000 * 1000;
/* As in protocol.rs. */
enum { EDGE_DESCRIPTOR = 197 };
/* As _IOLBF in stdio.h, in both glibc and musl. */
enum { BY_LINE = 1 };
/* What the supervisor can be told, each in a counter of its own. */
enum news { IS_LOADED, DATE_WAS_READ, CHANCE_WAS_READ, KINDS_OF_NEWS };

extern char **environ __attribute__((weak));
extern long __sysconf(int) __attribute__((weak));
extern void *dlsym(void *, const char *) __attribute__((weak));
extern int *__errno_location(void) __attribute__((weak));
extern void *_IO_fopen(const char *, const char *) __attribute__((weak));
extern void *_IO_fdopen(int, const char *) __attribute__((weak));
extern int fileno(void *) __attribute__((weak));
extern int setvbuf(void *, char *, int, size_t) __attribute__((weak));

static int shifts, delays, adds_cpu, writes_by_line;
static long chosen_shift;

static void tell(enum news news) {
    static char was_told[KINDS_OF_NEWS];
    if (!was_told[news]) call6(SYS_pwrite64, EDGE_DESCRIPTOR, (long)"\1", 1, news, 0, 0);
    was_told[news] = 1;
}

/* Turns the kernel's answer into the C library's. */
static long answer(long result) {
    if (result >= 0) return result;
    if (__errno_location) *__errno_location() = (int)-result;
    return -1;
}

__attribute__((constructor)) static void begin(void) {
    for (char **variable = &environ ? environ : NULL; variable && *variable; variable++) {
        const char *at = *variable, *name = "CLONEJUDGE_VARY=";
        while (*name && *at == *name) at++, name++;
        for (; !*name && *at; at++) {
            shifts |= *at == 'd', delays |= *at == 'l', adds_cpu |= *at == 'c', writes_by_line |= *at == 'b';
            if (*at >= '0' && *at <= '9') chosen_shift = 10 * chosen_shift + (*at - '0');
        }
    }
    tell(IS_LOADED);
}

int clock_gettime(clockid_t which, struct timespec *now) {
    if (call(SYS_clock_gettime, which, (long)now, 0) < 0) return -1;
    tell(CHANCE_WAS_READ);
    if (shifts && (which == CLOCK_REALTIME || which == CLOCK_REALTIME_COARSE || which == CLOCK_TAI)) {
        tell(DATE_WAS_READ);
        now->tv_sec += chosen_shift ? chosen_shift : SHIFT;
    }
    if (delays) {
        static long readings;
        if (readings < LONG_DELAYS + DELAYS) readings++;
        long first = readings < LONG_DELAYS ? readings : LONG_DELAYS;
        long later = now->tv_nsec + first * LONG_DELAY + (readings - first) * DELAY;
        now->tv_sec += later / SECOND;
        now->tv_nsec = later % SECOND;
    }
    return 0;
}

static struct timespec reading(clockid_t which) {
    struct timespec now = {0, 0};
    clock_gettime(which, &now);
    return now;
}

/* The C library declares the first argument never to be null, which its own function allows. */
int read_day(struct timeval *now, struct timezone *zone) __asm__("gettimeofday");
int read_day(struct timeval *now, struct timezone *zone) {
    struct timespec exact = reading(CLOCK_REALTIME);
    if (now) *now = (struct timeval){exact.tv_sec, exact.tv_nsec / 1000};
    if (zone) *zone = (struct timezone){0, 0};
    return 0;
}

time_t time(time_t *now) {
    time_t seconds = reading(CLOCK_REALTIME).tv_sec;
    if (now) *now = seconds;
    return seconds;
}

int timespec_get(struct timespec *now, int base) {
    *now = reading(CLOCK_REALTIME);
    return base;
}

clock_t clock(void) {
    struct timespec used = reading(CLOCK_PROCESS_CPUTIME_ID);
    return used.tv_sec * CLOCKS_PER_SEC + used.tv_nsec / (SECOND / CLOCKS_PER_SEC);
}

/* The C library's function of this name. An old glibc has no `dlsym`, but it has `alias`. */
static void *replaced(const char *name, void *alias) {
    void *const next = (void *)-1;
    return alias ? alias : dlsym(next, name);
}

/* Makes a stream that writes to a regular file pass on each line at once. */
static void *rebuffered(void *stream, const char *mode) {
    struct stat status = {0};
    if (!writes_by_line || !stream || *mode == 'r') return stream;
    call(SYS_fstat, fileno(stream), (long)&status, 0);
    if (S_ISREG(status.st_mode)) setvbuf(stream, NULL, BY_LINE, 0);
    return stream;
}

void *fopen(const char *path, const char *mode) {
    void *(*real)(const char *, const char *) = replaced("fopen", _IO_fopen);
    return rebuffered(real(path, mode), mode);
}

void *fopen64(const char *path, const char *mode) { return fopen(path, mode); }

void *fdopen(int descriptor, const char *mode) {
    void *(*real)(int, const char *) = replaced("fdopen", _IO_fdopen);
    return rebuffered(real(descriptor, mode), mode);
}

long sysconf(int name) {
    long (*real)(int) = replaced("sysconf", __sysconf);
    int counts = name == _SC_NPROCESSORS_ONLN || name == _SC_NPROCESSORS_CONF;
    /* Two, since the run is also held to one CPU, which some C libraries count. */
    return real(name) + 2 * (counts && adds_cpu);
}

int get_nprocs(void) { return (int)sysconf(_SC_NPROCESSORS_ONLN); }

/* A thread may be bound to one of the CPUs that were added, so no binding is made and none fails. */
static long bind_to_cpus(long thread, size_t size, const void *cpus) { return adds_cpu ? 0 : call(SYS_sched_setaffinity, thread, (long)size, (long)cpus); }

int sched_setaffinity(pid_t thread, size_t size, const void *cpus) { return (int)answer(bind_to_cpus(thread, size, cpus)); }

/* The thread's id is the C library's secret, and which CPU a thread runs on changes no outcome. */
int pthread_setaffinity_np(void) { return 0; }

pid_t getpid(void) {
    tell(CHANCE_WAS_READ);
    return (pid_t)call(SYS_getpid, 0, 0, 0);
}

ssize_t getrandom(void *bytes, size_t count, unsigned flags) {
    tell(CHANCE_WAS_READ);
    return answer(call(SYS_getrandom, (long)bytes, (long)count, flags));
}
