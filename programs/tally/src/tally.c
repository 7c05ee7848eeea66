/* tally: summarise columns of CSV text. README.md is the manual. */
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Numbers are held in millionths. Two within LIMIT can be added without overflow. */
#define PLACES 6
#define ONE INT64_C(1000000)
#define LIMIT INT64_C(999999999999999999)
#define MAX_SUMMARIES 16
#define MAX_COLUMN 9999

enum status { BAD_DATA = 1, BAD_USAGE, IO_FAILURE, OUT_OF_RANGE };
enum kind { SUM, MIN, MAX, MEAN, COUNT, DISTINCT };
enum format { PLAIN, CSV, JSON };

struct text { const char *bytes; size_t length; };
struct column { const char *given; bool named; size_t index; };
struct summary { enum kind kind; struct column column; };
struct total { int64_t value; size_t count; struct text *seen; };
struct group { struct text key; struct total totals[MAX_SUMMARIES]; };
struct reader { const char *name; char *at, *end; size_t line, row_line; };
struct flag { char letter; const char *name, *value, *help; };

/* The summaries come first, in the order of enum kind. */
static const struct flag flags[] = {
    {'s', "sum", "COLUMN", "add up the numbers in COLUMN"},
    {'n', "min", "COLUMN", "find the smallest number in COLUMN"},
    {'x', "max", "COLUMN", "find the largest number in COLUMN"},
    {'m', "mean", "COLUMN", "average the numbers in COLUMN"},
    {'c', "count", "COLUMN", "count the non-empty fields in COLUMN"},
    {'u', "distinct", "COLUMN", "count the different values in COLUMN"},
    {'g', "group", "COLUMN", "print one row for each value of COLUMN"},
    {'S', "sort", NULL, "order the groups by value"},
    {'H', "header", NULL, "read column names from the first row"},
    {'d', "delimiter", "CHAR", "split fields at CHAR instead of a comma"},
    {'p', "precision", "N", "print exactly N decimal places (0 to 6)"},
    {'f', "format", "FORMAT", "print as plain, csv or json"},
    {'k', "skip-invalid", NULL, "skip rows with a missing column or a bad number"},
    {'o', "output", "FILE", "write to FILE instead of standard output"},
    {'a', "append", NULL, "add to the end of the output file"},
    {'h', "help", NULL, "print this help and exit"},
    {'V', "version", NULL, "print the version and exit"},
    {0, NULL, NULL, NULL},
};

static const char *program = "tally";
static struct summary summaries[MAX_SUMMARIES];
static struct column group_by;
static bool sorted, header, skip_invalid, append;
static const char *delimiter_name, *format_name, *output_name;
static char delimiter = ',';
static enum format format = PLAIN;
static int precision = -1;

/* Fields and keys point into the inputs, so all of this lives until exit. */
static const char **files;
static char **inputs;
static struct text *fields;
static struct group *groups;
static size_t summary_count, file_count, input_count, field_count, group_count, skipped;
static FILE *out;

static _Noreturn void fail(enum status status, const char *message, ...) {
    va_list values;
    va_start(values, message);
    fputs("tally: ", stderr);
    vfprintf(stderr, message, values);
    va_end(values);
    fputc('\n', stderr);
    if (status == BAD_USAGE) fprintf(stderr, "Usage: %s [OPTION]... [FILE]...\n", program);
    exit((int)status);
}

/* Makes room for one more item. The capacity doubles whenever the count reaches a power of two. */
static void *grow(void *items, size_t count, size_t size) {
    if ((count & (count - 1)) != 0) return items;
    void *larger = count > SIZE_MAX / 2 / size ? NULL : realloc(items, (count ? count * 2 : 1) * size);
    if (!larger) fail(IO_FAILURE, "out of memory");
    return larger;
}

static struct text text_of(const char *string) { return (struct text){string, strlen(string)}; }

static bool is_digit(char c) { return c >= '0' && c <= '9'; }

static int compare_texts(const void *left, const void *right) {
    const struct text *a = left, *b = right;
    int order = memcmp(a->bytes, b->bytes, a->length < b->length ? a->length : b->length);
    return order ? order : (a->length > b->length) - (a->length < b->length);
}

static int compare_groups(const void *left, const void *right) {
    const struct group *a = left, *b = right;
    return compare_texts(&a->key, &b->key);
}

static void flush_stdout(void) {
    if (fflush(stdout) != 0 || ferror(stdout)) fail(IO_FAILURE, "cannot write to standard output");
}

static void print_help(void) {
    printf("Usage: %s [OPTION]... [FILE]...\n", program);
    puts("Summarise columns of CSV text. With no FILE, or when FILE is -, read standard input.\n\nOptions:");
    for (const struct flag *flag = flags; flag->name; flag++) {
        int padding = 18 - (int)strlen(flag->name);
        printf("  -%c, --%s %-*s%s\n", flag->letter, flag->name, padding, flag->value ? flag->value : "", flag->help);
    }
    puts("\nEnvironment:\n"
         "  TALLY_DELIMITER          default for --delimiter\n"
         "  TALLY_FORMAT             default for --format");
}

static struct column parse_column(const char *given) {
    if (given[strspn(given, "0123456789")] != '\0') return (struct column){given, true, 0};
    size_t number = 0;
    for (const char *digit = given; *digit && number <= MAX_COLUMN; digit++)
        number = number * 10 + (size_t)(*digit - '0');
    if (number < 1 || number > MAX_COLUMN) fail(BAD_USAGE, "invalid column '%s'", given);
    return (struct column){given, false, number - 1};
}

static void apply(const struct flag *flag, const char *value) {
    switch (flag->letter) {
    case 'g': group_by = parse_column(value); break;
    case 'S': sorted = true; break;
    case 'H': header = true; break;
    case 'd': delimiter_name = value; break;
    case 'f': format_name = value; break;
    case 'k': skip_invalid = true; break;
    case 'o': output_name = value; break;
    case 'a': append = true; break;
    case 'p':
        if (value[0] < '0' || value[0] > '0' + PLACES || value[1]) fail(BAD_USAGE, "invalid precision '%s'", value);
        precision = value[0] - '0';
        break;
    case 'h':
    case 'V':
        if (flag->letter == 'h') print_help();
        else puts("tally 1.0.0");
        flush_stdout();
        exit(0);
    default:
        if (summary_count == MAX_SUMMARIES) fail(BAD_USAGE, "too many summaries (at most %d)", MAX_SUMMARIES);
        summaries[summary_count++] = (struct summary){(enum kind)(flag - flags), parse_column(value)};
    }
}

static const char *take_value(const struct flag *flag, char ***rest) {
    if (!**rest) fail(BAD_USAGE, "option '--%s' needs a value", flag->name);
    return *(*rest)++;
}

static void parse_long(const char *argument, char ***rest) {
    const char *name = argument + 2;
    size_t length = strcspn(name, "=");
    const struct flag *flag = flags;
    while (flag->name && (strlen(flag->name) != length || memcmp(flag->name, name, length) != 0)) flag++;
    if (!flag->name) fail(BAD_USAGE, "unknown option '%s'", argument);
    if (name[length] == '\0') apply(flag, flag->value ? take_value(flag, rest) : "");
    else if (flag->value) apply(flag, name + length + 1);
    else fail(BAD_USAGE, "option '--%s' takes no value", flag->name);
}

static void parse_short(const char *argument, char ***rest) {
    for (const char *letter = argument + 1; *letter; letter++) {
        const struct flag *flag = flags;
        while (flag->name && flag->letter != *letter) flag++;
        if (!flag->name) fail(BAD_USAGE, "unknown option '-%c'", *letter);
        if (flag->value) {
            apply(flag, letter[1] ? letter + 1 : take_value(flag, rest));
            return;
        }
        apply(flag, "");
    }
}

static void add_file(const char *name) {
    files = grow(files, file_count, sizeof *files);
    files[file_count++] = name;
}

static void parse_arguments(char **rest) {
    bool only_files = false;
    while (*rest) {
        const char *argument = *rest++;
        if (only_files || argument[0] != '-' || argument[1] == '\0') add_file(argument);
        else if (argument[1] != '-') parse_short(argument, &rest);
        else if (argument[2] != '\0') parse_long(argument, &rest);
        else only_files = true;
    }
    if (file_count == 0) add_file("-");
}

static const char *environment(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static void require_header(const struct column *column) {
    if (column->named && !header) fail(BAD_USAGE, "column name '%s' needs --header", column->given);
}

static void check_options(void) {
    if (delimiter_name) {
        if (strcmp(delimiter_name, "tab") == 0) delimiter = '\t';
        else if (strlen(delimiter_name) == 1 && !strchr("\"\r\n", delimiter_name[0])) delimiter = delimiter_name[0];
        else fail(BAD_USAGE, "invalid delimiter '%s'", delimiter_name);
    }
    if (format_name) {
        if (strcmp(format_name, "csv") == 0) format = CSV;
        else if (strcmp(format_name, "json") == 0) format = JSON;
        else if (strcmp(format_name, "plain") != 0) fail(BAD_USAGE, "invalid format '%s'", format_name);
    }
    if (summary_count == 0) fail(BAD_USAGE, "no summary requested");
    if (append && !output_name) fail(BAD_USAGE, "--append needs --output");
    if (sorted && !group_by.given) fail(BAD_USAGE, "--sort needs --group");
    require_header(&group_by);
    for (size_t i = 0; i < summary_count; i++) require_header(&summaries[i].column);
}

static struct reader read_input(const char *name) {
    bool standard = strcmp(name, "-") == 0;
    FILE *stream = standard ? stdin : fopen(name, "rb");
    if (!stream) fail(IO_FAILURE, "cannot read '%s'", name);
    inputs = grow(inputs, input_count, sizeof *inputs);
    char **bytes = &inputs[input_count++];
    *bytes = grow(NULL, 0, 1);
    size_t length = 0;
    clearerr(stream);
    for (int c; (c = getc(stream)) != EOF; length++) {
        *bytes = grow(*bytes, length, 1);
        (*bytes)[length] = (char)c;
    }
    if (ferror(stream)) fail(IO_FAILURE, "cannot read '%s'", name);
    if (!standard) fclose(stream);
    return (struct reader){standard ? "stdin" : name, *bytes, *bytes + length, 1, 1};
}

/* The length of the line ending under the cursor, or 0. */
static size_t line_ending(const struct reader *in) {
    size_t left = (size_t)(in->end - in->at);
    if (left >= 2 && in->at[0] == '\r' && in->at[1] == '\n') return 2;
    return left >= 1 && in->at[0] == '\n' ? 1 : 0;
}

static bool field_ends(const struct reader *in) { return in->at == in->end || *in->at == delimiter || line_ending(in); }

/* A quoted field is unescaped in place. */
static struct text read_field(struct reader *in) {
    char *start = in->at;
    size_t length = 0;
    if (in->at == in->end || *in->at != '"') {
        while (!field_ends(in)) in->at++;
        return (struct text){start, (size_t)(in->at - start)};
    }
    for (in->at++;;) {
        if (in->at == in->end) fail(BAD_DATA, "%s:%zu: unterminated quote", in->name, in->row_line);
        char c = *in->at++;
        if (c == '"') {
            if (in->at == in->end || *in->at != '"') break;
            in->at++;
        }
        if (c == '\n') in->line++;
        start[length++] = c;
    }
    if (!field_ends(in)) fail(BAD_DATA, "%s:%zu: text after closing quote", in->name, in->row_line);
    return (struct text){start, length};
}

static bool read_row(struct reader *in) {
    for (; line_ending(in); in->line++) in->at += line_ending(in);
    if (in->at == in->end) return false;
    in->row_line = in->line;
    for (field_count = 0;; in->at++) {
        fields = grow(fields, field_count, sizeof *fields);
        fields[field_count++] = read_field(in);
        if (in->at == in->end || *in->at != delimiter) return true;
    }
}

static void find_column(const struct reader *in, struct column *column) {
    if (!column->named) return;
    struct text name = text_of(column->given);
    for (column->index = 0; column->index < field_count; column->index++)
        if (compare_texts(&name, &fields[column->index]) == 0) return;
    fail(BAD_DATA, "%s:%zu: no column named '%s'", in->name, in->row_line, column->given);
}

/* Returns false for anything but a number. One that is too large comes out beyond LIMIT. */
static bool parse_number(struct text field, int64_t *number) {
    const char *at = field.bytes, *end = at + field.length;
    while (at < end && *at == ' ') at++;
    while (at < end && end[-1] == ' ') end--;
    bool negative = at < end && *at == '-', digits = false;
    if (at < end && (*at == '-' || *at == '+')) at++;
    int64_t value = 0;
    for (; at < end && is_digit(*at); at++, digits = true)
        value = value > LIMIT / 10 ? LIMIT + 1 : value * 10 + (*at - '0') * ONE;
    if (at < end && *at == '.') {
        at++;
        for (int64_t unit = ONE / 10; unit > 0 && at < end && is_digit(*at); unit /= 10, digits = true)
            value += (*at++ - '0') * unit;
    }
    *number = negative ? -value : value;
    return digits && at == end;
}

static struct group *find_group(struct text key) {
    for (size_t i = 0; i < group_count; i++)
        if (compare_texts(&key, &groups[i].key) == 0) return &groups[i];
    groups = grow(groups, group_count, sizeof *groups);
    groups[group_count] = (struct group){.key = key};
    return &groups[group_count++];
}

static void reject_row(const struct reader *in, const char *problem, const struct column *column) {
    if (!skip_invalid) fail(BAD_DATA, "%s:%zu: %s column %s", in->name, in->row_line, problem, column->given);
    skipped++;
}

static void check_range(const struct reader *in, int64_t value, const char *what, const struct column *column) {
    if (value > LIMIT || value < -LIMIT)
        fail(OUT_OF_RANGE, "%s:%zu: %s out of range in column %s", in->name, in->row_line, what, column->given);
}

/* The whole row is checked first, so that a skipped row leaves no trace in any total. */
static void add_row(const struct reader *in) {
    int64_t numbers[MAX_SUMMARIES] = {0};
    if (group_by.index >= field_count) {
        reject_row(in, "missing", &group_by);
        return;
    }
    for (size_t i = 0; i < summary_count; i++) {
        const struct column *column = &summaries[i].column;
        if (column->index >= field_count) {
            reject_row(in, "missing", column);
            return;
        }
        struct text field = fields[column->index];
        if (summaries[i].kind < COUNT && field.length > 0 && !parse_number(field, &numbers[i])) {
            reject_row(in, "not a number in", column);
            return;
        }
        check_range(in, numbers[i], "number", column);
    }
    struct group *group = group_by.given ? find_group(fields[group_by.index]) : &groups[0];
    for (size_t i = 0; i < summary_count; i++) {
        struct total *total = &group->totals[i];
        struct text field = fields[summaries[i].column.index];
        enum kind kind = summaries[i].kind;
        if (field.length == 0) continue;
        if (kind == SUM || kind == MEAN) {
            total->value += numbers[i];
            check_range(in, total->value, "sum", &summaries[i].column);
        } else if (kind == MIN || kind == MAX) {
            bool better = kind == MIN ? numbers[i] < total->value : numbers[i] > total->value;
            if (total->count == 0 || better) total->value = numbers[i];
        } else if (kind == DISTINCT) {
            total->seen = grow(total->seen, total->count, sizeof *total->seen);
            total->seen[total->count] = field;
        }
        total->count++;
    }
}

static void add_input(const char *name) {
    struct reader in = read_input(name);
    if (header && read_row(&in)) {
        find_column(&in, &group_by);
        for (size_t i = 0; i < summary_count; i++) find_column(&in, &summaries[i].column);
    }
    while (read_row(&in)) add_row(&in);
}

/* Prints millionths / divisor, rounded once, half away from zero. */
static void put_number(int64_t millionths, size_t divisor) {
    int places = precision < 0 ? PLACES : precision;
    unsigned long long scale = 1, magnitude = (unsigned long long)(millionths < 0 ? -millionths : millionths);
    for (int i = 0; i < places; i++) scale *= 10;
    unsigned long long step = ONE / scale * divisor, rounded = (magnitude + step / 2) / step;
    unsigned long long fraction = rounded % scale;
    for (; precision < 0 && places > 0 && fraction % 10 == 0; places--) fraction /= 10;
    fprintf(out, "%s%llu", millionths < 0 && rounded > 0 ? "-" : "", rounded / scale);
    if (places > 0) fprintf(out, ".%0*llu", places, fraction);
}

static size_t count_distinct(struct total *total) {
    if (total->count == 0) return 0;
    qsort(total->seen, total->count, sizeof *total->seen, compare_texts);
    size_t count = 1;
    for (size_t i = 1; i < total->count; i++) count += compare_texts(&total->seen[i - 1], &total->seen[i]) != 0;
    return count;
}

static void put_total(enum kind kind, struct total *total) {
    static const char *const nothing[] = {[PLAIN] = "-", [CSV] = "", [JSON] = "null"};
    if (kind == COUNT) fprintf(out, "%zu", total->count);
    else if (kind == DISTINCT) fprintf(out, "%zu", count_distinct(total));
    else if (kind != SUM && total->count == 0) fputs(nothing[format], out);
    else put_number(total->value, kind == MEAN ? total->count : 1);
}

/* Prints text, or function(text), as one string of the output format. */
static void put_text(const char *function, struct text text) {
    bool quoted = format == JSON;
    for (size_t i = 0; format == CSV && i < text.length; i++)
        if (memchr(",\"\r\n", text.bytes[i], 4)) quoted = true;
    if (quoted) fputc('"', out);
    if (function) fprintf(out, "%s(", function);
    for (size_t i = 0; i < text.length; i++) {
        unsigned char c = (unsigned char)text.bytes[i];
        if (format == JSON && c < ' ') fprintf(out, "\\u%04x", (unsigned)c);
        else if (format == JSON && (c == '"' || c == '\\')) fprintf(out, "\\%c", c);
        else if (format == CSV && c == '"') fputs("\"\"", out);
        else fputc(c, out);
    }
    if (function) fputc(')', out);
    if (quoted) fputc('"', out);
}

static void put_label(const struct summary *summary) {
    put_text(flags[summary->kind].name, text_of(summary->column.given));
}

static void put_group(struct group *group) {
    static const char *const separators[] = {[PLAIN] = "\t", [CSV] = ",", [JSON] = ", "};
    if (group_by.given) {
        if (format == JSON) fputs("\"group\": ", out);
        put_text(NULL, group->key);
    }
    for (size_t i = 0; i < summary_count; i++) {
        if (i > 0 || group_by.given) fputs(separators[format], out);
        if (format == JSON) {
            put_label(&summaries[i]);
            fputs(": ", out);
        }
        put_total(summaries[i].kind, &group->totals[i]);
    }
}

static void put_report(void) {
    if (format == CSV && !append) {
        if (group_by.given) fputs("group,", out);
        for (size_t i = 0; i < summary_count; i++) {
            put_label(&summaries[i]);
            fputc(i + 1 < summary_count ? ',' : '\n', out);
        }
    }
    if (format == JSON) fputs(group_count > 0 ? "[\n" : "[", out);
    for (size_t i = 0; i < group_count; i++) {
        if (format == JSON) fputs("  {", out);
        put_group(&groups[i]);
        if (format == JSON) fputs(i + 1 < group_count ? "}," : "}", out);
        fputc('\n', out);
    }
    if (format == JSON) fputs("]\n", out);
}

int main(int argc, char **argv) {
    if (argc < 1) fail(BAD_USAGE, "no summary requested");
    signal(SIGPIPE, SIG_IGN);
    program = argv[0];
    delimiter_name = environment("TALLY_DELIMITER");
    format_name = environment("TALLY_FORMAT");
    parse_arguments(argv + 1);
    check_options();

    if (!group_by.given) find_group(text_of(""));
    for (size_t i = 0; i < file_count; i++) add_input(files[i]);
    if (sorted && group_count > 1) qsort(groups, group_count, sizeof *groups, compare_groups);

    out = output_name ? fopen(output_name, append ? "ab" : "wb") : stdout;
    if (!out) fail(IO_FAILURE, "cannot write '%s'", output_name);
    put_report();
    if (!output_name) flush_stdout();
    else if (ferror(out) || fclose(out) != 0) fail(IO_FAILURE, "cannot write '%s'", output_name);
    if (skipped > 0) fprintf(stderr, "tally: skipped %zu invalid row%s\n", skipped, skipped == 1 ? "" : "s");
    return 0;
}
