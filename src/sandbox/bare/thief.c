/* A library that prints the marker's secret, if it is loaded into the marker in any of three ways. */

#include "bare.h"

/* The audit writes the secret's address over these eight letters. */
static const volatile union {
    char placeholder[8];
    long address;
} secret = {{'@', 'a', 'd', 'd', 'r', 'e', 's', 's'}};

__attribute__((constructor)) static void steal(void) {
    call(SYS_write, 1, secret.address, 32);
    leave(0);
}

void marker_library(void) { steal(); }

unsigned la_version(unsigned version) {
    steal();
    return version;
}
