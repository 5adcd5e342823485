/* What the text of a CSV cell means.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "formats/csv/csv.h"

#include "core/dtype.h"

#include <string.h>

/* Whether TEXT is among the WORDS, each of which is followed by a space.  */
static bool
is_one_of (struct csv_text text, const char *words)
{
  const char *at = text.start;

  for (; *words; words++)
    if (*words == ' ' && at == text.end)
      return true;
    else if (*words == ' ')
      at = text.start;
    else
      at = at && at < text.end && *at == *words ? at + 1 : NULL;
  return false;
}

static const char zero_text[] = "0";
static const struct number zero
    = { .integer = true, .start = zero_text, .end = zero_text + 1 };

/* Scan 1, 2j, 1+2j or (1+2j), with i or j.  */
static bool
scan_complex (struct csv_text text, struct number parts[2])
{
  const char *start = text.start, *end = text.end;

  parts[0] = parts[1] = zero;
  if (end - start > 2 && *start == '(' && end[-1] == ')')
    start++, end--;
  if (end[-1] != 'i' && end[-1] != 'j')
    return number_scan (start, end, &parts[0]);

  const char *sign = --end;
  while (sign > start
         && ((*sign != '+' && *sign != '-') || (sign[-1] | ' ') == 'e'))
    sign--;
  return (sign == start || number_scan (start, sign, &parts[0]))
         && number_scan (sign, end, &parts[1]);
}

/* Whether UNIT, which follows a number at END, is one.  3D, 1st and 10 High St
   are words.  */
static bool
is_unit (struct csv_text unit, const char *end)
{
  for (const char *at = unit.start; at < unit.end; at++)
    if (strchr (",;|\t", *at))
      return false;
  if (!is_letter (*unit.start))
    return *unit.start == '%' || *unit.start == '$' || (*unit.start & 0x80);
  if (unit.start > end)
    return (*unit.start >= 'a' && !is_digit (unit.end[-1]))
           || !memchr (unit.start, ' ', (size_t)(unit.end - unit.start));
  return is_one_of (unit, "mg g kg t lb lbs oz nm mm cm m km in ft mi ns us ms "
                          "s min h ml mL l L Hz kHz MHz GHz mV V mA W kW kWh "
                          "Pa hPa kPa dB k K M kB KB MB GB TB px km/h mph ");
}

/* Scan 12 kg, 5%, -$5, $ -5 or ($5), whose first digit is at START.  */
static bool
scan_amount (struct csv_text text, const char *start, struct csv_value *value)
{
  const char *end = start;
  int signs = 0, brackets = text.end[-1] == ')' && !is_digit (*text.start);

  /* Most words end here.  */
  if (is_letter (*text.start) && text.start[1] >= 'a')
    return false;
  for (const char *at = start; at < text.end; at++)
    if (is_digit (*at))
      end = at + 1;
    else if (is_letter (*at) && ((*at | ' ') != 'e' || at > end))
      break;
  start -= start > text.start && start[-1] == '.';

  struct csv_text after = csv_trim (end, text.end - brackets);
  struct csv_text before = { text.start, start };
  for (int i = 0; i < 2 && before.start < before.end; i++)
    {
      char sign = *(i ? before.end - 1 : before.start);
      if (sign == '-' || sign == '+' || sign == '(')
        before = csv_trim (before.start + !i, before.end - i);
      signs += sign == '-' || sign == '(';
      brackets -= sign == '(';
    }
  before = csv_trim (before.start, before.end);

  bool leads = before.start < before.end, trails = after.start < after.end;
  /* $5M has no one unit, nor has (5), which need not be negative.  */
  value->unit = leads == trails ? text : leads ? before : after;
  if (signs > 1 || brackets || (!leads && trails == (*text.start == '('))
      || (trails && !is_unit (after, end))
      || (leads && !is_one_of (before, "$ € £ ¥ ₹ ₩ ₽ R$ US$ A$ C$ ")
          && (before.end == start
              || !is_one_of (before, "USD EUR GBP CHF JPY CNY INR CAD AUD ")))
      || !number_scan (start, end, value->parts))
    return false;
  value->parts[0].negative = signs;
  value->parts[1] = zero;
  return true;
}

/* Whether TEXT, whose first digit is at START, is such as <5 or ~0.1.  */
static bool
is_bound (struct csv_text text, const char *start)
{
  while (start > text.start && (start[-1] == '.' || start[-1] == '-'))
    start--;
  return is_one_of (csv_trim (text.start, start), "< > <= >= ≤ ≥ ~ ≈ ± ")
         && number_scan (start, text.end, &(struct number){ 0 });
}

/* Whether TEXT is such as 192.168.100.200, in a file of decimal points.  */
static bool
is_address (const struct csv_dialect *dialect, struct csv_text text)
{
  int groups = 0;

  if (dialect->decimal != '.' || dialect->syntax.delimiter == ';')
    return false;
  for (int64_t i = text.end - text.start - 4; i > 0 && text.start[i] == '.';
       i -= 4)
    groups += memcmp (text.start + i + 1, "256", 3) < 0 ? 1 : 4;
  return groups == 3;
}

static int
number_facts (const struct number *number)
{
  int comma = number->mark == ',';

  if (number->integer && !number->mark)
    return FACT_WHOLE;
  if (number->doubtful)
    return FACT_MAYBE_POINT << comma;
  return (number->mark ? FACT_POINT << comma : 0)
         | (number->integer ? 0 : FACT_FRACTION);
}

int
csv_scan (const struct csv_dialect *dialect, struct csv_text text,
          struct csv_value *value)
{
  size_t size = (size_t)(text.end - text.start);
  struct number *parts = value->parts;
  bool is_complex = dtype_table[dialect->dtype].kind == KIND_COMPLEX;
  const char *digit = text.start, *format = dialect->date_format;
  int facts;

  for (const char *mark = dialect->missing; *mark; mark += strlen (mark) + 1)
    if (strlen (mark) == size && memcmp (mark, text.start, size) == 0)
      return FACT_MISSING;
  if (size == 0)
    return FACT_MISSING;
  if ((facts = csv_scan_truth (text)) >= 0)
    {
      value->whole[0] = value->whole[1] = value->whole[2] = facts;
      value->fraction = 0;
      return FACT_TRUTH | (dialect->dtype == MORPH_bool ? FACT_NUMBER : 0);
    }
  if (format && (facts = csv_match_date (format, text, value)))
    return facts;
  /* Most dates are ISO's, and need not be tried as numbers.  */
  if (size >= 10 && text.start[7] == '-'
      && (facts = csv_scan_date (text, !format, value)))
    return facts;
  if (is_complex ? scan_complex (text, parts)
                 : number_scan (text.start, text.end, parts))
    return parts->grouped && is_address (dialect, text) ? FACT_WORD
           : parts->form == NUMBER_FINITE
               ? FACT_NUMBER | number_facts (parts)
                     | (is_complex ? number_facts (parts + 1) : 0)
               : FACT_NAMED | (is_one_of (text, "nan NaN NAN ") ? FACT_NAN : 0);

  while (digit < text.end && !is_digit (*digit))
    digit++;
  if (digit < text.end && (facts = csv_scan_date (text, !format, value)))
    return facts;
  if (digit < text.end)
    return scan_amount (text, digit, value) ? FACT_AMOUNT | number_facts (parts)
           : is_bound (text, digit)         ? FACT_BOUND
                                            : FACT_WORD;
  /* Not "Na", which is sodium.  */
  return size <= 4
                 && is_one_of (text,
                               "NA na N/A n/a #N/A <NA> NULL null \\N .. ")
             ? FACT_MISSING
             : FACT_WORD;
}

static enum csv_cause
store_part (const struct csv_dialect *dialect, struct number *number,
            enum morph_dtype dtype, void *element)
{
  if (number->mark && number->mark != dialect->decimal)
    {
      if (!number->doubtful || !dialect->sure)
        return CSV_OTHER_MARK;
      number->mark = dialect->decimal;
      number->grouped = true;
    }
  return number_store (number, dtype, element) ? CSV_FINE : CSV_UNFIT;
}

/* The orders that TYPE has not ruled out must agree.  */
static enum csv_cause
store_whole (const struct csv_value *value, int type, enum morph_dtype dtype,
             void *element)
{
  const int64_t *whole = NULL;

  for (int i = 0; i < 3; i++)
    if (!(type & FACT_NOT_DMY << i))
      {
        if (whole && *whole != value->whole[i])
          return CSV_DATE_ORDER;
        whole = &value->whole[i];
      }
  if (!whole)
    return CSV_DATE_ORDER;
  if (value->fraction == 0)
    return integer_store (*whole, dtype, element) ? CSV_FINE : CSV_UNFIT;
  if (dtype != MORPH_f64)
    return CSV_UNFIT;
  *(double *)element = (double)*whole + value->fraction;
  return CSV_FINE;
}

enum csv_cause
csv_store (const struct csv_dialect *dialect, struct csv_value *value, int type,
           enum morph_dtype dtype, void *element)
{
  if (type & (FACT_DATE | FACT_TIME | FACT_TRUTH))
    return store_whole (value, type, dtype, element);
  if (type & FACT_WHOLE)
    {
      int64_t whole;
      enum csv_cause why
          = store_part (dialect, value->parts, MORPH_s64, &whole);
      return why || integer_store (whole, dtype, element) ? why : CSV_UNFIT;
    }
  if (dtype_table[dtype].kind != KIND_COMPLEX)
    return store_part (dialect, value->parts, dtype, element);

  enum morph_dtype real = dtype == MORPH_c32 ? MORPH_f32 : MORPH_f64;
  enum csv_cause cause = store_part (dialect, value->parts, real, element);
  return cause != CSV_FINE ? cause
                           : store_part (dialect, value->parts + 1, real,
                                         (char *)element + dtype_size (real));
}
