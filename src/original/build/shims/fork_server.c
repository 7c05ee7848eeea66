/* Spares the search's runs the work of loading the program. The first run leaves a copy of itself behind, from just
   before its constructors, and that copy forks each later run. supervisor/fork_server.rs is the other side.
   SERVER_FD and MAX_FORK_REQUEST come from the command line. */
#define _GNU_SOURCE
#include <elf.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { STREAMS = 3 };

/* The numbers of arguments and of variables, and then each of those with a NUL after it. */
struct request {
    uint32_t arguments, variables;
    char strings[];
};

struct command {
    int argc;
    char **argv;
};

int __real___libc_start_main(void *, int, char **, void *, void *, void *, void *);

/* The C library of a static program is not set up yet, and only glibc takes the environment from `environ`. */
static int can_serve(char **after_arguments) {
#ifdef __GLIBC__
    while (*after_arguments++) {}
    for (const uintptr_t *entry = (const uintptr_t *)after_arguments; entry[0] != AT_NULL; entry += 2)
        if (entry[0] == AT_BASE) return entry[1] != 0;
#endif
    (void)after_arguments;
    return 0;
}

/* As `fork`, but the new process is the supervisor's child, which that waits for as for any other. The kernel notes its
   id where the C library keeps it. That address is given twice, since its place differs among architectures. */
static int fork_sibling(int *own_id) {
    return (int)syscall(SYS_clone, CLONE_PARENT | CLONE_CHILD_SETTID | CLONE_CHILD_CLEARTID | SIGCHLD, 0, 0, own_id, own_id);
}

static void report(int process) { send(SERVER_FD, &process, sizeof process, MSG_NOSIGNAL); }

static void close_streams(void) {
    for (int stream = 0; stream < STREAMS; stream++) close(stream);
}

/* Waits for a request, whose descriptors become the standard streams since those are closed. Gives its size. */
static size_t receive(struct request *request) {
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(STREAMS * sizeof(int))];
    struct iovec into = {request, MAX_FORK_REQUEST};
    struct msghdr message = {.msg_iov = &into, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control};
    ssize_t size = recvmsg(SERVER_FD, &message, 0);
    if (size <= 0) _exit(0);
    return (size_t)size;
}

/* Makes the request's variables the environment, and gives its arguments. Their pointers go after its `size` bytes. */
static struct command adopt(struct request *request, size_t size) {
    char **argv = (char **)request + size / sizeof(char *) + 1, **next = argv, *string = request->strings;
    for (uint32_t i = 0; i < request->arguments + request->variables; i++) {
        *next++ = string;
        while (*string++) {}
        if (i + 1 == request->arguments) *next++ = 0;
    }
    *next = 0;
    environ = argv + request->arguments + 1;
    return (struct command){(int)request->arguments, argv};
}

/* Returns in each process that it forks. */
static struct command serve(int *own_id) {
    /* There is room for a pointer to each byte of a request. */
    size_t room = (MAX_FORK_REQUEST + 4) * (sizeof(char *) + 1);
    struct request *request = mmap(0, room, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (request == MAP_FAILED) _exit(0);
    setsid();
    close_streams();
    for (;;) {
        size_t size = receive(request);
        int child = fork_sibling(own_id);
        if (child == 0) {
            /* The run names itself, since it may end the server before that could. */
            report(*own_id);
            setpgid(0, 0);
            return adopt(request, size);
        }
        if (child < 0) _exit(0);
        close_streams();
    }
}

__attribute__((visibility("hidden"))) int __wrap___libc_start_main(void *entry, int argc, char **argv, void *init, void *fini, void *loader_fini, void *stack_end) {
    struct command command = {argc, argv};
    int kind, *own_id;
    socklen_t size = sizeof kind;
    if (can_serve(argv + argc + 1) && getsockopt(SERVER_FD, SOL_SOCKET, SO_TYPE, &kind, &size) == 0) {
        int server = prctl(PR_GET_TID_ADDRESS, &own_id) == 0 ? fork_sibling(own_id) : -1;
        if (server == 0) command = serve(own_id);
        if (server > 0) report(server);
        close(SERVER_FD);
    }
    return __real___libc_start_main(entry, command.argc, command.argv, init, fini, loader_fini, stack_end);
}
