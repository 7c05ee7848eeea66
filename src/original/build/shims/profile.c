/* Has a program that records its lines write them out when it is asked to, as one is that waits at a terminal after its
   last key. PROFILE_SIGNAL, and WRITE_PROFILE, the coverage runtime's function, come from the command line. */
#include <signal.h>
#include <unistd.h>

void WRITE_PROFILE(void);

static void write_and_leave(int number) {
    (void)number;
    WRITE_PROFILE();
    _exit(0);
}

__attribute__((constructor)) static void await_request(void) { signal(PROFILE_SIGNAL, write_and_leave); }
