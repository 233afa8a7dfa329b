// Text for people, on standard output. What comes from files and servers never drives a terminal.
#pragma once

#include "format/json.h"

// Appends `text` with a visible sign for each control character but tab and line feed.
void append_harmless(Buffer *out, Slice text);

// Writes and frees the text.
bool print_buffer(Buffer *text, Error *error);
// Prints one line and releases the value. NULL means that memory ran out.
bool print_json(json_t *value, Error *error);

typedef struct {
    char text[24];
} Amount;

Amount amount_of_bytes(double bytes);
Amount amount_of_time(double seconds);

// Columns, each as wide as its widest cell. A zeroed table is empty.
typedef struct {
    Buffer cells; // a tab ends a cell, and a line feed a row
} Table;

// With a first row of headings, which tabs separate.
Table table_new(const char *headings);
void table_cell(Table *table, const char *format, ...) PRINTF_LIKE(2, 3);
// A string or integer member, or "-" if there is none.
void table_member(Table *table, const json_t *object, const char *key);
void table_end_row(Table *table);
// Prints and frees the table.
bool table_print(Table *table, Error *error);
