#include "cmd/csv_read/date.h"

#include "cmd/csv_read/number.h"

#include <math.h>
#include <string.h>
#include <time.h>

enum { DAY = 86400, SPREADSHEET_DAY_OF_1970 = 25569 };

static const char *const plain_days[] = {"%Y-%m-%d",     "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y",  "%d.%m.%y",
                                         "%d %b %Y",     "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y", "%b %d %Y",
                                         "%a, %d %b %Y", "%Y%m%d",   NULL};
static const char *const days_first[] = {"%d/%m/%Y", "%d/%m/%y", "%d-%m-%Y", NULL};
static const char *const months_first[] = {"%m/%d/%Y", "%m/%d/%y", "%m-%d-%Y", NULL};

static const char *read_clock(const char *text, struct tm *date)
{
    static const char *const clocks[] = {"%I:%M:%S %p", "%I:%M %p", "%H:%M:%S", "%H:%M", "%H%M%S"};

    for (size_t i = 0; i < COUNT_OF(clocks); i++) {
        struct tm tried = *date;
        const char *rest = strptime(text, clocks[i], &tried);

        if (rest) {
            *date = tried;
            return rest;
        }
    }
    return text;
}

static double with_time_of_day(const char *text, struct tm date)
{
    text = read_clock(text + strspn(text, "Tt, "), &date);
    if (*text == '.' || *text == ',')
        text += 1 + strspn(text + 1, "0123456789");
    text += strspn(text, " ");
    if (*text && strcmp(text, "z") != 0 && strcmp(text, "UTC") != 0 && strcmp(text, "GMT") != 0) {
        text = strptime(text, "%z", &date);
        if (!text || *text)
            return NAN;
    }
    const long ahead = date.tm_gmtoff;
    return (double)(timegm(&date) - ahead);
}

static double read_as(const char *const *formats, const char *text)
{
    for (; *formats; formats++) {
        struct tm date = {0};
        const char *rest = strptime(text, *formats, &date);
        const double seconds = rest && date.tm_year >= 70 ? with_time_of_day(rest, date) : NAN;

        if (!isnan(seconds))
            return seconds;
    }
    return NAN;
}

double date_read(const char *text, bool day_first)
{
    struct cell_number number;

    if (number_read(text, &number) && number.value > SPREADSHEET_DAY_OF_1970 && number.value < 1e5)
        return round((number.value - SPREADSHEET_DAY_OF_1970) * DAY);
    if (number_read(text, &number) && number.value > 1e9 && number.value < 1e10)
        return floor(number.value);
    const double seconds = read_as(plain_days, text);
    return isnan(seconds) ? read_as(day_first ? days_first : months_first, text) : seconds;
}

struct phrase show_date(double seconds, const char *format)
{
    const time_t whole = (time_t)seconds;
    struct phrase shown = {""};
    struct tm date;

    if (gmtime_r(&whole, &date))
        strftime(shown.text, sizeof shown.text, format, &date);
    return shown;
}
