// The least that any analysis of a recording can do: fetch each column of each sample and pause.
#include <sqlite3.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    static const char *const queries[] = {"SELECT * FROM sample", "SELECT * FROM pause"};
    sqlite3 *db;
    if (argc != 2 || sqlite3_open_v2(argv[1], &db, SQLITE_OPEN_READONLY | SQLITE_OPEN_NOMUTEX,
                                     NULL) != SQLITE_OK)
        return 1;
    unsigned long long sum = 0;
    for (size_t i = 0; i < sizeof queries / sizeof *queries; i++) {
        sqlite3_stmt *query;
        if (sqlite3_prepare_v2(db, queries[i], -1, &query, NULL) != SQLITE_OK)
            return 1;
        int columns = sqlite3_column_count(query);
        while (sqlite3_step(query) == SQLITE_ROW)
            for (int column = 0; column < columns; column++)
                sum += (unsigned long long)sqlite3_column_int64(query, column);
        sqlite3_finalize(query);
    }
    printf("%llu\n", sum);
    return sqlite3_close(db);
}
