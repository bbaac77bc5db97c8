/* Plays logs to the firmware on a PC.

       PROGRAM LOG...        compares what the firmware does with what each log expects
       PROGRAM --record LOG  writes what the firmware does as a log, for `csmv conform`

   The exit code is 0 if all is as expected, 1 if not, and 2 if a log cannot be read. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A signal is AT_MOST its logged value if others can raise it too. */
typedef enum { HARNESS_GIVEN, HARNESS_EXPECTED, HARNESS_AT_MOST } harness_use;

typedef struct {
    const char *title;
    harness_use use;
    long long low;
    long long high;
    const char *const *names; /* of the values from 0 up, or NULL */
} harness_column;

static $p_state harness_state;
static $p_inputs harness_inputs;
$model
#define HARNESS_COLUMNS ((int)(sizeof harness_columns / sizeof harness_columns[0]))

typedef struct {
    long line;
    long long step;
    bool has[HARNESS_COLUMNS];
    long long values[HARNESS_COLUMNS];
} harness_row;

static FILE *harness_file;
static const char *harness_path;
static long harness_line;
static long harness_cells; /* in each row */
static char harness_cell[HARNESS_LONGEST_CELL];
/* The position of each column in the log, or -1. */
static long harness_positions[HARNESS_COLUMNS];

static void harness_refuse(const char *problem, const char *name)
{
    fprintf(stderr, "%s:%ld: %s%s\n", harness_path, harness_line, problem, name);
    exit(2);
}

/* Returns what ends the cell: a comma, a line feed or EOF. */
static int harness_read_cell(void)
{
    size_t length = 0;
    bool is_quoted = false;
    int last = 0;
    int c = getc(harness_file);
    while (c != EOF && (is_quoted || (c != ',' && c != '\n'))) {
        const bool is_text = c == '"' ? !is_quoted && last == '"' : c != '\r';
        if (is_text && length + 1 < sizeof harness_cell) {
            harness_cell[length++] = (char)c;
        }
        is_quoted = is_quoted != (c == '"');
        last = c;
        c = getc(harness_file);
    }
    if (is_quoted) {
        harness_refuse("a quotation has no end", "");
    }
    harness_cell[length] = '\0';
    return c;
}

/* csmv writes an apostrophe before a name that a spreadsheet would take for a formula. */
static bool harness_cell_is(const char *name)
{
    return strcmp(harness_cell, name) == 0 || (harness_cell[0] == '\'' && strcmp(harness_cell + 1, name) == 0);
}

/* A misspelt title would leave an output unchecked. */
static void harness_require_known_title(void)
{
    for (const char *const *title = harness_titles; *title != NULL; title++) {
        if (harness_cell_is(*title)) {
            return;
        }
    }
    harness_refuse("the model has nothing with the name ", harness_cell);
}

static void harness_read_titles(void)
{
    bool expects = false;
    int end = harness_read_cell();
    if (!harness_cell_is("step") && !harness_cell_is("\357\273\277step")) {
        harness_refuse("the first column must be `step`, and commas must part the columns", "");
    }
    memset(harness_positions, -1, sizeof harness_positions);
    for (harness_cells = 1; end == ','; harness_cells++) {
        end = harness_read_cell();
        harness_require_known_title();
        for (int column = 0; column < HARNESS_COLUMNS; column++) {
            if (harness_cell_is(harness_columns[column].title)) {
                harness_positions[column] = harness_cells;
                expects = expects || harness_columns[column].use != HARNESS_GIVEN;
            }
        }
    }
    for (int column = 0; column < HARNESS_COLUMNS; column++) {
        if (harness_columns[column].use == HARNESS_GIVEN && harness_positions[column] < 0) {
            fputs("Give `csmv cover` the same --firmware and --environment as `csmv convert`.\n", stderr);
            harness_refuse("this log lacks the column ", harness_columns[column].title);
        }
    }
    if (!expects) {
        harness_refuse("the log has no output and no node of the firmware", "");
    }
}

static long long harness_number(long long low, long long high, const char *title)
{
    char *end;
    const long long number = strtoll(harness_cell, &end, 10);
    if (end == harness_cell || *end != '\0' || number < low || number > high) {
        fprintf(stderr, "%s:%ld: `%s` is no valid value for %s\n", harness_path, harness_line, harness_cell, title);
        exit(2);
    }
    return number;
}

static long long harness_value(const harness_column *column)
{
    for (long long value = 0; column->names != NULL && value <= column->high; value++) {
        if (harness_cell_is(column->names[value])) {
            return value;
        }
    }
    return harness_number(column->low, column->high, column->title);
}

static bool harness_read_row(harness_row *row, long long first_step)
{
    int end;
    do {
        harness_line++;
        end = harness_read_cell();
    } while (end == '\n' && harness_cell[0] == '\0');
    if (end == EOF && harness_cell[0] == '\0') {
        return false;
    }
    memset(row, 0, sizeof *row);
    row->line = harness_line;
    row->step = harness_number(first_step, first_step == 0 ? 0 : INT64_MAX - 1, "step");
    long position = 1;
    for (; end == ','; position++) {
        end = harness_read_cell();
        for (int column = 0; column < HARNESS_COLUMNS; column++) {
            if (harness_positions[column] == position && harness_cell[0] != '\0') {
                row->has[column] = true;
                row->values[column] = harness_value(&harness_columns[column]);
            }
        }
    }
    if (position != harness_cells) {
        harness_refuse("this row has another number of cells than there are titles", "");
    }
    return true;
}

static void harness_write_name(const char *name)
{
    const bool is_quoted = strpbrk(name, ",\"\n") != NULL;
    fputs(is_quoted ? "\"" : "", stdout);
    for (const char *c = name; *c != '\0'; c++) {
        printf(*c == '"' ? "\"%c" : "%c", *c);
    }
    fputs(is_quoted ? "\"" : "", stdout);
}

static void harness_write_value(const harness_column *column, long long value)
{
    if (column->names != NULL && value >= 0 && value <= column->high) {
        harness_write_name(column->names[value]);
    } else {
        printf("%lld", value);
    }
}

static bool harness_is_recorded(int column)
{
    return harness_positions[column] >= 0 && harness_columns[column].use != HARNESS_AT_MOST;
}

/* Writes a row if it is asked for, or if something has changed. */
static void harness_record(const harness_row *row, long long step, bool is_needed)
{
    static long long written[HARNESS_COLUMNS];
    bool is_new = is_needed;
    for (int column = 0; column < HARNESS_COLUMNS; column++) {
        const long long value = harness_columns[column].use == HARNESS_GIVEN ? row->values[column] : harness_get(column);
        is_new = is_new || (harness_is_recorded(column) && value != written[column]);
        written[column] = value;
    }
    if (is_new) {
        printf("%lld", step);
        for (int column = 0; column < HARNESS_COLUMNS; column++) {
            fputs(harness_is_recorded(column) ? "," : "", stdout);
            if (harness_is_recorded(column) && (row->has[column] || harness_columns[column].use != HARNESS_GIVEN)) {
                harness_write_value(&harness_columns[column], written[column]);
            }
        }
        puts("");
    }
}

static bool harness_compare(const harness_row *row, long long step)
{
    bool agrees = true;
    for (int column = 0; column < HARNESS_COLUMNS; column++) {
        const harness_use use = harness_columns[column].use;
        const long long actual = use == HARNESS_GIVEN ? 0 : harness_get(column);
        const long long logged = row->values[column];
        if (row->has[column] && use != HARNESS_GIVEN && (use == HARNESS_EXPECTED ? actual != logged : actual > logged)) {
            printf("%s:%ld: at step %lld, %s is ", harness_path, row->line, step, harness_columns[column].title);
            harness_write_value(&harness_columns[column], actual);
            printf(", and the log has ");
            harness_write_value(&harness_columns[column], logged);
            puts("");
            agrees = false;
        }
    }
    return agrees;
}

static bool harness_give_step(const harness_row *row, long long step, bool reports)
{
    for (int column = 0; column < HARNESS_COLUMNS; column++) {
        if (harness_columns[column].use == HARNESS_GIVEN && !row->has[column]) {
            harness_line = row->line;
            harness_refuse("this row has no value for ", harness_columns[column].title);
        }
        harness_put(column, row->values[column]);
    }
    const $p_fault fault = $step;
    if (fault != $P_OK && reports) {
        fprintf(stderr, "%s:%ld: step %lld is a fault: %s\n", harness_path, row->line, step, harness_faults[fault]);
    }
    return fault == $P_OK;
}

/* The values of a row hold until the next, and the step of the last row is not taken. */
static bool harness_play(bool records)
{
    static harness_row row;
    static harness_row next;
    harness_line = 1;
    harness_read_titles();
    if (!harness_read_row(&row, 0)) {
        harness_refuse("the log has no rows", "");
    }
    if (records) {
        printf("step");
        for (int column = 0; column < HARNESS_COLUMNS; column++) {
            fputs(harness_is_recorded(column) ? "," : "", stdout);
            harness_write_name(harness_is_recorded(column) ? harness_columns[column].title : "");
        }
        puts("");
    }
    $p_init(&harness_state);
    bool has_next = harness_read_row(&next, 1);
    bool agrees = true;
    for (long long step = 0; agrees || records; step++) {
        if (has_next && step == next.step) {
            row = next;
            has_next = harness_read_row(&next, step + 1);
        }
        if (records) {
            harness_record(&row, step, step == 0 || !has_next);
        }
        agrees = agrees && (records || harness_compare(&row, step));
        if (!has_next) {
            break;
        }
        /* A record goes on after a fault, so that it shows the safe state. */
        agrees = (agrees || records) && harness_give_step(&row, step, agrees) && agrees;
    }
    if (agrees && !records) {
        printf("%s: %lld steps as expected\n", harness_path, row.step + 1);
    }
    return agrees;
}

int main(int argc, char **argv)
{
    const bool records = argc > 1 && strcmp(argv[1], "--record") == 0;
    bool agrees = true;
    if (argc < 2 || strcmp(argv[1], "--help") == 0 || (records && argc != 3)) {
        fprintf(stderr, "usage: %s LOG...\n       %s --record LOG\n", argv[0], argv[0]);
        return 2;
    }
    for (int argument = records ? 2 : 1; argument < argc; argument++) {
        harness_path = argv[argument];
        harness_file = fopen(harness_path, "rb");
        if (harness_file == NULL) {
            perror(harness_path);
            return 2;
        }
        agrees = harness_play(records) && agrees;
        fclose(harness_file);
    }
    return agrees ? 0 : 1;
}
