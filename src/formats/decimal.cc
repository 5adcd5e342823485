/* Decimal text, by fast_float and std::to_chars.  Neither knows f16 or bf16,
   which go by way of a double.  Nothing here throws or allocates.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstring>
#include <fast_float/fast_float.h>

extern "C"
{
#include "formats/decimal.h"

#include "core/dtype.h"
}

namespace
{

bool
is_digit (char c)
{
  return c >= '0' && c <= '9';
}

/* Reading.  */

template <typename Integer>
bool
read_integer (const char *start, const char *end, void *element)
{
  Integer value = 0;
  auto [next, error] = std::from_chars (start, end, value);

  std::memcpy (element, &value, sizeof value);
  return error == std::errc () && next == end;
}

template <typename Float>
bool
read_float (const char *start, const char *end, char mark, void *element)
{
  const char *first = start + (start < end && *start == '-');
  Float value = 0;

  /* fast_float would take names too, such as nan(ind).  */
  if (first == end || !(is_digit (*first) || *first == mark))
    return false;

  /* It gives infinity or 0 for what is out of range.  */
  fast_float::parse_options options{ fast_float::chars_format::general, mark };
  const char *next
      = fast_float::from_chars_advanced (start, end, value, options).ptr;
  std::memcpy (element, &value, sizeof value);
  return next == end;
}

/* Compare the magnitude of the text from AT to END with that of TIE, the double
   nearest to it, which lies halfway between two halves.  No power of ten does,
   so their digits line up.  */
int
compare_with_tie (const char *at, const char *end, double tie)
{
  /* The least ties of bf16 have nearly 100 digits.  */
  char exact[128];
  std::to_chars (exact, exact + sizeof exact, std::abs (tie),
                 std::chars_format::scientific, 110);
  const char *own = exact;

  end = std::find_if (at, end, [] (char c) { return c == 'e' || c == 'E'; });
  at = std::find_if (at, end, [] (char c) { return c >= '1' && c <= '9'; });
  while (at < end || *own != 'e')
    {
      at += at < end && !is_digit (*at);
      own += *own == '.';
      int difference = (at < end ? *at++ : '0') - (*own != 'e' ? *own++ : '0');
      if (difference != 0)
        return difference;
    }
  return 0;
}

bool
is_tie (enum morph_dtype dtype, double value)
{
  uint64_t bits;

  std::memcpy (&bits, &value, sizeof bits);
  return static_cast<uint32_t> (bits) == 0
         && half_from_double (dtype, std::nextafter (value, 0))
                != half_from_double (dtype, std::nextafter (value, 2 * value));
}

bool
read_half (const char *start, const char *end, char mark,
           enum morph_dtype dtype, void *element)
{
  double value = 0;

  if (!read_float<double> (start, end, mark, &value))
    return false;
  /* The text may lie beside a tie, though no double is nearer.  */
  if (int side
      = is_tie (dtype, value) ? compare_with_tie (start, end, value) : 0)
    value = std::nextafter (value, side > 0 ? 2 * value : 0);

  uint16_t half = half_from_double (dtype, value);
  std::memcpy (element, &half, sizeof half);
  return true;
}

/* Writing.  */

/* COUNT digits, of which POINT come before the decimal point.  */
struct decimal
{
  char digits[32];
  int count, point;
};

/* VALUE, which has no sign, in the fewest digits or in 1 + DECIMALS.  */
template <typename Float, typename... Int>
decimal
to_decimal (Float value, Int... decimals)
{
  decimal result;
  char *text = result.digits;
  /* This writes the likes of 1.5e+03 and 2e-107.  */
  char *end = std::to_chars (text, text + sizeof result.digits, value,
                             std::chars_format::scientific, decimals...)
                  .ptr;
  char *e = end - (end[-4] == 'e' ? 4 : 5);
  int power = 0;

  for (const char *at = e + 2; at < end; at++)
    power = 10 * power + *at - '0';
  result.point = 1 + (e[1] == '-' ? -power : power);
  result.count = std::max<int> (1, e - text - 1);
  std::memmove (text + 1, text + 2, result.count - 1);
  return result;
}

/* The shortest decimal that rounds to the positive half VALUE.  */
decimal
shortest_half (double value, enum morph_dtype dtype)
{
  uint16_t half = half_from_double (dtype, value);
  int twos;
  /* Floats are twice as far apart above a power of two as below it, so a
     decimal above may read back where the nearest one does not.  */
  bool lopsided = std::frexp (value, &twos) == 0.5;
  /* Every decimal this short survives as a normal half, so any shorter one
     shows in it, with zeros.  */
  int decimals = half < 0x400 ? 0 : dtype == MORPH_f16 ? 2 : 1;

  for (int power = std::floor (std::log10 (value)) - decimals;; power--)
    {
      double scale = std::pow (10, std::abs (power));
      double digits
          = std::nearbyint (power < 0 ? value * scale : value / scale);

      for (int up = 0; up <= lopsided; up++)
        {
          int tried = static_cast<int> (digits) + up;
          if (half_from_double (dtype,
                                power < 0 ? tried / scale : tried * scale)
              != half)
            continue;

          decimal result;
          result.count
              = decimal_write_natural (result.digits, tried) - result.digits;
          result.point = result.count + power;
          return result;
        }
    }
}

char *
lay_out (char *text, const decimal &number, int most_whole)
{
  int count = number.count, point = number.point;
  bool has_exponent = point <= -4 || point > most_whole;
  int whole = has_exponent ? 1 : point;

  while (count > 1 && number.digits[count - 1] == '0')
    count--;
  for (int i = std::min (0, whole - 1); i < std::max (count, whole + 1); i++)
    {
      if (i == whole)
        *text++ = '.';
      *text++ = i < 0 || i >= count ? '0' : number.digits[i];
    }
  if (!has_exponent)
    return text;
  *text++ = 'e';
  return std::to_chars (text, text + 4, point - 1).ptr;
}

} // namespace

bool
decimal_read (const char *start, const char *end, char mark,
              enum morph_dtype dtype, void *element)
{
  switch (dtype)
    {
    case MORPH_f64:
      return read_float<double> (start, end, mark, element);
    case MORPH_f32:
      return read_float<float> (start, end, mark, element);
    case MORPH_f16:
    case MORPH_bf16:
      return read_half (start, end, mark, dtype, element);
    case MORPH_s64:
      return read_integer<int64_t> (start, end, element);
    case MORPH_s32:
      return read_integer<int32_t> (start, end, element);
    case MORPH_s16:
      return read_integer<int16_t> (start, end, element);
    case MORPH_s8:
      return read_integer<int8_t> (start, end, element);
    case MORPH_u64:
      return read_integer<uint64_t> (start, end, element);
    case MORPH_u32:
      return read_integer<uint32_t> (start, end, element);
    case MORPH_u16:
      return read_integer<uint16_t> (start, end, element);
    default:
      return read_integer<uint8_t> (start, end, element)
             && (dtype == MORPH_u8 || *static_cast<uint8_t *> (element) <= 1);
    }
}

char *
decimal_write_float (char *text, double value, enum morph_dtype dtype,
                     int most_digits, int most_whole)
{
  double magnitude = std::abs (value);
  decimal number = dtype == MORPH_f64 || value == 0 ? to_decimal (magnitude)
                   : dtype == MORPH_f32
                       ? to_decimal (static_cast<float> (magnitude))
                       : shortest_half (magnitude, dtype);

  if (number.count > most_digits)
    number = to_decimal (magnitude, most_digits - 1);
  if (std::signbit (value))
    *text++ = '-';
  return lay_out (text, number, most_whole);
}

char *
decimal_write_natural (char *text, uint64_t value)
{
  return std::to_chars (text, text + DECIMAL_TEXT_SIZE - 1, value).ptr;
}
