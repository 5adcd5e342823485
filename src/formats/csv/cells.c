/* What the text of a CSV cell means.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "formats/csv/csv.h"

#include "core/dtype.h"

#include <string.h>

static bool
is_one_of (struct csv_text text, const char *const *words)
{
  size_t size = (size_t)(text.end - text.start);

  for (; *words; words++)
    if (**words == *text.start && strlen (*words) == size
        && memcmp (text.start, *words, size) == 0)
      return true;
  return false;
}

static inline bool
is_users_missing (const struct csv_dialect *dialect, struct csv_text text)
{
  for (size_t i = 0; i < dialect->missing_count; i++)
    {
      struct csv_text mark = dialect->missing[i];
      if (mark.end - mark.start == text.end - text.start
          && memcmp (mark.start, text.start, text.end - text.start) == 0)
        return true;
    }
  return false;
}

bool
csv_is_missing (const struct csv_dialect *dialect, struct csv_text text)
{
  /* Not "Na", which is sodium.  */
  static const char *const words[]
      = { "NA", "na", "N/A", "n/a", "#N/A", "<NA>", "NULL", "null", NULL };

  return text.start == text.end || is_one_of (text, words)
         || is_users_missing (dialect, text);
}

static struct number
one_digit (const char *digit)
{
  return (struct number){ .start = digit, .end = digit + 1 };
}

static bool
scan_truth (struct csv_text text, struct number *number)
{
  static const char *const truths[] = { "TRUE", "True", "true", "#t", NULL };
  static const char *const lies[] = { "FALSE", "False", "false", "#f", NULL };
  bool truth = is_one_of (text, truths);

  *number = one_digit (truth ? "1" : "0");
  return truth || is_one_of (text, lies);
}

/* Scan 1, 2j, 1+2j or (1+2j), with i or j.  */
static bool
scan_complex (struct csv_text text, struct number parts[2])
{
  const char *start = text.start, *end = text.end;

  parts[0] = parts[1] = one_digit ("0");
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

/* PARTS[1] is set only for a complex dtype.  */
static inline enum csv_kind
scan_cell (const struct csv_dialect *dialect, struct csv_text text,
           struct number parts[2])
{
  enum dtype_kind kind = dtype_table[dialect->dtype].kind;

  if (text.start == text.end || is_users_missing (dialect, text))
    return CELL_MISSING;
  if (kind == KIND_COMPLEX ? scan_complex (text, parts)
                           : number_scan (text.start, text.end, parts))
    return CELL_NUMBER;
  if (kind == KIND_BOOLEAN && scan_truth (text, parts))
    return CELL_NUMBER;
  return csv_is_missing (dialect, text) ? CELL_MISSING : CELL_TEXT;
}

enum csv_kind
csv_classify (const struct csv_dialect *dialect, struct csv_text text,
              struct number *number)
{
  struct number parts[2];
  enum csv_kind kind = scan_cell (dialect, text, parts);

  if (kind == CELL_NUMBER)
    *number = parts[dtype_table[dialect->dtype].kind == KIND_COMPLEX
                    && !parts[0].mark];
  return kind;
}

static inline enum csv_cause
store_part (const struct csv_dialect *dialect, struct number *number,
            enum morph_dtype dtype, void *element)
{
  if (number->mark && number->mark != dialect->decimal)
    {
      if (!number->doubtful || !dialect->thousands)
        return CSV_OTHER_MARK;
      number->mark = dialect->decimal;
      number->grouped = true;
    }
  return number_store (number, dtype, element) ? CSV_FINE : CSV_UNFIT;
}

enum csv_cause
csv_convert (const struct csv_dialect *dialect, struct csv_text text,
             void *element)
{
  bool is_real = dtype_table[dialect->dtype].kind != KIND_COMPLEX;
  struct number parts[2];

  /* Most cells are plain numbers, which need no scan of our own.  */
  if (is_real && !is_users_missing (dialect, text)
      && decimal_read (text.start, text.end, dialect->decimal, dialect->dtype,
                       element))
    return CSV_FINE;

  enum csv_kind kind = scan_cell (dialect, text, parts);
  if (kind != CELL_NUMBER)
    return kind == CELL_TEXT ? CSV_TEXT : CSV_MISSING;
  if (is_real)
    return store_part (dialect, parts, dialect->dtype, element);

  enum morph_dtype real = dialect->dtype == MORPH_c32 ? MORPH_f32 : MORPH_f64;
  enum csv_cause cause = store_part (dialect, parts, real, element);
  return cause != CSV_FINE ? cause
                           : store_part (dialect, parts + 1, real,
                                         (char *)element + dtype_size (real));
}
