#include "os/clock.h"

#include <stdbool.h>
#include <stdio.h>

#include "base/macros.h"

static bool is_leap(unsigned year) {
    return year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
}

static unsigned days_of_month(unsigned year, unsigned month) {
    static const unsigned char days[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    return days[month - 1] + (month == 2 && is_leap(year));
}

// The C libraries differ in their thread-safe gmtime, and in the years that it takes.
ClockText clock_utc_text(int64_t seconds) {
    const int64_t end_of_9999 = 253402300799;
    seconds = MAX(0, MIN(seconds, end_of_9999));
    unsigned day = (unsigned)(seconds / 86400), second = (unsigned)(seconds % 86400);
    unsigned year = 1970, month = 1;
    for (; day >= 365U + is_leap(year); year++) day -= 365U + is_leap(year);
    for (; day >= days_of_month(year, month); month++) day -= days_of_month(year, month);
    ClockText result;
    snprintf(result.text, sizeof result.text, "%u-%02u-%02uT%02u:%02u:%02u", year % 10000,
             month % 100, (day + 1) % 100, second / 3600, second / 60 % 60, second % 60);
    return result;
}
