/* The vector code of gather and scatter: offsets, and the moving of rows.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/gather/moves.h"

#include "cpu/elementwise/halves.h"
#include "cpu/simd/lanes.h"
#include "cpu/tiles/tiles.h"

enum
{
  LINE = 64,
  /* Fetching runs ahead by about this many bytes of rows, or this many rows;
     the processor follows a longer row by itself.  */
  AHEAD_BYTES = 2048,
  AHEAD_ROWS = 24
};

static void
walk_offsets (const struct walk *walk, int64_t first, int64_t count,
              int64_t *restrict offsets)
{
  int last = walk->rank - 1;
  int64_t width = walk->shape[last];
  int64_t step = walk->strides[last];
  int64_t index[MORPH_MAX_RANK];
  int64_t start = 0;
  int64_t column = last > 0 ? first % width : first;

  for (int64_t axis = last - 1, rest = last > 0 ? first / width : 0; axis >= 0;
       axis--)
    {
      index[axis] = rest % walk->shape[axis];
      rest /= walk->shape[axis];
      start += index[axis] * walk->strides[axis];
    }
  while (count > 0)
    {
      int64_t run = min64 (width - column, count);
      int64_t offset = start + column * step;

      for (int64_t i = 0; i < run; i++, offset += step)
        offsets[i] = offset;
      offsets += run;
      count -= run;
      column = 0;
      for (int axis = last - 1; axis >= 0; axis--)
        {
          start += walk->strides[axis];
          if (++index[axis] < walk->shape[axis])
            break;
          start -= walk->shape[axis] * walk->strides[axis];
          index[axis] = 0;
        }
    }
}

static bool
advance (int64_t *restrict offsets, const int64_t *restrict indices,
         int64_t count, int64_t last, int64_t stride)
{
  uint64_t signs = 0;

  for (int64_t i = 0; i < count; i++)
    signs |= (uint64_t)indices[i] | ((uint64_t)last - (uint64_t)indices[i]);
  if (signs >> 63)
    return false;
  if (stride == 1)
    for (int64_t i = 0; i < count; i++)
      offsets[i] += indices[i];
  else
    for (int64_t i = 0; i < count; i++)
      offsets[i] += indices[i] * stride;
  return true;
}

typedef int32_t any_s32 UNALIGNED;

INLINE bool
locate_by (int64_t *offsets, uint64_t start, uint64_t step, const void *indices,
           bool narrow, int64_t count, uint64_t last, uint64_t stride)
{
  uint64_t signs = 0;

  for (int64_t i = 0; i < count; i++)
    offsets[i] = narrow ? ((const any_s32 *)indices)[i]
                        : (int64_t)((const any_u64 *)indices)[i];
  /* What is checked must be what is used, even if the indices are changing.  */
  __asm__ volatile("" : : "r"(offsets) : "memory");
  for (int64_t i = 0; i < count; i++, start += step)
    {
      uint64_t index = (uint64_t)offsets[i];
      signs |= index | (last - index);
      offsets[i] = (int64_t)(start + index * stride);
    }
  return signs >> 63 == 0;
}

static bool
locate (int64_t *offsets, int64_t start, int64_t step, const void *indices,
        bool narrow, int64_t count, int64_t last, int64_t stride)
{
  if (narrow)
    return locate_by (offsets, start, step, indices, true, count, last, stride);
  if (stride == 1)
    return locate_by (offsets, start, step, indices, false, count, last, 1);
  return locate_by (offsets, start, step, indices, false, count, last, stride);
}

/* Fetching rows before they are moved.  */

struct lookahead
{
  int64_t rows; /* How far ahead.  */
  int64_t to_bytes, from_bytes;
};

static inline struct lookahead
look_ahead (const struct move *move, int64_t size)
{
  int64_t bytes = min64 (move->length * size, AHEAD_BYTES);

  return (struct lookahead){
    .rows = min64 (AHEAD_BYTES / bytes, AHEAD_ROWS),
    .to_bytes = move->to_is_far && move->to_step == 1 ? bytes : 0,
    .from_bytes = move->from_is_far && move->from_step == 1 ? bytes : 0,
  };
}

INLINE void
fetch_ahead (const struct move *move, const struct lookahead *ahead,
             int64_t row, int64_t size)
{
  row += ahead->rows;
  if (row >= move->count)
    return;
  for (int64_t i = 0; i < ahead->from_bytes; i += LINE)
    __builtin_prefetch ((const char *)move->from
                        + move->from_offsets[row] * size + i);
  for (int64_t i = 0; i < ahead->to_bytes; i += LINE)
    __builtin_prefetch ((char *)move->to + move->to_offsets[row] * size + i, 1);
}

static void
stream (const struct move *move, int64_t size)
{
  struct lookahead ahead = look_ahead (move, size);

  for (int64_t row = 0; row < move->count; row++)
    {
      fetch_ahead (move, &ahead, row, size);
      tile_stream ((char *)move->to + move->to_offsets[row] * size,
                   (const char *)move->from + move->from_offsets[row] * size,
                   (size_t)(move->length * size));
    }
}

/* Collect rows of BYTES in moves of PIECE, of which the last overlaps the one
   before.  Unless PIECE is a whole vector, two are enough.  */
INLINE void
collect_by (const struct move *move, int64_t size, int64_t bytes, int64_t piece)
{
  const int64_t *offsets = move->from_offsets, count = move->count;
  const int64_t fetched = move->from_is_far ? count - AHEAD_ROWS : 0;
  const char *table = move->from;
  char *to = move->to;

#pragma GCC unroll 4
  for (int64_t row = 0; row < count; row++, to += bytes)
    {
      const char *from = table + offsets[row] * size;

      if (row < fetched)
        for (int64_t i = 0; i < bytes; i += LINE)
          __builtin_prefetch (table + offsets[row + AHEAD_ROWS] * size + i);
      memcpy (to, from, piece);
      if (piece == VECTOR_BYTES)
        for (int64_t i = piece; i < bytes - piece; i += piece)
          memcpy (to + i, from + i, piece);
      if (bytes > piece)
        memcpy (to + bytes - piece, from + bytes - piece, piece);
    }
}

static void
collect (const struct move *move, int64_t size)
{
  int64_t bytes = move->length * size;

  if (bytes == 4 && size == 4)
    collect_by (move, 4, 4, 4);
  else if (bytes == 8 && size == 8)
    collect_by (move, 8, 8, 8);
  else if (bytes >= VECTOR_BYTES)
    collect_by (move, size, bytes, VECTOR_BYTES);
  else if (bytes >= 32)
    collect_by (move, size, bytes, 32);
  else if (bytes >= 16)
    collect_by (move, size, bytes, 16);
  else if (bytes >= 8)
    collect_by (move, size, bytes, 8);
  else if (bytes >= 4)
    collect_by (move, size, bytes, 4);
  else if (bytes >= 2)
    collect_by (move, size, bytes, 2);
  else
    collect_by (move, 1, 1, 1);
}

/* Moving rows.  */

/* Combine the element at FROM into the one at TO.  */
typedef void (*element_function) (char *restrict to, const char *restrict from);

INLINE void
move_elements (const struct move *move, int64_t size, element_function combine)
{
  char *to = move->to;
  const char *from = move->from;
  const int64_t *to_offsets = move->to_offsets;
  const int64_t *from_offsets = move->from_offsets;
  int64_t count = move->count;
  int64_t i = 0;

  if (move->to_is_far || move->from_is_far)
    {
      const char *far = move->to_is_far ? to : from;
      const int64_t *offsets = move->to_is_far ? to_offsets : from_offsets;

      for (; i + AHEAD_ROWS < count; i++)
        {
          __builtin_prefetch (far + offsets[i + AHEAD_ROWS] * size);
          combine (to + to_offsets[i] * size, from + from_offsets[i] * size);
        }
    }
  for (; i < count; i++)
    combine (to + to_offsets[i] * size, from + from_offsets[i] * size);
}

INLINE void
move_row (char *restrict to, int64_t to_step, const char *restrict from,
          int64_t from_step, int64_t length, element_function combine)
{
  for (int64_t i = 0; i < length; i++)
    combine (to + i * to_step, from + i * from_step);
}

INLINE void
move_rows (const struct move *given, int64_t size, element_function combine)
{
  const struct move move = *given;

  if (move.length == 1)
    {
      move_elements (&move, size, combine);
      return;
    }

  struct lookahead ahead = look_ahead (&move, size);
  for (int64_t row = 0; row < move.count; row++)
    {
      char *to = (char *)move.to + move.to_offsets[row] * size;
      const char *from
          = (const char *)move.from + move.from_offsets[row] * size;

      fetch_ahead (&move, &ahead, row, size);
      if (move.to_step == 1 && move.from_step == 1)
        move_row (to, size, from, size, move.length, combine);
      else if (move.to_step == 1 && move.from_step == 0)
        move_row (to, size, from, 0, move.length, combine);
      else
        move_row (to, move.to_step * size, from, move.from_step * size,
                  move.length, combine);
    }
}

/* Define NAME, which replaces each element a by EXPRESSION of it and of its
   update b.  */
#define MOVE(name, type, expression)                                           \
  static inline void name##_element (char *restrict to,                        \
                                     const char *restrict from)                \
  {                                                                            \
    type a, b;                                                                 \
    memcpy (&a, to, sizeof a);                                                 \
    memcpy (&b, from, sizeof b);                                               \
    a = (expression);                                                          \
    memcpy (to, &a, sizeof a);                                                 \
  }                                                                            \
  static void name (const struct move *move)                                   \
  {                                                                            \
    move_rows (move, sizeof (type), name##_element);                           \
  }

/* Unsigned arithmetic wraps, and serves the signed dtypes too.  */
#define INTEGER_MOVES(bits)                                                    \
  MOVE (set_##bits, uint##bits##_t, b)                                         \
  MOVE (add_##bits, uint##bits##_t, a + b)                                     \
  MOVE (mul_##bits, uint##bits##_t, 1u * a * b)                                \
  MOVE (max_u##bits, uint##bits##_t, a > b ? a : b)                            \
  MOVE (min_u##bits, uint##bits##_t, a < b ? a : b)                            \
  MOVE (max_s##bits, int##bits##_t, a > b ? a : b)                             \
  MOVE (min_s##bits, int##bits##_t, a < b ? a : b)

/* Like ||, without a branch.  */
#define EITHER(a, b) ((int)(a) | (int)(b))

/* WIDEN gives an element's value, and ROUND the element for a value.  */
#define FLOAT_MOVES(name, type, widen, round)                                  \
  MOVE (add_##name, type, round (widen (a) + widen (b)))                       \
  MOVE (mul_##name, type, round (widen (a) * widen (b)))                       \
  MOVE (max_##name, type,                                                      \
        EITHER (widen (a) != widen (a), widen (a) > widen (b)) ? a : b)        \
  MOVE (min_##name, type,                                                      \
        EITHER (widen (a) != widen (a), widen (a) < widen (b)) ? a : b)

/* The product stays out of line: GCC vectorizes it with fused multiply-adds, in
   spite of -ffp-contract=off.  */
#define COMPLEX_MOVES(name, real)                                              \
  struct name                                                                  \
  {                                                                            \
    real re, im;                                                               \
  };                                                                           \
  __attribute__ ((noinline)) static real inner_##name (real a, real b, real c, \
                                                       real d)                 \
  {                                                                            \
    return a * b + c * d;                                                      \
  }                                                                            \
  static inline bool isnan_##name (struct name a)                              \
  {                                                                            \
    return isnan (a.re) || isnan (a.im);                                       \
  }                                                                            \
  static inline bool ordered_##name (struct name a, struct name b)             \
  {                                                                            \
    return !isnan_##name (a) && !isnan_##name (b)                              \
           && (a.re < b.re || (a.re == b.re && a.im <= b.im));                 \
  }                                                                            \
  MOVE (add_##name, struct name, ((struct name){ a.re + b.re, a.im + b.im }))  \
  MOVE (mul_##name, struct name,                                               \
        ((struct name){ inner_##name (a.re, b.re, -a.im, b.im),                \
                        inner_##name (a.re, b.im, a.im, b.re) }))              \
  MOVE (max_##name, struct name,                                               \
        isnan_##name (a) || ordered_##name (b, a) ? a : b)                     \
  MOVE (min_##name, struct name,                                               \
        isnan_##name (a) || ordered_##name (a, b) ? a : b)

/* Define NAME, which adds elements of PARTS numbers of TYPE by Kahan's method.
   An infinite sum has no error.  */
#define SUM_MOVE(name, type, parts)                                            \
  INLINE void name##_row (type *restrict sums, type *restrict errors,          \
                          int64_t step, const type *restrict terms,            \
                          int64_t terms_step, int64_t length)                  \
  {                                                                            \
    for (int64_t i = 0; i < length; i++)                                       \
      for (int k = 0; k < (parts); k++)                                        \
        {                                                                      \
          int64_t at = i * step * (parts) + k;                                 \
          type term = terms[i * terms_step * (parts) + k] + errors[at];        \
          type sum = sums[at] + term, error = term - (sum - sums[at]);         \
          sums[at] = sum;                                                      \
          errors[at] = error - error == 0 ? error : 0;                         \
        }                                                                      \
  }                                                                            \
  static void name (const struct move *given)                                  \
  {                                                                            \
    const struct move move = *given;                                           \
    struct lookahead ahead = look_ahead (&move, (parts) * sizeof (type));      \
    if (move.length == 1 && !ahead.to_bytes && !ahead.from_bytes)              \
      {                                                                        \
        for (int64_t row = 0; row < move.count; row++)                         \
          {                                                                    \
            int64_t at = move.to_offsets[row] * (parts);                       \
            const type *terms                                                  \
                = (const type *)move.from + move.from_offsets[row] * (parts);  \
            __builtin_prefetch (terms + move.count * (parts));                 \
            name##_row ((type *)move.to + at, (type *)move.errors + at, 1,     \
                        terms, 1, 1);                                          \
          }                                                                    \
        return;                                                                \
      }                                                                        \
    for (int64_t row = 0; row < move.count; row++)                             \
      {                                                                        \
        type *sums = (type *)move.to + move.to_offsets[row] * (parts);         \
        type *errors = (type *)move.errors + move.to_offsets[row] * (parts);   \
        const type *terms                                                      \
            = (const type *)move.from + move.from_offsets[row] * (parts);      \
        fetch_ahead (&move, &ahead, row, (parts) * sizeof (type));             \
        if (move.length == 1)                                                  \
          name##_row (sums, errors, 1, terms, 1, 1);                           \
        else if (move.to_step == 1 && move.from_step == 1)                     \
          name##_row (sums, errors, 1, terms, 1, move.length);                 \
        else                                                                   \
          name##_row (sums, errors, move.to_step, terms, move.from_step,       \
                      move.length);                                            \
      }                                                                        \
  }

/* clang-format off */
SUM_MOVE (sum_f32, any_f32, 1)
SUM_MOVE (sum_f64, any_f64, 1)
SUM_MOVE (sum_c32, any_f32, 2)
SUM_MOVE (sum_c64, any_f64, 2)
INTEGER_MOVES (8)
INTEGER_MOVES (16)
INTEGER_MOVES (32)
INTEGER_MOVES (64)
FLOAT_MOVES (f16, uint16_t, widen_f16, round_to_f16)
FLOAT_MOVES (bf16, uint16_t, widen_bf16, round_to_bf16)
FLOAT_MOVES (f32, float, , )
FLOAT_MOVES (f64, double, , )
COMPLEX_MOVES (c32, float)
COMPLEX_MOVES (c64, double)
MOVE (set_128, struct c64, b)
MOVE (either, uint8_t, (a | b) != 0)
MOVE (both, uint8_t, (a != 0) & (b != 0))

#define ROW(name, bits, arithmetic, ...)                                       \
  [MORPH_##name] = { set_##bits, add_##arithmetic, mul_##arithmetic,           \
                     max_##name, min_##name, __VA_ARGS__ }

const struct move_table VARIANT (moves) = {
  .offsets = walk_offsets,
  .advance = advance,
  .locate = locate,
  .collect = collect,
  .stream = stream,
  .of = { [MORPH_bool] = { set_8, either, both, either, both },
          ROW (s8, 8, 8), ROW (s16, 16, 16), ROW (s32, 32, 32),
          ROW (s64, 64, 64), ROW (u8, 8, 8), ROW (u16, 16, 16),
          ROW (u32, 32, 32), ROW (u64, 64, 64), ROW (f16, 16, f16),
          ROW (bf16, 16, bf16), ROW (f32, 32, f32, sum_f32),
          ROW (f64, 64, f64, sum_f64), ROW (c32, 64, c32, sum_c32),
          ROW (c64, 128, c64, sum_c64) }
};
/* clang-format on */
