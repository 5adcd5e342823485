/* Single elements, between storage and Scheme.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "core/narrow.h"
#include "formats/decimal.h"
#include "guile/extension.h"
#include "guile/runtime/cells.h"

#include <math.h>
#include <string.h>

/* Storage that came from a user need not be aligned.  */
union element
{
#define DTYPE(name, type, kind) type as_##name;
#include <guile-morph/dtypes.def>
#undef DTYPE
  float floats[2];
  double doubles[2];
};

/* The exact VALUE as the double beside it whose last bit is set, unless one
   equals it.  Rounding that again, to fewer bits, is like rounding only once.
 */
PRIMITIVE ("%round-to-odd", 1, round_to_odd, (SCM value))
{
  SCM rounded = scm_exact_to_inexact (value);
  double nearest = SCM_REAL_VALUE (rounded);
  uint64_t bits;

  memcpy (&bits, &nearest, sizeof bits);
  if (bits & 1 || isinf (nearest))
    return rounded;

  SCM exact = scm_inexact_to_exact (rounded);
  if (scm_is_true (scm_num_eq_p (value, exact)))
    return rounded;
  return scm_from_double (nextafter (
      nearest, scm_is_true (scm_less_p (value, exact)) ? -HUGE_VAL : HUGE_VAL));
}

void
element_from_scm (void *element, enum morph_dtype dtype, SCM value)
{
  union element e;

  switch (dtype)
    {
    case MORPH_bool:
      e.as_bool = scm_is_true (value);
      break;
    case MORPH_s8:
    case MORPH_u8:
      e.as_u8 = (uint8_t)scm_to_int64 (value);
      break;
    case MORPH_s16:
    case MORPH_u16:
      e.as_u16 = (uint16_t)scm_to_int64 (value);
      break;
    case MORPH_s32:
    case MORPH_u32:
      e.as_u32 = (uint32_t)scm_to_int64 (value);
      break;
    case MORPH_s64:
      e.as_s64 = scm_to_int64 (value);
      break;
    case MORPH_u64:
      e.as_u64 = scm_to_unsigned_integer (value, 0, UINT64_MAX);
      break;
    case MORPH_f16:
    case MORPH_bf16:
      e.as_f16 = half_from_double (dtype, scm_to_double (value));
      break;
    case MORPH_f32:
      e.as_f32 = (float)scm_to_double (value);
      break;
    case MORPH_f64:
      e.as_f64 = scm_to_double (value);
      break;
    case MORPH_c32:
      e.floats[0] = (float)scm_c_real_part (value);
      e.floats[1] = (float)scm_c_imag_part (value);
      break;
    case MORPH_c64:
      e.doubles[0] = scm_c_real_part (value);
      e.doubles[1] = scm_c_imag_part (value);
      break;
    case MORPH_s4:
    case MORPH_u4:
      e.as_u4 = (uint8_t)(scm_to_int64 (value) & 15);
      break;
    default:
      e.as_u8 = narrow_from_double (dtype, scm_to_double (value));
    }
  memcpy (element, &e, dtype_size (dtype));
}

SCM
element_to_scm (const void *element, enum morph_dtype dtype)
{
  union element e;

  memcpy (&e, element, dtype_size (dtype));
  switch (dtype)
    {
    case MORPH_bool:
      return scm_from_bool (e.as_bool);
    case MORPH_s8:
      return scm_from_int8 (e.as_s8);
    case MORPH_s16:
      return scm_from_int16 (e.as_s16);
    case MORPH_s32:
      return scm_from_int32 (e.as_s32);
    case MORPH_s64:
      return scm_from_int64 (e.as_s64);
    case MORPH_u8:
      return scm_from_uint8 (e.as_u8);
    case MORPH_u16:
      return scm_from_uint16 (e.as_u16);
    case MORPH_u32:
      return scm_from_uint32 (e.as_u32);
    case MORPH_u64:
      return scm_from_uint64 (e.as_u64);
    case MORPH_f16:
    case MORPH_bf16:
      return scm_from_double (half_to_double (dtype, e.as_f16));
    case MORPH_f32:
      return scm_from_double ((double)e.as_f32);
    case MORPH_f64:
      return scm_from_double (e.as_f64);
    case MORPH_c32:
      return scm_c_make_rectangular ((double)e.floats[0], (double)e.floats[1]);
    case MORPH_c64:
      return scm_c_make_rectangular (e.doubles[0], e.doubles[1]);
    case MORPH_s4:
      return scm_from_int ((e.as_s4 ^ 8) - 8);
    case MORPH_u4:
      return scm_from_uint8 (e.as_u4);
    default:
      return scm_from_double (narrow_to_double (dtype, e.as_u8));
    }
}

void
element_store (void *memory, enum morph_dtype dtype, int64_t index, SCM value)
{
  uint8_t code;

  if (dtype_is_packed (dtype))
    {
      element_from_scm (&code, dtype, value);
      packed_set (memory, dtype_bits (dtype), index, code);
    }
  else
    element_from_scm ((char *)memory + dtype_bytes (dtype, index), dtype,
                      value);
}

SCM
element_load (const void *memory, enum morph_dtype dtype, int64_t index)
{
  if (!dtype_is_packed (dtype))
    return element_to_scm ((const char *)memory + dtype_bytes (dtype, index),
                           dtype);

  uint8_t code = packed_ref (memory, dtype_bits (dtype), index);
  return element_to_scm (&code, dtype);
}

static int64_t
checked_index (SCM storage, enum morph_dtype dtype, SCM index)
{
  int64_t position = scm_to_int64 (index);
  int64_t bytes = (int64_t)scm_c_bytevector_length (storage);

  if (position < 0 || position >= dtype_capacity (dtype, bytes))
    raise_error (MORPH_ERROR_INDEX, "an element lies outside its storage");
  return position;
}

PRIMITIVE ("%element-ref", 3, element_ref, (SCM storage, SCM name, SCM index))
{
  enum morph_dtype dtype = scm_to_dtype (name);
  int64_t position = checked_index (storage, dtype, index);

  return element_load (SCM_BYTEVECTOR_CONTENTS (storage), dtype, position);
}

/* VALUE comes from scalar->element.  */
PRIMITIVE ("%element-set!", 4, element_set,
           (SCM storage, SCM name, SCM index, SCM value))
{
  enum morph_dtype dtype = scm_to_dtype (name);

  if (!bytevector_is_writable (storage))
    raise_error (MORPH_ERROR_VALUE, "the storage is read-only");
  int64_t position = checked_index (storage, dtype, index);
  element_store (SCM_BYTEVECTOR_CONTENTS (storage), dtype, position, value);
  return SCM_UNSPECIFIED;
}

/* The finite VALUE of the float dtype NAME, in at most DIGITS digits.  */
PRIMITIVE ("%float->string", 3, float_to_string,
           (SCM value, SCM name, SCM digits))
{
  char text[DECIMAL_TEXT_SIZE];
  int most = (int)scm_to_signed_integer (digits, 1, DECIMAL_DIGITS);
  char *end = decimal_write_float (text, scm_to_double (value),
                                   scm_to_dtype (name), most, most);

  return scm_from_latin1_stringn (text, (size_t)(end - text));
}
