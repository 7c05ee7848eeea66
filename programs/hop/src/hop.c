/* A very small HTTP client. See README.md. */

#define _GNU_SOURCE
#include <arpa/inet.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_REPLY = 65536 };

static char reply[MAX_REPLY + 1];

static int fail(int status, const char *message) {
    fprintf(stderr, "%s\n", message);
    return status;
}

/* Returns the length of the reply, or -1. */
static int ask(int port, const char *name, const char *data) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons((uint16_t)port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int line = socket(AF_INET, SOCK_STREAM, 0), length = 0;
    if (connect(line, (struct sockaddr *)&address, sizeof address) != 0) return -1;
    if (data) dprintf(line, "POST /%s HTTP/1.0\r\nUser-Agent: hop\r\nContent-Length: %zu\r\n\r\n%s", name, strlen(data), data);
    else dprintf(line, "GET /%s HTTP/1.0\r\nUser-Agent: hop\r\n\r\n", name);
    for (ssize_t got; (got = read(line, reply + length, (size_t)(MAX_REPLY - length))) > 0;) length += (int)got;
    close(line);
    reply[length] = '\0';
    return length;
}

int main(int argc, char **argv) {
    static const char usage[] = "Usage: hop [-i] [-L] [-d DATA] PORT NAME", location[] = "\r\nLocation: /";
    static char next[MAX_REPLY];
    bool shows_head = false, follows = false;
    const char *data = NULL;
    int at = 1;
    for (; at < argc; at++) {
        if (strcmp(argv[at], "--help") == 0) return puts(usage) < 0;
        if (strcmp(argv[at], "-i") == 0) shows_head = true;
        else if (strcmp(argv[at], "-L") == 0) follows = true;
        else if (strcmp(argv[at], "-d") == 0 && at + 1 < argc) data = argv[++at];
        else break;
    }
    if (argc - at != 2 || strlen(argv[at]) > 5 || argv[at][strspn(argv[at], "0123456789")]) return fail(2, usage);
    int port = atoi(argv[at]);
    if (port < 1 || port > 65535) return fail(2, usage);
    signal(SIGPIPE, SIG_IGN);
    const char *name = argv[at + 1];
    for (int hops = 0;; hops++) {
        int length = ask(port, name, data);
        if (length < 0) return fail(3, "hop: no connection");
        const char *end = strstr(reply, "\r\n\r\n");
        if (!end || strncmp(reply, "HTTP/1.1 ", 9) != 0 || strspn(reply + 9, "0123456789") != 3) return fail(3, "hop: no reply");
        int status = atoi(reply + 9);
        const char *target = strstr(reply, location);
        if (follows && hops < 3 && target && target < end && ((status >= 301 && status <= 303) || status == 307)) {
            target += strlen(location);
            snprintf(next, sizeof next, "%.*s", (int)strcspn(target, "\r"), target);
            name = next;
            if (status == 303) data = NULL;
            continue;
        }
        const char *start = shows_head ? reply : end + 4;
        fwrite(start, 1, (size_t)(reply + length - start), stdout);
        return status >= 400;
    }
}
