/* The syntax of a number.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "formats/number.h"

#include <string.h>

/* Far past any float's range, and past the digits that a text can have.  */
static const int64_t exponent_limit = INT64_C (1) << 40;

static inline bool
digit_at (const char *at, const char *end)
{
  return at < end && *at >= '0' && *at <= '9';
}

static inline bool
mark_at (const char *at, const char *end)
{
  return at < end && (*at == '.' || *at == ',');
}

/* Append the digits at AT to NUMBER's, and return their end.  */
static inline const char *
scan_digits (const char *at, const char *end, struct number *number)
{
  uint64_t digits = number->digits;

  for (; digit_at (at, end); at++)
    {
      unsigned digit = (unsigned)(*at - '0');
      if (digits < UINT64_MAX / 10
          || (digits == UINT64_MAX / 10 && digit <= UINT64_MAX % 10
              && !number->dropped))
        digits = digits * 10 + digit;
      else
        {
          number->dropped++;
          number->inexact |= digit != 0;
        }
    }
  number->digits = digits;
  return at;
}

/* Scan what follows the 1,234 of a longer number.  Null if it is malformed.  */
static const char *
scan_groups (const char *at, const char *end, struct number *number)
{
  char separator = number->mark;

  while (at < end && *at == separator)
    {
      const char *group = at + 1;
      at = scan_digits (group, end, number);
      if (at - group != 3)
        return NULL;
    }
  number->mark = separator == '.' ? ',' : '.';
  number->doubtful = false;
  number->exponent = 0;
  if (mark_at (at, end))
    {
      const char *fraction = at + 1;
      at = scan_digits (fraction, end, number);
      number->exponent = fraction - at;
    }
  return at;
}

static bool
scan_exponent (const char *at, const char *end, struct number *number)
{
  int64_t exponent = 0;

  if ((*at++ | ' ') != 'e' || at == end)
    return false;
  bool negative = *at == '-';
  at += negative || *at == '+';
  if (at == end)
    return false;
  for (; digit_at (at, end); at++)
    if (exponent < exponent_limit)
      exponent = exponent * 10 + (*at - '0');
  number->exponent += negative ? -exponent : exponent;
  number->doubtful = false;
  return at == end;
}

/* Pass over WORD, which is in lower case, if *AT has it in any case.  */
static bool
skip_word (const char **at, const char *end, const char *word)
{
  const char *next = *at;

  for (; *word; word++, next++)
    if (next == end
        || (*next >= 'A' && *next <= 'Z' ? *next | ' ' : *next) != *word)
      return false;
  *at = next;
  return true;
}

static bool
scan_name (const char *at, const char *end, struct number *number)
{
  static const char hex[] = "0123456789abcdef";
  const char *digit;

  if (skip_word (&at, end, "infinity") || skip_word (&at, end, "inf"))
    number->form = NUMBER_INFINITE;
  else if (skip_word (&at, end, "nan"))
    number->form = NUMBER_NAN;
  else
    return false;

  if (number->form == NUMBER_NAN && skip_word (&at, end, "(0x"))
    {
      for (; at < end && *at && (digit = strchr (hex, *at)); at++)
        number->digits = number->digits << 4 | (uint64_t)(digit - hex);
      return skip_word (&at, end, ")") && at == end;
    }
  skip_word (&at, end, ".0"); /* Scheme's spelling.  */
  return at == end;
}

/* Pass over a mark that can only stand between thousands: a no-break space, a
   narrow or a thin one, or an apostrophe.  */
static bool
skip_group_space (const char **at, const char *end)
{
  return skip_word (at, end, "\302\240") || skip_word (at, end, "\342\200\257")
         || skip_word (at, end, "\342\200\211") || skip_word (at, end, "'");
}

bool
number_scan (const char *at, const char *end, struct number *number)
{
  *number = (struct number){ .form = NUMBER_FINITE };
  if (at == end)
    return false;
  number->negative = *at == '-';
  at += number->negative || *at == '+';
  if (!digit_at (at, end) && !mark_at (at, end))
    {
      /* The typographer's minus, U+2212.  */
      if (number->negative || !skip_word (&at, end, "\342\210\222"))
        return scan_name (at, end, number);
      number->negative = true;
    }

  number->start = at;
  at = scan_digits (at, end, number);
  int64_t whole = at - number->start, fraction = 0;
  while (at < end && !mark_at (at, end) && whole >= 1 && whole <= 3
         && skip_group_space (&at, end))
    {
      const char *group = at;
      at = scan_digits (group, end, number);
      if (at - group != 3)
        return false;
    }
  if (mark_at (at, end))
    {
      bool grouped = at - number->start > whole;
      number->mark = *at++;
      fraction = scan_digits (at, end, number) - at;
      at += fraction;
      number->exponent = -fraction;
      number->doubtful = !grouped && fraction == 3 && whole >= 1 && whole <= 3
                         && *number->start != '0';
      if (number->doubtful && mark_at (at, end))
        at = scan_groups (at, end, number);
    }
  number->end = at;
  return at && whole + fraction > 0
         && (at == end || scan_exponent (at, end, number));
}
