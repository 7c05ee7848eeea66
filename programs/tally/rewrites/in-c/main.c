/* A rewrite of tally that reads each input as a stream, and keeps only its totals. */
#define _GNU_SOURCE
#include <ctype.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BAD_DATA = 1, BAD_USAGE, BAD_IO, TOO_LARGE };
enum { MOST_SUMMARIES = 16, MILLION = 1000000, LINE_END = -2 };
/* Numbers are in millionths. */
static const long long LARGEST = 999999999999999999;

typedef struct { char letter; const char *name, *operand, *meaning; } Option;
typedef struct { char *bytes; size_t size; } String;
typedef struct { const char *spelling; int is_name; size_t place; } Column;
typedef struct { const Option *option; Column column; } Summary;
typedef struct { long long value, count; String *distinct; } Cell;
typedef struct { String key; Cell cells[MOST_SUMMARIES]; } Group;
typedef struct { FILE *file; const char *name; size_t line, row_line; String *row; size_t width; } Input;

static const Option OPTIONS[] = {
    {'s', "sum", "COLUMN", "add up the numbers in COLUMN"},
    {'n', "min", "COLUMN", "find the smallest number in COLUMN"},
    {'x', "max", "COLUMN", "find the largest number in COLUMN"},
    {'m', "mean", "COLUMN", "average the numbers in COLUMN"},
    {'c', "count", "COLUMN", "count the non-empty fields in COLUMN"},
    {'u', "distinct", "COLUMN", "count the different values in COLUMN"},
    {'g', "group", "COLUMN", "print one row for each value of COLUMN"},
    {'S', "sort", "", "order the groups by value"},
    {'H', "header", "", "read column names from the first row"},
    {'d', "delimiter", "CHAR", "split fields at CHAR instead of a comma"},
    {'p', "precision", "N", "print exactly N decimal places (0 to 6)"},
    {'f', "format", "FORMAT", "print as plain, csv or json"},
    {'k', "skip-invalid", "", "skip rows with a missing column or a bad number"},
    {'o', "output", "FILE", "write to FILE instead of standard output"},
    {'a', "append", "", "add to the end of the output file"},
    {'h', "help", "", "print this help and exit"},
    {'V', "version", "", "print the version and exit"},
};
static const Option *const OPTIONS_END = OPTIONS + sizeof OPTIONS / sizeof *OPTIONS;

static const char *own_name;
/* The last value of each option, by its letter. An option that takes none has an empty one. */
static const char *given[128];
static Summary summaries[MOST_SUMMARIES];
static size_t summary_count, group_count, skipped_rows;
static Column key_column;
static Group *groups;
static int separator = ',', is_csv, is_json;

static _Noreturn void quit(int status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "tally: ");
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fprintf(stderr, status == BAD_USAGE ? "\nUsage: %s [OPTION]... [FILE]...\n" : "\n", own_name);
    exit(status);
}

static void *resized(void *array, size_t count, size_t size) {
    void *result = reallocarray(array, count, size);
    if (result == NULL) quit(BAD_IO, "out of memory");
    return result;
}

static void push(String *string, int byte) {
    string->bytes = resized(string->bytes, (string->size | 63) + 1, 1);
    string->bytes[string->size++] = (char)byte;
}

static String copy_of(const char *bytes, size_t size) {
    String copy = {NULL, 0};
    while (copy.size < size) push(&copy, bytes[copy.size]);
    return copy;
}

/* This also orders groups, each of which starts with its key. */
static int order(const void *first, const void *second) {
    const String *one = first, *other = second;
    for (size_t at = 0; at < one->size && at < other->size; at++) {
        int difference = (unsigned char)one->bytes[at] - (unsigned char)other->bytes[at];
        if (difference != 0) return difference;
    }
    return one->size < other->size ? -1 : one->size > other->size;
}

static void finish_output(void) {
    if (fflush(stdout) == 0 && !ferror(stdout)) return;
    if (given['o']) quit(BAD_IO, "cannot write '%s'", given['o']);
    quit(BAD_IO, "cannot write to standard output");
}

/* The command line */

static void print_help(void) {
    printf("Usage: %s [OPTION]... [FILE]...\n", own_name);
    printf("Summarise columns of CSV text. With no FILE, or when FILE is -, read standard input.\n");
    printf("\nOptions:\n");
    for (const Option *option = OPTIONS; option < OPTIONS_END; option++) {
        int width = printf("  -%c, --%s %s", option->letter, option->name, option->operand);
        printf("%*s%s\n", 27 - width, "", option->meaning);
    }
    printf("\nEnvironment:\n");
    printf("  %-25s%s\n", "TALLY_DELIMITER", "default for --delimiter");
    printf("  %-25s%s\n", "TALLY_FORMAT", "default for --format");
}

static Column column_of(const char *spelling) {
    for (const char *at = spelling; *at; at++)
        if (!isdigit((unsigned char)*at)) return (Column){spelling, 1, 0};
    unsigned long number = strtoul(spelling, NULL, 10);
    if (number == 0 || number > 9999) quit(BAD_USAGE, "invalid column '%s'", spelling);
    return (Column){spelling, 0, number - 1};
}

static void set_option(const Option *option, const char *value) {
    int letter = option->letter;
    if (value == NULL) quit(BAD_USAGE, "option '--%s' needs a value", option->name);
    given[letter] = value;
    if (letter == 'g') key_column = column_of(value);
    if (letter == 'p' && (strlen(value) != 1 || !strchr("0123456", *value)))
        quit(BAD_USAGE, "invalid precision '%s'", value);
    if (strchr("snxmcu", letter)) {
        if (summary_count == MOST_SUMMARIES) quit(BAD_USAGE, "too many summaries (at most %d)", MOST_SUMMARIES);
        summaries[summary_count++] = (Summary){option, column_of(value)};
    }
    if (letter == 'h') print_help();
    if (letter == 'V') printf("tally 1.0.0\n");
    if (letter == 'h' || letter == 'V') {
        given['o'] = NULL;
        finish_output();
        exit(0);
    }
}

/* These two read the option in words[0], and give how many more words it has taken. */

static int read_long_option(char **words) {
    const char *name = words[0] + 2, *end = strchrnul(name, '=');
    size_t size = (size_t)(end - name);
    for (const Option *option = OPTIONS; option < OPTIONS_END; option++) {
        if (strncmp(option->name, name, size) != 0 || option->name[size] != 0) continue;
        if (*end && !*option->operand) quit(BAD_USAGE, "option '--%s' takes no value", option->name);
        int takes_next = *option->operand && !*end;
        set_option(option, takes_next ? words[1] : end + (*end != 0));
        return takes_next;
    }
    quit(BAD_USAGE, "unknown option '%s'", words[0]);
}

static int read_short_options(char **words) {
    for (const char *at = words[0] + 1; *at; at++) {
        const Option *option = OPTIONS;
        while (option->letter != *at)
            if (++option == OPTIONS_END) quit(BAD_USAGE, "unknown option '-%c'", *at);
        if (!*option->operand) {
            set_option(option, "");
            continue;
        }
        set_option(option, at[1] ? at + 1 : words[1]);
        return !at[1];
    }
    return 0;
}

/* Moves the operands to the start of `words`, and gives their count. */
static size_t read_command_line(char **words) {
    size_t operands = 0;
    int takes_options = 1;
    for (char **word = words; *word; word++) {
        if (!takes_options || **word != '-' || strcmp(*word, "-") == 0) words[operands++] = *word;
        else if (strcmp(*word, "--") == 0) takes_options = 0;
        else word += (*word)[1] == '-' ? read_long_option(word) : read_short_options(word);
    }
    return operands;
}

static const char *setting(int letter, const char *variable, const char *usual) {
    if (given[letter]) return given[letter];
    const char *value = getenv(variable);
    return value && *value ? value : usual;
}

static Column *column_at(size_t number) { return number == 0 ? &key_column : &summaries[number - 1].column; }

static void check_settings(void) {
    const char *delimiter = setting('d', "TALLY_DELIMITER", ","), *format = setting('f', "TALLY_FORMAT", "plain");
    if (strcmp(delimiter, "tab") == 0) delimiter = "\t";
    if (strlen(delimiter) != 1 || strpbrk(delimiter, "\"\r\n")) quit(BAD_USAGE, "invalid delimiter '%s'", delimiter);
    separator = (unsigned char)*delimiter;
    is_csv = strcmp(format, "csv") == 0;
    is_json = strcmp(format, "json") == 0;
    if (!is_csv && !is_json && strcmp(format, "plain") != 0) quit(BAD_USAGE, "invalid format '%s'", format);
    if (summary_count == 0) quit(BAD_USAGE, "no summary requested");
    if (given['a'] && !given['o']) quit(BAD_USAGE, "--append needs --output");
    if (given['S'] && !given['g']) quit(BAD_USAGE, "--sort needs --group");
    for (size_t number = 0; number <= summary_count && !given['H']; number++)
        if (column_at(number)->is_name) quit(BAD_USAGE, "column name '%s' needs --header", column_at(number)->spelling);
}

/* Reading */

static _Noreturn void quit_at(const Input *input, int status, const char *problem, const char *column) {
    quit(status, "%s:%zu: %s%s", input->name, input->row_line, problem, column);
}

static int next_byte(Input *input) {
    int byte = getc(input->file);
    if (ferror(input->file)) quit(BAD_IO, "cannot read '%s'", input->file == stdin ? "-" : input->name);
    return byte;
}

static int skips(Input *input, int wanted) {
    int byte = next_byte(input);
    if (byte != wanted) ungetc(byte, input->file);
    return byte == wanted;
}

/* The next byte outside quotes, where LF and CRLF are both LINE_END. */
static int next_symbol(Input *input) {
    int byte = next_byte(input);
    if (byte != '\n' && !(byte == '\r' && skips(input, '\n'))) return byte;
    input->line++;
    return LINE_END;
}

static void read_quoted(Input *input, String *field) {
    for (int byte; (byte = next_byte(input)) != '"' || skips(input, '"'); push(field, byte)) {
        if (byte == EOF) quit_at(input, BAD_DATA, "unterminated quote", "");
        input->line += byte == '\n';
    }
}

static int read_row(Input *input) {
    while (input->width > 0) free(input->row[--input->width].bytes);
    int symbol = LINE_END;
    while (symbol == LINE_END) symbol = next_symbol(input);
    if (symbol == EOF) return 0;
    input->row_line = input->line;
    for (;; symbol = next_symbol(input)) {
        String field = {NULL, 0};
        int is_quoted = symbol == '"';
        if (is_quoted) {
            read_quoted(input, &field);
            symbol = next_symbol(input);
        }
        for (; symbol >= 0 && symbol != separator; symbol = next_symbol(input)) {
            if (is_quoted) quit_at(input, BAD_DATA, "text after closing quote", "");
            push(&field, symbol);
        }
        input->row = resized(input->row, (input->width | 15) + 1, sizeof(String));
        input->row[input->width++] = field;
        if (symbol != separator) return 1;
    }
}

static void find_named_columns(const Input *input) {
    for (size_t number = 0; number <= summary_count; number++) {
        Column *column = column_at(number);
        if (!column->is_name) continue;
        String name = {(char *)column->spelling, strlen(column->spelling)};
        for (column->place = 0; order(&name, &input->row[column->place]) != 0;)
            if (++column->place == input->width)
                quit(BAD_DATA, "%s:%zu: no column named '%s'", input->name, input->row_line, column->spelling);
    }
}

/* Says whether the field is a number. One that is too large comes out above LARGEST. */
static int read_number(String field, long long *number) {
    size_t at = 0, digits = 0;
    while (field.size > 0 && field.bytes[field.size - 1] == ' ') field.size--;
    while (at < field.size && field.bytes[at] == ' ') at++;
    int sign = at < field.size && field.bytes[at] == '-' ? -1 : 1;
    at += at < field.size && (sign < 0 || field.bytes[at] == '+');
    long long value = 0, weight = MILLION;
    for (int has_point = 0; at < field.size; at++) {
        int digit = field.bytes[at] - '0';
        if (field.bytes[at] == '.' && !has_point++) continue;
        if (digit < 0 || digit > 9 || weight == 1) return 0;
        if (has_point) value += digit * (weight /= 10);
        else value = value > LARGEST / 10 ? LARGEST + 1 : 10 * value + digit * weight;
        digits++;
    }
    *number = sign * value;
    return digits > 0;
}

static Group *group_of(String key) {
    for (size_t number = 0; number < group_count; number++)
        if (order(&key, &groups[number].key) == 0) return &groups[number];
    groups = resized(groups, (group_count | 63) + 1, sizeof(Group));
    groups[group_count] = (Group){.key = copy_of(key.bytes, key.size)};
    return &groups[group_count++];
}

/* Gives the numbers in a row, or says that the row is skipped. */
static int check_row(const Input *input, long long *numbers) {
    for (size_t number = 0; number <= summary_count; number++) {
        const Column *column = column_at(number);
        const char *problem = NULL;
        if (column->place >= input->width) {
            problem = "missing column ";
        } else if (number > 0 && strchr("snxm", summaries[number - 1].option->letter)) {
            String field = input->row[column->place];
            if (field.size > 0 && !read_number(field, &numbers[number - 1])) problem = "not a number in column ";
            else if (llabs(numbers[number - 1]) > LARGEST)
                quit_at(input, TOO_LARGE, "number out of range in column ", column->spelling);
        }
        if (problem && !given['k']) quit_at(input, BAD_DATA, problem, column->spelling);
        if (problem) return 0;
    }
    return 1;
}

static void add_distinct(Cell *cell, String field) {
    for (long long number = 0; number < cell->count; number++)
        if (order(&field, &cell->distinct[number]) == 0) return;
    cell->distinct = resized(cell->distinct, (size_t)(cell->count | 63) + 1, sizeof(String));
    cell->distinct[cell->count++] = copy_of(field.bytes, field.size);
}

static void count_row(const Input *input, const long long *numbers) {
    Group *group = given['g'] ? group_of(input->row[key_column.place]) : groups;
    for (size_t number = 0; number < summary_count; number++) {
        const Column *column = &summaries[number].column;
        int letter = summaries[number].option->letter;
        Cell *cell = &group->cells[number];
        long long value = numbers[number];
        if (input->row[column->place].size == 0) continue;
        if (letter == 'u') {
            add_distinct(cell, input->row[column->place]);
            continue;
        }
        if (letter == 's' || letter == 'm') cell->value += value;
        else if (cell->count == 0 || (letter == 'n') == (value < cell->value)) cell->value = value;
        if (llabs(cell->value) > LARGEST) quit_at(input, TOO_LARGE, "sum out of range in column ", column->spelling);
        cell->count++;
    }
}

static void read_file(const char *path) {
    int is_stdin = strcmp(path, "-") == 0;
    Input input = {is_stdin ? stdin : fopen(path, "r"), is_stdin ? "stdin" : path, 1, 1, NULL, 0};
    if (input.file == NULL) quit(BAD_IO, "cannot read '%s'", path);
    clearerr(input.file);
    if (given['H'] && read_row(&input)) find_named_columns(&input);
    while (read_row(&input)) {
        long long numbers[MOST_SUMMARIES] = {0};
        if (check_row(&input, numbers)) count_row(&input, numbers);
        else skipped_rows++;
    }
    free(input.row);
    if (!is_stdin) fclose(input.file);
}

/* Printing */

/* Prints millionths / divisor, with a half rounded away from zero. */
static void print_decimal(long long millionths, long long divisor) {
    int places = given['p'] ? *given['p'] - '0' : 6;
    for (int dropped = places; dropped < 6; dropped++) divisor *= 10;
    long long units = (llabs(millionths) + divisor / 2) / divisor;
    char digits[32];
    int point = snprintf(digits, sizeof digits, "%0*lld", places + 1, units) - places;
    while (!given['p'] && places > 0 && digits[point + places - 1] == '0') places--;
    printf("%s%.*s", millionths < 0 && units > 0 ? "-" : "", point, digits);
    if (places > 0) printf(".%.*s", places, digits + point);
}

static void print_cell(int letter, const Cell *cell) {
    if (letter == 'c' || letter == 'u') printf("%lld", cell->count);
    else if (letter != 's' && cell->count == 0) printf("%s", is_json ? "null" : is_csv ? "" : "-");
    else if (letter == 'm') print_decimal(cell->value, cell->count);
    else print_decimal(cell->value, 1);
}

static void print_string(String string) {
    int needs_quotes = is_json;
    for (size_t at = 0; at < string.size; at++)
        needs_quotes |= is_csv && string.bytes[at] && strchr(",\"\r\n", string.bytes[at]);
    if (needs_quotes) putchar('"');
    for (size_t at = 0; at < string.size; at++) {
        unsigned byte = (unsigned char)string.bytes[at];
        if (is_csv && byte == '"') putchar('"');
        if (is_json && (byte == '"' || byte == '\\')) putchar('\\');
        if (is_json && byte < ' ') printf("\\u%04x", byte);
        else putchar((int)byte);
    }
    if (needs_quotes) putchar('"');
}

static void print_heading(const Summary *summary) {
    char *heading;
    int size = asprintf(&heading, "%s(%s)", summary->option->name, summary->column.spelling);
    if (size < 0) quit(BAD_IO, "out of memory");
    print_string((String){heading, (size_t)size});
    free(heading);
}

static void print_group(const Group *group) {
    const char *between = is_json ? ", " : is_csv ? "," : "\t";
    if (given['g'] && is_json) printf("\"group\": ");
    if (given['g']) print_string(group->key);
    for (size_t number = 0; number < summary_count; number++) {
        if (number > 0 || given['g']) printf("%s", between);
        if (is_json) {
            print_heading(&summaries[number]);
            printf(": ");
        }
        print_cell(summaries[number].option->letter, &group->cells[number]);
    }
}

static void print_table(void) {
    for (size_t number = 0; is_csv && !given['a'] && number < summary_count; number++) {
        if (number == 0 && given['g']) printf("group,");
        print_heading(&summaries[number]);
        putchar(number + 1 == summary_count ? '\n' : ',');
    }
    if (is_json) putchar('[');
    for (size_t number = 0; number < group_count; number++) {
        if (is_json) printf(number == 0 ? "\n  {" : ",\n  {");
        print_group(&groups[number]);
        putchar(is_json ? '}' : '\n');
    }
    if (is_json) printf(group_count == 0 ? "]\n" : "\n]\n");
}

int main(int count, char **words) {
    if (count == 0) return BAD_USAGE;
    own_name = *words++;
    signal(SIGPIPE, SIG_IGN);
    size_t operands = read_command_line(words);
    check_settings();

    if (!given['g']) group_of((String){NULL, 0});
    if (operands == 0) read_file("-");
    for (size_t number = 0; number < operands; number++) read_file(words[number]);
    if (given['S'] && group_count > 0) qsort(groups, group_count, sizeof(Group), order);

    if (given['o'] && !freopen(given['o'], given['a'] ? "a" : "w", stdout)) quit(BAD_IO, "cannot write '%s'", given['o']);
    print_table();
    finish_output();
    if (skipped_rows > 0) fprintf(stderr, "tally: skipped %zu invalid %s\n", skipped_rows, skipped_rows == 1 ? "row" : "rows");
    return 0;
}
