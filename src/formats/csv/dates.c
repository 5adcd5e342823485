/* Dates and times, as the seconds since 1970 in UTC.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "formats/csv/csv.h"

#include <locale.h>
#include <time.h>

/* A number and its count of digits, or a month that was named and 0.  */
struct field
{
  int value, digits;
};

static inline struct field
scan_digits (struct csv_text *text, int most)
{
  struct field field = { 0, 0 };

  for (; field.digits < most && text_size (*text) && is_digit (*text->start);
       field.digits++)
    field.value = 10 * field.value + *text->start++ - '0';
  return field;
}

/* Pass over a month's name or its abbreviation, and return its number; or 0. */
static int
scan_month (struct csv_text *text)
{
  static const char names[][10] = { "january", "february", "march",
                                    "april",   "may",      "june",
                                    "july",    "august",   "september",
                                    "october", "november", "december" };

  for (int month = 0; month < 12; month++)
    {
      const char *next = text->start, *name = names[month];
      while (next < text->end && (*next | ' ') == *name)
        next++, name++;
      if (next - text->start >= 3)
        return text->start = next, month + 1;
    }
  return 0;
}

/* Set *SECONDS to that TIME of the day, if there is such a day.  */
static inline bool
find_date (struct field year, struct field month, struct field day,
           int64_t time, int64_t *seconds)
{
  static const int before[]
      = { 0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365 };
  int y = year.value + (year.digits == 4 ? 0 : year.value < 69 ? 2000 : 1900);
  int m = month.value;
  int64_t past = y - 1;
  bool leap = y % 4 == 0 && (y % 100 != 0 || y % 400 == 0);

  if ((year.digits != 2 && year.digits != 4) || month.digits > 2
      || day.digits < 1 || day.digits > 2 || y < 1 || m < 1 || m > 12
      || day.value < 1
      || day.value > before[m] - before[m - 1] + (leap && m == 2))
    return false;
  *seconds = time
             + 86400
                   * (365 * past + past / 4 - past / 100 + past / 400 - 719163
                      + before[m - 1] + (leap && m > 2) + day.value);
  return true;
}

static double
scan_fraction (struct csv_text *text)
{
  double digits = 0, scale = 1;

  for (; text_size (*text) && is_digit (*text->start); text->start++)
    if (scale < 1e15)
      digits = 10 * digits + *text->start - '0', scale *= 10;
  return digits / scale;
}

/* Scan all of 8:30 or 08:30:15.5 PM.  MARK is what parts it from a date, or 0.
   After a date it may have an offset, and after a T it needs no colons.  */
static bool
scan_time (struct csv_text text, char mark, int64_t *seconds, double *fraction)
{
  struct field hour = scan_digits (&text, 2), second = { 0 };
  bool colons = skip_word (&text, ":");
  struct field minute = scan_digits (&text, 2);

  if (!colons || skip_word (&text, ":"))
    second = scan_digits (&text, 2);
  if (second.digits && (skip_word (&text, ".") || skip_word (&text, ",")))
    *fraction = scan_fraction (&text);
  if (!hour.digits || (colons ? !minute.digits : mark != 'T')
      || minute.digits == 1 || second.digits == 1 || minute.value > 59
      || second.value > 60)
    return false;
  *seconds = 3600 * hour.value + 60 * minute.value + second.value;
  if (*seconds > 86400 || !text_size (text))
    return *seconds <= 86400;

  (void)(skip_word (&text, " ") || skip_word (&text, "\u202f"));
  bool late = skip_word (&text, "pm");
  if ((late || skip_word (&text, "am")) && hour.value <= 12)
    *seconds += 43200 * (late - (hour.value == 12));
  skip_word (&text, " ");
  (void)(skip_word (&text, "z") || skip_word (&text, "utc")
         || skip_word (&text, "gmt"));
  int sign = skip_word (&text, "+") ? 1 : -skip_word (&text, "-");
  if (!sign)
    return !text_size (text);
  hour = scan_digits (&text, 2);
  skip_word (&text, ":");
  minute = scan_digits (&text, 2);
  *seconds -= sign * (3600 * hour.value + 60 * minute.value);
  /* 09:00-17:00 is a span of time.  */
  return !text_size (text) && mark && hour.digits == 2 && hour.value <= 14
         && minute.digits != 1 && minute.value <= 59;
}

/* Scan a date's three fields.  Those of 2024-01 and Jan 2024 get a day.  */
static bool
scan_fields (struct csv_text *text, struct field fields[3])
{
  char marks[2] = { 0 };
  int count = 0, named = 0;

  for (; count < 3 && text_size (*text); count++)
    {
      char next = *text->start;
      if (count > 0 && (next == ' ' || (next >= ',' && next <= '/')))
        marks[count - 1] = *text->start++, skip_word (text, " ");
      fields[count] = scan_digits (text, count && !marks[0] && !named ? 2 : 4);
      if (!fields[count].digits
          && (named++ || !(fields[count].value = scan_month (text))))
        return false;
    }
  if (count == 2)
    {
      struct field year = fields[!fields[0].digits];
      struct field month = fields[!!fields[0].digits];
      fields[0] = year, fields[1] = month, fields[2] = (struct field){ 1, 1 };
      return year.digits == 4
             && (named ? marks[0] : marks[0] == '-' && month.digits == 2);
    }
  if (count < 3 || named)
    return count == 3 && (marks[0] || fields[0].digits);
  /* 1.2.10 is a version, and 20240115 needs a time to be a date.  */
  return marks[0] == marks[1]
         && (marks[0] == '.'
                 ? fields[0].digits + fields[1].digits + fields[2].digits >= 6
                 : marks[0] == '-' || marks[0] == '/'
                       || (!marks[0] && text_size (*text)
                           && *text->start == 'T'));
}

/* Whether TEXT has the looks of a date: as Jan-24 has, or anything short with a
   space, a year and a time of day.  */
static bool
resembles_date (struct csv_text text)
{
  const char *at = text.start;
  int64_t size = text.end - at, digits = 0;
  bool space = false, year = false, time = false;

  if (size == 6 && at[3] == '-' && is_digit (at[4]) && is_digit (at[5]))
    return scan_month (&text);
  for (; size >= 15 && size <= 40 && at < text.end; at++)
    {
      digits = is_digit (*at) ? digits + 1 : 0;
      space |= *at == ' ';
      year |= digits == 4;
      time |= digits == 2 && at - text.start > 2 && at[-2] == ':'
              && is_digit (at[-3]);
    }
  return space && year && time;
}

static int
scan_date (struct csv_text text, bool any_order, struct csv_value *value)
{
  struct csv_text all = text;
  struct field fields[3];
  int64_t time = 0, *seconds = value->whole;

  if (!scan_fields (&text, fields))
    {
      if (!scan_time (all, 0, &time, &value->fraction))
        return 0;
      seconds[0] = seconds[1] = seconds[2] = time;
      return FACT_TIME;
    }
  skip_word (&text, ",");
  struct csv_text rest = { text.start + 1, text.end };
  if (text_size (text)
      && !((*text.start == 'T' || *text.start == ' ')
           && scan_time (trim (rest), *text.start, &time, &value->fraction)))
    return 0;

  /* A long year in front, or a month's name, leaves one order.  */
  struct field a = fields[0], b = fields[1], c = fields[2];
  if (a.digits == 4 || a.digits == 0 || b.digits == 0)
    {
      bool found = a.digits == 4   ? find_date (a, b, c, time, seconds)
                   : a.digits == 0 ? find_date (c, a, b, time, seconds)
                                   : find_date (c, b, a, time, seconds);
      seconds[1] = seconds[2] = seconds[0];
      return found ? FACT_DATE : 0;
    }
  int facts = (find_date (c, b, a, time, seconds) ? 0 : FACT_NOT_DMY)
              | (find_date (c, a, b, time, seconds + 1) ? 0 : FACT_NOT_MDY)
              | (find_date (a, b, c, time, seconds + 2) ? 0 : FACT_NOT_YMD);
  return facts == FACTS_OF_ORDER
             ? 0
             : FACT_DATE | (any_order ? facts : FACTS_OF_ORDER);
}

/* strptime_l, which musl lacks.  */
static const char *
parse_time (const char *text, const char *format, struct tm *time,
            locale_t locale)
{
  locale_t saved = uselocale (locale);
  const char *end = strptime (text, format, time);

  uselocale (saved);
  return end;
}

static int
match_date (const char *format, struct csv_text text, struct csv_value *value)
{
  /* In glibc this is a constant, which need not be freed.  */
  locale_t locale = newlocale (LC_ALL_MASK, "C", NULL);
  char copy[128] = "", part[128] = "";
  size_t size = (size_t)(text.end - text.start);
  const char *split = strstr (format, "%f");
  struct tm time = { .tm_year = 70, .tm_mday = 1 };
  int64_t *seconds = value->whole;

  if (size >= sizeof copy || strlen (format) >= sizeof part)
    return 0;
  memcpy (copy, text.start, size);
  strncat (part, format, split ? (size_t)(split - format) : sizeof part - 1);
  text = (struct csv_text){ parse_time (copy, part, &time, locale),
                            copy + size };
  if (text.start && split)
    {
      value->fraction = scan_fraction (&text);
      text.start = parse_time (text.start, split + 2, &time, locale);
    }
  /* %Y%m%d would take 123456 too, and %Y many a number.  */
  if (text.start != text.end
      || !find_date ((struct field){ time.tm_year + 1900, 4 },
                     (struct field){ time.tm_mon + 1, 2 },
                     (struct field){ time.tm_mday, 2 }, -time.tm_gmtoff,
                     seconds)
      || (strspn (copy, "0123456789") == size
          && (size < 6
              || strftime_l (part, sizeof part, format, &time, locale)
                     != size)))
    return 0;
  *seconds += 3600 * time.tm_hour + 60 * time.tm_min + time.tm_sec;
  seconds[1] = seconds[2] = *seconds;
  return FACT_DATE;
}

int
csv_scan_date (struct csv_text text, const char *format, bool any_order,
               struct csv_value *value)
{
  value->fraction = 0;
  int facts = format ? match_date (format, text, value)
                     : scan_date (text, any_order, value);

  if (facts)
    return facts | (value->fraction ? FACT_FRACTION : 0);
  return !format && resembles_date (text) ? FACT_DATE | FACTS_OF_ORDER : 0;
}
