/* Plays logs to the firmware on a PC.

       PROGRAM LOG...        compares what the firmware does with what each log expects
       PROGRAM --record LOG  writes what the firmware does as a log, for `csmv conform`

   The exit code is 0 if all is as expected, 1 if not, and 2 if a log cannot be read. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A signal is AT_MOST its logged value if others can raise it too. */
typedef enum { TEST_GIVEN, TEST_EXPECTED, TEST_AT_MOST } test_use;

typedef struct {
    const char *title;
    test_use use;
    long long low;
    long long high;
    const char *const *names; /* of the values from 0 up, or NULL */
} test_column;

static $p_state test_state;
static $p_inputs test_inputs;
$model
#define TEST_COLUMNS ((int)(sizeof test_columns / sizeof test_columns[0]))

typedef struct {
    long line;
    long long step;
    bool has[TEST_COLUMNS];
    long long values[TEST_COLUMNS];
} test_row;

static FILE *test_file;
static const char *test_path;
static long test_line;
static long test_cells; /* in each row */
static char test_cell[TEST_LONGEST_CELL];
/* The position of each column in the log, or -1. */
static long test_positions[TEST_COLUMNS];

static void test_refuse(const char *problem, const char *name)
{
    fprintf(stderr, "%s:%ld: %s%s\n", test_path, test_line, problem, name);
    exit(2);
}

/* Returns what ends the cell: a comma, a line feed or EOF. */
static int test_read_cell(void)
{
    size_t length = 0;
    bool is_quoted = false;
    int last = 0;
    int c = getc(test_file);
    while (c != EOF && (is_quoted || (c != ',' && c != '\n'))) {
        const bool is_text = c == '"' ? !is_quoted && last == '"' : c != '\r';
        if (is_text && length + 1 < sizeof test_cell) {
            test_cell[length++] = (char)c;
        }
        is_quoted = is_quoted != (c == '"');
        last = c;
        c = getc(test_file);
    }
    if (is_quoted) {
        test_refuse("a quotation has no end", "");
    }
    test_cell[length] = '\0';
    return c;
}

/* csmv writes an apostrophe before a name that a spreadsheet would take for a formula. */
static bool test_cell_is(const char *name)
{
    return strcmp(test_cell, name) == 0 || (test_cell[0] == '\'' && strcmp(test_cell + 1, name) == 0);
}

static void test_read_titles(void)
{
    bool expects = false;
    int end = test_read_cell();
    if (!test_cell_is("step") && !test_cell_is("\357\273\277step")) {
        test_refuse("the first column must be `step`, and commas must part the columns", "");
    }
    memset(test_positions, -1, sizeof test_positions);
    for (test_cells = 1; end == ','; test_cells++) {
        end = test_read_cell();
        for (int column = 0; column < TEST_COLUMNS; column++) {
            if (test_cell_is(test_columns[column].title)) {
                test_positions[column] = test_cells;
                expects = expects || test_columns[column].use != TEST_GIVEN;
            }
        }
    }
    for (int column = 0; column < TEST_COLUMNS; column++) {
        if (test_columns[column].use == TEST_GIVEN && test_positions[column] < 0) {
            test_refuse("`csmv cover --firmware` writes what this log lacks, the column ", test_columns[column].title);
        }
    }
    if (!expects) {
        test_refuse("the log has no output and no node of the firmware", "");
    }
}

static long long test_number(long long low, long long high, const char *title)
{
    char *end;
    const long long number = strtoll(test_cell, &end, 10);
    if (end == test_cell || *end != '\0' || number < low || number > high) {
        test_refuse("this row has no valid value for ", title);
    }
    return number;
}

static long long test_value(const test_column *column)
{
    for (long long value = 0; column->names != NULL && value <= column->high; value++) {
        if (test_cell_is(column->names[value])) {
            return value;
        }
    }
    return test_number(column->low, column->high, column->title);
}

static bool test_read_row(test_row *row, long long first_step)
{
    int end;
    do {
        test_line++;
        end = test_read_cell();
    } while (end == '\n' && test_cell[0] == '\0');
    if (end == EOF && test_cell[0] == '\0') {
        return false;
    }
    memset(row, 0, sizeof *row);
    row->line = test_line;
    row->step = test_number(first_step, first_step == 0 ? 0 : INT64_MAX - 1, "step");
    long position = 1;
    for (; end == ','; position++) {
        end = test_read_cell();
        for (int column = 0; column < TEST_COLUMNS; column++) {
            if (test_positions[column] == position && test_cell[0] != '\0') {
                row->has[column] = true;
                row->values[column] = test_value(&test_columns[column]);
            }
        }
    }
    if (position != test_cells) {
        test_refuse("this row has another number of cells than there are titles", "");
    }
    return true;
}

static void test_write_name(const char *name)
{
    const bool is_quoted = strpbrk(name, ",\"\n") != NULL;
    fputs(is_quoted ? "\"" : "", stdout);
    for (const char *c = name; *c != '\0'; c++) {
        printf(*c == '"' ? "\"%c" : "%c", *c);
    }
    fputs(is_quoted ? "\"" : "", stdout);
}

static void test_write_value(const test_column *column, long long value)
{
    if (column->names != NULL && value >= 0 && value <= column->high) {
        test_write_name(column->names[value]);
    } else {
        printf("%lld", value);
    }
}

static bool test_is_recorded(int column)
{
    return test_positions[column] >= 0 && test_columns[column].use != TEST_AT_MOST;
}

/* Writes a row if it is asked for, or if something has changed. */
static void test_record(const test_row *row, long long step, bool is_needed)
{
    static long long written[TEST_COLUMNS];
    bool is_new = is_needed;
    for (int column = 0; column < TEST_COLUMNS; column++) {
        const long long value = test_columns[column].use == TEST_GIVEN ? row->values[column] : test_get(column);
        is_new = is_new || (test_is_recorded(column) && value != written[column]);
        written[column] = value;
    }
    if (is_new) {
        printf("%lld", step);
        for (int column = 0; column < TEST_COLUMNS; column++) {
            fputs(test_is_recorded(column) ? "," : "", stdout);
            if (test_is_recorded(column) && (row->has[column] || test_columns[column].use != TEST_GIVEN)) {
                test_write_value(&test_columns[column], written[column]);
            }
        }
        puts("");
    }
}

static bool test_compare(const test_row *row, long long step)
{
    bool agrees = true;
    for (int column = 0; column < TEST_COLUMNS; column++) {
        const test_use use = test_columns[column].use;
        const long long actual = use == TEST_GIVEN ? 0 : test_get(column);
        const long long logged = row->values[column];
        if (row->has[column] && use != TEST_GIVEN && (use == TEST_EXPECTED ? actual != logged : actual > logged)) {
            printf("%s:%ld: at step %lld, %s is ", test_path, row->line, step, test_columns[column].title);
            test_write_value(&test_columns[column], actual);
            printf(", and the log has ");
            test_write_value(&test_columns[column], logged);
            puts("");
            agrees = false;
        }
    }
    return agrees;
}

static bool test_give_step(const test_row *row, long long step)
{
    for (int column = 0; column < TEST_COLUMNS; column++) {
        if (test_columns[column].use == TEST_GIVEN && !row->has[column]) {
            test_line = row->line;
            test_refuse("this row has no value for ", test_columns[column].title);
        }
        test_put(column, row->values[column]);
    }
    const $p_fault fault = $step;
    if (fault != $P_OK) {
        fprintf(stderr, "%s:%ld: step %lld is a fault: %s\n", test_path, row->line, step, test_faults[fault]);
    }
    return fault == $P_OK;
}

/* The values of a row hold until the next, and the step of the last row is not taken. */
static bool test_play(bool records)
{
    static test_row row;
    static test_row next;
    test_line = 1;
    test_read_titles();
    if (!test_read_row(&row, 0)) {
        test_refuse("the log has no rows", "");
    }
    if (records) {
        printf("step");
        for (int column = 0; column < TEST_COLUMNS; column++) {
            fputs(test_is_recorded(column) ? "," : "", stdout);
            test_write_name(test_is_recorded(column) ? test_columns[column].title : "");
        }
        puts("");
    }
    $p_init(&test_state);
    bool has_next = test_read_row(&next, 1);
    bool agrees = true;
    for (long long step = 0; agrees; step++) {
        if (has_next && step == next.step) {
            row = next;
            has_next = test_read_row(&next, step + 1);
        }
        if (records) {
            test_record(&row, step, step == 0 || !has_next);
        }
        agrees = records || test_compare(&row, step);
        if (!has_next) {
            break;
        }
        agrees = agrees && test_give_step(&row, step);
    }
    if (agrees && !records) {
        printf("%s: %lld steps as expected\n", test_path, row.step + 1);
    }
    return agrees;
}

int main(int argc, char **argv)
{
    const bool records = argc > 1 && strcmp(argv[1], "--record") == 0;
    bool agrees = true;
    if (argc < 2 || (records && argc != 3)) {
        fprintf(stderr, "usage: %s LOG...\n       %s --record LOG\n", argv[0], argv[0]);
        return 2;
    }
    for (int argument = records ? 2 : 1; argument < argc; argument++) {
        test_path = argv[argument];
        test_file = fopen(test_path, "rb");
        if (test_file == NULL) {
            perror(test_path);
            return 2;
        }
        agrees = test_play(records) && agrees;
        fclose(test_file);
    }
    return agrees ? 0 : 1;
}
