/* A very small HTTP server. See README.md. */

#define _GNU_SOURCE
#include <arpa/inet.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { MAX_NOTES = 16, MAX_NAME = 20, MAX_REQUEST = 4096 };

static struct note {
    char name[MAX_NAME + 1], text[MAX_REQUEST];
    int length;
} notes[MAX_NOTES];
static int count;
static bool refuses;
static char request[MAX_REQUEST + 1];

static void stop(int number) { (void)number; }

/* Returns the body, or NULL if the request is not all there. */
static const char *receive(int line, int *length) {
    static const char field[] = "\r\nContent-Length: ";
    int filled = 0;
    for (ssize_t got; (got = read(line, request + filled, (size_t)(MAX_REQUEST - filled))) > 0;) {
        request[filled += (int)got] = '\0';
        const char *end = strstr(request, "\r\n\r\n"), *stated = strstr(request, field);
        if (!end) continue;
        const char *digits = stated && stated < end ? stated + strlen(field) : "";
        size_t places = strspn(digits, "0123456789");
        *length = places > 4 ? MAX_REQUEST : places ? atoi(digits) : 0;
        if (end + 4 + *length <= request + filled) return end + 4;
    }
    return NULL;
}

static int answer(int line, const struct note **shown) {
    int length, at = 0;
    const char *body = receive(line, &length), *path = body ? strchr(request, ' ') : NULL;
    if (!path || path[1] != '/') return 400;
    size_t size = strspn(path + 2, "abcdefghijklmnopqrstuvwxyz");
    if (size < 1 || size > MAX_NAME || path[2 + size] != ' ') return 400;
    while (at < count && (strlen(notes[at].name) != size || memcmp(notes[at].name, path + 2, size) != 0)) at++;
    bool is_new = at == count;
    if (strncmp(request, "PUT ", 4) == 0) {
        if (is_new ? count == MAX_NOTES : refuses) return is_new ? 507 : 409;
        snprintf(notes[at].name, sizeof notes[at].name, "%.*s", (int)size, path + 2);
        memcpy(notes[at].text, body, (size_t)(notes[at].length = length));
        count += is_new;
        return is_new ? 201 : 200;
    }
    bool deletes = strncmp(request, "DELETE ", 7) == 0;
    if (!deletes && strncmp(request, "GET ", 4) != 0) return 400;
    if (is_new) return 404;
    if (deletes) notes[at] = notes[--count];
    else *shown = &notes[at];
    return 200;
}

static void serve(int listener) {
    struct sockaddr_in caller = {0};
    int line = accept(listener, (struct sockaddr *)&caller, &(socklen_t){sizeof caller});
    const struct note *shown = NULL;
    int status = answer(line, &shown), length = shown ? shown->length : 0;
    char date[40];
    struct tm now;
    strftime(date, sizeof date, "%a, %d %b %Y %H:%M:%S GMT", gmtime_r(&(time_t){time(NULL)}, &now));
    dprintf(line, "HTTP/1.0 %d \r\nDate: %s\r\nContent-Length: %d\r\n\r\n", status, date, length);
    if (shown) send(line, shown->text, (size_t)length, 0);
    close(line);
    printf("%d to 127.0.0.1:%d\n", status, ntohs(caller.sin_port));
}

int main(int argc, char **argv) {
    bool helps = argc == 2 && strcmp(argv[1], "--help") == 0;
    refuses = argc > 1 && strcmp(argv[1], "-r") == 0;
    const char *port = argc == 2 + refuses ? argv[argc - 1] : "";
    if (!*port || strlen(port) > 5 || port[strspn(port, "0123456789")] || atoi(port) > 65535) {
        fputs("Usage: jot [-r] PORT\n", helps ? stdout : stderr);
        return helps ? 0 : 2;
    }
    sigset_t stoppers, none;
    sigemptyset(&none);
    sigemptyset(&stoppers);
    sigaddset(&stoppers, SIGTERM);
    sigaddset(&stoppers, SIGINT);
    sigprocmask(SIG_BLOCK, &stoppers, NULL);
    signal(SIGTERM, stop);
    signal(SIGINT, stop);
    signal(SIGPIPE, SIG_IGN);
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons((uint16_t)atoi(port)), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, (struct sockaddr *)&address, sizeof address) != 0 || listen(listener, 8) != 0) return 3;
    getsockname(listener, (struct sockaddr *)&address, &(socklen_t){sizeof address});
    printf("listening on 127.0.0.1:%d\n", ntohs(address.sin_port));
    while (ppoll(&(struct pollfd){listener, POLLIN, 0}, 1, NULL, &none) > 0) serve(listener);
    printf("%d notes\n", count);
    return 0;
}
