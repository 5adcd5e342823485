/* What the text of a CSV cell means.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "formats/csv/csv.h"

#include "core/dtype.h"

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

/* Scan 1, 2j, 1+2j or (1+2j), with i or j.  A part that it lacks is empty.  */
static int
scan_complex (struct csv_text text, struct number parts[2])
{
  if (text_size (text) > 2 && *text.start == '(' && text.end[-1] == ')')
    text.start++, text.end--;
  if (text.end[-1] != 'i' && text.end[-1] != 'j')
    return csv_scan_number (text, parts);

  const char *sign = --text.end;
  while (sign > text.start
         && ((*sign != '+' && *sign != '-') || (sign[-1] | ' ') == 'e'))
    sign--;
  int real = csv_scan_number ((struct csv_text){ text.start, sign }, parts);
  int other = csv_scan_number ((struct csv_text){ sign, text.end }, parts + 1);
  return other && (real || sign == text.start) ? real | other : 0;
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

/* Scan 12 kg, 5%, -$5, $ -5 or ($5), whose first digit is at START.  Bounds
   such as <5 and ~0.1 have that form too.  */
static int
scan_amount (struct csv_text text, const char *start, struct csv_value *value)
{
  const char *end = start;
  int signs = 0, brackets = text.end[-1] == ')' && !is_digit (*text.start);

  /* Most words end here.  */
  if (is_letter (*text.start) && text.start[1] >= 'a')
    return FACT_WORD;
  for (const char *at = start; at < text.end; at++)
    if (is_digit (*at))
      end = at + 1;
    else if (is_letter (*at) && ((*at | ' ') != 'e' || at > end))
      break;
  start -= start > text.start && start[-1] == '.';

  struct csv_text after = trim ((struct csv_text){ end, text.end - brackets });
  struct csv_text before = { text.start, start };
  for (int i = 0; i < 2 && text_size (before) > 0; i++)
    {
      char sign = *(i ? before.end - 1 : before.start);
      if (sign == '-' || sign == '+' || sign == '(')
        before.start += !i, before.end -= i, before = trim (before);
      signs += sign == '-' || sign == '(';
      brackets -= sign == '(';
    }
  before = trim (before);

  bool leads = text_size (before) > 0, trails = text_size (after) > 0;
  int facts = csv_scan_number ((struct csv_text){ start, end }, value->parts);
  if (before.start == text.start && is_one_of (before, "< > <= >= ≤ ≥ ~ ≈ ± "))
    return csv_scan_number ((struct csv_text){ start, text.end }, value->parts)
               ? FACT_BOUND
               : FACT_WORD;
  if (!facts || signs > 1 || brackets
      || (!leads && trails == (*text.start == '('))
      || (trails && !is_unit (after, end))
      || (leads && !is_one_of (before, "$ € £ ¥ ₹ ₩ ₽ R$ US$ A$ C$ ")
          && (before.end == start
              || !is_one_of (before, "USD EUR GBP CHF JPY CNY INR CAD AUD "))))
    return FACT_WORD;
  /* $5M has no one unit, nor has (5), which need not be negative.  */
  value->unit = leads == trails ? text : leads ? before : after;
  value->parts->negative = signs;
  return facts ^ FACT_NUMBER ^ FACT_AMOUNT;
}

/* Whether TEXT is such as 192.168.100.200, in a file of decimal points.  */
static bool
is_address (const struct csv_dialect *dialect, struct csv_text text)
{
  int groups = 0;

  for (int64_t i = text_size (text) - 4; i > 0 && text.start[i] == '.'; i -= 4)
    groups += memcmp (text.start + i + 1, "256", 3) < 0 ? 1 : 4;
  return groups == 3 && dialect->decimal == '.' && dialect->delimiter != ';';
}

int
csv_scan (const struct csv_dialect *dialect, struct csv_text text,
          struct csv_value *value)
{
  size_t size = (size_t)text_size (text);
  const char *digit = text.start, *format = dialect->date_format;
  int facts;

  for (const char *mark = dialect->missing; *mark; mark += strlen (mark) + 1)
    if (strlen (mark) == size && memcmp (mark, text.start, size) == 0)
      return FACT_MISSING;
  if (size == 0)
    return FACT_MISSING;
  value->parts[1].text = (struct csv_text){ 0 };
  /* Most dates are ISO's, and need not be tried as numbers.  */
  if ((format || (size >= 10 && text.start[7] == '-'))
      && (facts = csv_scan_date (text, format, true, value)))
    return facts;
  facts = dtype_table[dialect->dtype].kind == KIND_COMPLEX
              ? scan_complex (text, value->parts)
              : csv_scan_number (text, value->parts);
  if (facts == FACT_NAMED && is_one_of (text, "nan NaN NAN "))
    return FACT_NAMED | FACT_NAN;
  if (facts)
    return is_address (dialect, text) ? FACT_WORD : facts;

  while (digit < text.end && !is_digit (*digit))
    digit++;
  if (digit < text.end)
    return (facts = csv_scan_date (text, NULL, !format, value))
               ? facts
               : scan_amount (text, digit, value);
  int truth = csv_scan_truth (text);
  if (truth >= 0)
    {
      *value = (struct csv_value){ .whole = { truth, truth, truth } };
      return FACT_TRUTH | (dialect->dtype == MORPH_bool ? FACT_NUMBER : 0);
    }
  /* Not "Na", which is sodium.  */
  return size <= 4
                 && is_one_of (text,
                               "NA na N/A n/a #N/A <NA> NULL null \\N .. ")
             ? FACT_MISSING
             : FACT_WORD;
}

/* The orders that FACTS has not ruled out must agree.  */
static enum csv_cause
store_whole (const struct csv_value *value, int facts, enum morph_dtype dtype,
             void *element)
{
  const int64_t *whole = NULL;

  for (int i = 0; i < 3; i++)
    if (!(facts & FACT_NOT_DMY << i))
      {
        if (whole && *whole != value->whole[i])
          return CSV_DATE_ORDER;
        whole = &value->whole[i];
      }
  if (!whole)
    return CSV_DATE_ORDER;
  if (value->fraction == 0)
    return integer_store (*whole, dtype, element);
  if (dtype != MORPH_f64)
    return CSV_UNFIT;
  *(double *)element = (double)*whole + value->fraction;
  return CSV_FINE;
}

enum csv_cause
csv_store (const struct csv_dialect *dialect, const struct csv_value *value,
           int facts, enum morph_dtype dtype, char *element)
{
  char mark = dialect->decimal ? dialect->decimal : '.';
  int others = (dialect->decimal == '.' ? 0 : FACT_POINT)
               | (dialect->decimal == ',' ? 0 : FACT_COMMA);
  int64_t whole;

  if (facts & (FACT_DATE | FACT_TIME | FACT_TRUTH))
    return store_whole (value, facts, dtype, element);
  if (facts & (dialect->sure ? others : others | others << 2))
    return CSV_OTHER_MARK;
  if (facts & FACT_WHOLE)
    return number_store (value->parts, mark, MORPH_s64, &whole)
               ? CSV_UNFIT
               : integer_store (whole, dtype, element);
  if (dtype_table[dtype].kind != KIND_COMPLEX)
    return number_store (value->parts, mark, dtype, element);

  enum morph_dtype real = dtype == MORPH_c32 ? MORPH_f32 : MORPH_f64;
  memset (element, 0, dtype_size (dtype));
  for (int i = 0; i < 2; i++, element += dtype_size (real))
    if (text_size (value->parts[i].text) > 0
        && number_store (&value->parts[i], mark, real, element))
      return CSV_UNFIT;
  return CSV_FINE;
}
