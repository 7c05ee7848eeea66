/* Chooses lines of a file on a terminal. See README.md. */

#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

enum { MAX_LINES = 1000, MAX_LENGTH = 200 };

static char lines[MAX_LINES][MAX_LENGTH + 1];
static bool marked[MAX_LINES], numbered;
static int count, current, top, marks, keyboard;

static void load(FILE *file) {
    int length = -1;
    for (int c; count < MAX_LINES && (c = getc(file)) != EOF;) {
        if (length < 0) length = 0;
        if (c == '\n') count++, length = -1;
        else if (length < MAX_LENGTH) lines[count][length++] = (char)(c >= ' ' && c <= '~' ? c : '?');
    }
    count += length >= 0;
}

static void draw(int cols, int height) {
    char text[MAX_LENGTH + 32];
    if (current < top) top = current;
    if (current >= top + height) top = current - height + 1;
    printf("\033[H\033[2J");
    for (int at = top; at < top + height; at++) {
        if (at < count) {
            if (numbered) snprintf(text, sizeof text, "%3d %.200s", at + 1, lines[at]);
            else snprintf(text, sizeof text, "%.200s", lines[at]);
            printf("%s%s%c%.*s\033[m", at == current ? "\033[7m" : "", marked[at] ? "\033[32m" : "", marked[at] ? '*' : ' ', cols - 2, text);
        }
        printf("\n");
    }
    snprintf(text, sizeof text, "%d/%d, %d marked", current + 1, count, marks);
    printf("\033[1m%.*s\033[m", cols - 1, text);
    fflush(stdout);
}

static int next_byte(void) {
    unsigned char byte;
    return read(keyboard, &byte, 1) == 1 ? byte : 'q';
}

static int next_key(void) {
    int key = next_byte();
    if (key != '\033') return key;
    if (next_byte() != '[') return 0;
    do key = next_byte();
    while (key < '@');
    return key == 'A' ? 'k' : key == 'B' ? 'j' : 0;
}

static bool choose(void) {
    struct winsize size;
    struct termios before, raw;
    keyboard = open("/dev/tty", O_RDONLY);
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || tcgetattr(keyboard, &before) != 0) return false;
    raw = before;
    raw.c_lflag &= ~(tcflag_t)(ICANON | ECHO | ISIG);
    tcsetattr(keyboard, TCSANOW, &raw);
    printf("\033[?1049h");
    int key;
    do {
        draw(size.ws_col, size.ws_row > 1 ? size.ws_row - 1 : 1);
        key = next_key();
        if (key == 'j' && current + 1 < count) current++;
        if (key == 'k' && current > 0) current--;
        if (key == 'g') current = 0;
        if (key == 'G') current = count - 1;
        if (key == ' ') marks += (marked[current] = !marked[current]) ? 1 : -1;
    } while (key != 'q' && key != '\n');
    printf("\033[?1049l");
    tcsetattr(keyboard, TCSANOW, &before);
    return key == '\n';
}

int main(int argc, char **argv) {
    bool helps = argc == 2 && strcmp(argv[1], "--help") == 0;
    numbered = argc > 1 && strcmp(argv[1], "-n") == 0;
    if (helps || argc != 2 + numbered) {
        fputs("Usage: pick [-n] FILE\n", helps ? stdout : stderr);
        return helps ? 0 : 2;
    }
    FILE *file = fopen(argv[argc - 1], "rb");
    if (file) {
        load(file);
        fclose(file);
    }
    if (count == 0) {
        fputs("pick: nothing to pick from\n", stderr);
        return 2;
    }
    bool all = !isatty(STDOUT_FILENO);
    if (!all && !choose()) return 1;
    for (int at = 0; at < count; at++)
        if (all || (marks ? marked[at] : at == current)) puts(lines[at]);
    return 0;
}
