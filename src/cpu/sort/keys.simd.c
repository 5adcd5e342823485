/* Vector loops between elements and their sort keys.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/sort/keys.h"
#include "core/layout.h"

enum
{
  /* Ties are sought in blocks of this many elements, most of which have none.
   */
  TIE_BLOCK = 64
};

#define DEFINE_SELECT(name, type, key_of)                                      \
  static void select_##name (int64_t *restrict keys, const void *elements,     \
                             const struct selection *selection, int word,      \
                             int64_t flip)                                     \
  {                                                                            \
    const type *in = elements;                                                 \
    const struct selection s = *selection;                                     \
    (void)word;                                                                \
    if (s.entries)                                                             \
      for (int64_t i = 0; i < s.count; i++)                                    \
        keys[i] = key_of (in[s.entries[i] & s.mask]) ^ flip;                   \
    else                                                                       \
      for (int64_t i = 0; i < s.count; i++)                                    \
        keys[i] = key_of (in[s.first + i]) ^ flip;                             \
  }

#define DEFINE_ENCODE(name, type, key_type, ties_of)                           \
  static unsigned encode_##name (void *restrict keys, const void *elements,    \
                                 int64_t count, int64_t flip)                  \
  {                                                                            \
    const type *in = elements;                                                 \
    key_type *out = keys;                                                      \
    key_type ties = 0;                                                         \
    for (int64_t i = 0; i < count; i++)                                        \
      {                                                                        \
        out[i] = key_##name (in[i]) ^ (key_type)flip;                          \
        ties |= ties_of (in[i]);                                               \
      }                                                                        \
    return (unsigned)ties;                                                     \
  }

#define DEFINE_DECODE(name, type, key_type)                                    \
  static void decode_##name (void *elements, const void *keys, int64_t count,  \
                             int64_t flip)                                     \
  {                                                                            \
    const key_type *in = keys;                                                 \
    type *out = elements;                                                      \
    for (int64_t i = 0; i < count; i++)                                        \
      out[i] = element_##name (in[i] ^ (key_type)flip);                        \
  }

#define NO_TIES(element) 0

/* BIAS moves the range of an unsigned type onto that of its key.  */
#define DEFINE_INTEGER(name, type, key_type, bias)                             \
  static inline key_type key_##name (type element)                             \
  {                                                                            \
    return (key_type)element ^ (bias);                                         \
  }                                                                            \
  static inline type element_##name (key_type key)                             \
  {                                                                            \
    return (type)(key ^ (bias));                                               \
  }                                                                            \
  DEFINE_ENCODE (name, type, key_type, NO_TIES)                                \
  DEFINE_DECODE (name, type, key_type)                                         \
  DEFINE_SELECT (name, type, key_##name)

/* NOLINTBEGIN(bugprone-signed-char-misuse): s8 holds numbers.  */
DEFINE_INTEGER (s8, int8_t, int32_t, 0)
/* NOLINTEND(bugprone-signed-char-misuse) */
DEFINE_INTEGER (s16, int16_t, int32_t, 0)
DEFINE_INTEGER (s32, int32_t, int32_t, 0)
DEFINE_INTEGER (s64, int64_t, int64_t, 0)
DEFINE_INTEGER (u8, uint8_t, int32_t, 0)
DEFINE_INTEGER (u16, uint16_t, int32_t, 0)
DEFINE_INTEGER (u32, uint32_t, int32_t, INT32_MIN)
DEFINE_INTEGER (u64, uint64_t, int64_t, INT64_MIN)

static inline int32_t
key_bool (uint8_t element)
{
  return element != 0;
}

DEFINE_ENCODE (bool, uint8_t, int32_t, NO_TIES)
DEFINE_SELECT (bool, uint8_t, key_bool)

/* A float's key is the bits of its magnitude, negated if it is negative.  NaN's
   is one above INFINITY's.  */
#define DEFINE_FLOAT(name, type, key_type, sign, infinity)                     \
  static const key_type nan_##name = (infinity) + 1;                           \
  static inline key_type key_##name (type bits)                                \
  {                                                                            \
    key_type magnitude = (key_type)(bits & ((sign)-1));                        \
    key_type key = bits & (sign) ? -magnitude : magnitude;                     \
    return magnitude > (infinity) ? nan_##name : key;                          \
  }                                                                            \
  static inline type element_##name (key_type key)                             \
  {                                                                            \
    return key < 0 ? (type)-key | (sign) : (type)key;                          \
  }                                                                            \
  static inline key_type ties_##name (type bits)                               \
  {                                                                            \
    return (bits == (sign) ? TIE_ZERO : 0)                                     \
           | ((key_type)(bits & ((sign)-1)) > (infinity) ? TIE_NAN : 0);       \
  }                                                                            \
  DEFINE_ENCODE (name, type, key_type, ties_##name)                            \
  DEFINE_DECODE (name, type, key_type)                                         \
  DEFINE_SELECT (name, type, key_##name)                                       \
  DEFINE_TIES (name, type, key_type)

#define DEFINE_TIES(name, type, key_type)                                      \
  static int64_t count_before_##name (const void *elements, int64_t count,     \
                                      enum tie tie, int64_t flip)              \
  {                                                                            \
    const type *in = elements;                                                 \
    key_type key = (tie == TIE_NAN ? nan_##name : 0) ^ (key_type)flip;         \
    key_type before = 0;                                                       \
    for (int64_t i = 0; i < count; i++)                                        \
      before += (key_##name (in[i]) ^ (key_type)flip) < key;                   \
    return before;                                                             \
  }                                                                            \
  static int64_t restore_##name (void *out, int64_t place, int64_t limit,      \
                                 const void *elements, int64_t count,          \
                                 enum tie tie)                                 \
  {                                                                            \
    const type *in = elements;                                                 \
    key_type key = tie == TIE_NAN ? nan_##name : 0;                            \
    for (int64_t first = 0; first < count; first += TIE_BLOCK)                 \
      {                                                                        \
        int64_t size = min64 (TIE_BLOCK, count - first);                       \
        key_type left = 0;                                                     \
        for (int64_t i = 0; i < size; i++)                                     \
          left += key_##name (in[first + i]) == key;                           \
        for (int64_t i = first; left > 0 && i < first + size; i++)             \
          if (key_##name (in[i]) == key)                                       \
            {                                                                  \
              if (place >= 0 && place < limit)                                 \
                ((type *)out)[place] = in[i];                                  \
              place++;                                                         \
              left--;                                                          \
            }                                                                  \
      }                                                                        \
    return place;                                                              \
  }

DEFINE_FLOAT (f16, uint16_t, int32_t, 0x8000, 0x7c00)
DEFINE_FLOAT (bf16, uint16_t, int32_t, 0x8000, 0x7f80)
DEFINE_FLOAT (f32, uint32_t, int32_t, 0x80000000U, 0x7f800000)
DEFINE_FLOAT (f64, uint64_t, int64_t, UINT64_C (1) << 63, INT64_C (0x7ff) << 52)

/* One WORD of a complex number's key, from the keys of its parts.  As in NumPy,
   those with a NaN come last: first x+NaNi, then NaN+yi, then NaN+NaNi.  */
static inline int64_t
complex_word (int64_t real, int64_t imaginary, int64_t nan, int word)
{
  if (word == 0)
    return real == nan ? nan + 1 : imaginary == nan ? nan : real;
  return imaginary == nan ? real : imaginary;
}

struct c32
{
  uint32_t real, imaginary;
};

struct c64
{
  uint64_t real, imaginary;
};

static inline int64_t
key_c32 (struct c32 z)
{
  int64_t real = key_f32 (z.real), imaginary = key_f32 (z.imaginary);
  return complex_word (real, imaginary, nan_f32, 0) * (INT64_C (1) << 32)
         + complex_word (real, imaginary, nan_f32, 1);
}

#define KEY_C64(z)                                                             \
  complex_word (key_f64 ((z).real), key_f64 ((z).imaginary), nan_f64, word)

DEFINE_ENCODE (c32, struct c32, int64_t, NO_TIES)
DEFINE_SELECT (c32, struct c32, key_c32)
DEFINE_SELECT (c64, struct c64, KEY_C64)

static void
bound (int64_t bounds[2], const int64_t *keys, int64_t count)
{
  int64_t least = bounds[0], greatest = bounds[1];
  for (int64_t i = 0; i < count; i++)
    {
      least = min64 (least, keys[i]);
      greatest = max64 (greatest, keys[i]);
    }
  bounds[0] = least;
  bounds[1] = greatest;
}

static void
pack (int64_t *entries, const int64_t *keys, const struct selection *selection,
      int64_t least, int shift)
{
  const struct selection s = *selection;
  int position_bits = __builtin_ctzll (~(uint64_t)s.mask);

  for (int64_t i = 0; i < s.count; i++)
    {
      uint64_t digit = ((uint64_t)keys[i] - (uint64_t)least) >> shift;
      entries[i] = (int64_t)(digit << position_bits)
                   | (s.entries ? s.entries[i] & s.mask : s.first + i);
    }
}

static void
advance (int64_t *restrict places, const int64_t *probes, const int64_t *keys,
         int64_t count, int64_t step, int or_equal)
{
  /* Masks, because a branch here is wrong half of the time.  */
  for (int64_t i = 0; i < count; i++)
    places[i]
        += step
           & -(int64_t)(or_equal ? probes[i] <= keys[i] : probes[i] < keys[i]);
}

#define INTEGER(name, size, key_size)                                          \
  [MORPH_##name] = { size,          key_size,      1,    encode_##name,        \
                     decode_##name, select_##name, NULL, NULL }
#define FLOAT(name, size, key_size)                                            \
  [MORPH_##name] = { size,                                                     \
                     key_size,                                                 \
                     1,                                                        \
                     encode_##name,                                            \
                     decode_##name,                                            \
                     select_##name,                                            \
                     count_before_##name,                                      \
                     restore_##name }

const struct key_functions VARIANT (key_functions) = {
  .codecs = {
    INTEGER (s8, 1, 4),
    INTEGER (s16, 2, 4),
    INTEGER (s32, 4, 4),
    INTEGER (s64, 8, 8),
    INTEGER (u8, 1, 4),
    INTEGER (u16, 2, 4),
    INTEGER (u32, 4, 4),
    INTEGER (u64, 8, 8),
    FLOAT (f16, 2, 4),
    FLOAT (bf16, 2, 4),
    FLOAT (f32, 4, 4),
    FLOAT (f64, 8, 8),
    [MORPH_bool] = { 1, 4, 1, encode_bool, decode_u8, select_bool, NULL, NULL },
    [MORPH_c32] = { 8, 8, 1, encode_c32, NULL, select_c32, NULL, NULL },
    [MORPH_c64] = { 16, 8, 2, NULL, NULL, select_c64, NULL, NULL },
  },
  .bound = bound,
  .pack = pack,
  .advance = advance,
};
