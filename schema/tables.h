// How each struct of rows.h maps to its table, for the writer and the reader alike.
#pragma once

#include "schema/rows.h"

enum column_type {
    COLUMN_ID,      // uint32_t
    COLUMN_INT,     // int64_t
    COLUMN_ADDRESS, // uint64_t
    COLUMN_REAL,    // double
    COLUMN_TEXT,    // const char *
    COLUMN_WORD,    // an enum, stored as its name
    COLUMN_CODE,    // an enum, stored as its number
};

#define LEAVE_OUT (-1)

struct column {
    const char *name; // NULL ends the list
    size_t offset;
    enum column_type type;
    enum table_id refers;     // for an id; TABLE_NONE for a row's own
    const char *const *words; // for COLUMN_WORD
    int code_count;           // for COLUMN_CODE
    int otherwise;            // what an unknown word or code reads as, or LEAVE_OUT for its row
    bool required;            // text that is never NULL
    int since;                // the format that added it; 0 for one as old as its table
    const char *formerly;     // SQL for its value in a file that lacks it; NULL for NULL
};

struct table {
    const char *name;
    const struct column *columns;
    size_t row_bytes;
    size_t rows_offset, count_offset; // in struct recording
    int since;                        // the format that added it; 0 for the first

    bool has_id;   // the first column is the row's id, which is its key
    bool indexed;  // and other rows refer to it
    bool interned; // and dictionary.h writes it, so it may go once none does
    bool timed;    // the first column is the row's time, by which it is sorted
    bool interval; // and the second is its end
    bool detail;   // a reader takes only the rows in its range, and a blocked writer may drop them
    enum source source; // what is lost if they are dropped, unless a column says
};

extern const struct table tables[TABLE_COUNT];

// The column's place in a row.
#define FIELD(type, row, column) (*(type *)((char *)(row) + (column)->offset))

// The names of the table's columns, with commas between. Free it with g_free.
char *table_column_list(const struct table *table);
size_t table_column_count(const struct table *table);

// When a row of a timed table begins and ends; for an instant, both are the same.
struct span table_row_times(const struct table *table, const void *row);

// What is lost with a row of detail.
struct loss table_row_loss(const struct table *table, const void *row);
