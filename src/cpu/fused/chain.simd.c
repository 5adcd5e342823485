/* Chains, on vector registers.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/fused/chain.h"

#include <math.h>
#include <stdint.h>
#include <string.h>

#ifdef __SSE2__
#include <immintrin.h>
#endif

enum
{
  /* The vectors that one look at a link serves.  */
  WIDE = 8,
  WIDE_BYTES = WIDE * VECTOR_BYTES,
  /* Operands in main memory arrive sooner if fetched this far ahead.  */
  AHEAD_BYTES = 1024
};

/* One type carries both dtypes; only the arithmetic tells them apart.  */
typedef float floats __attribute__ ((vector_size (VECTOR_BYTES)));
typedef double doubles __attribute__ ((vector_size (VECTOR_BYTES)));

#define OPERATION(name, operator)                                              \
  INLINE floats name (floats a, floats b, bool f64)                            \
  {                                                                            \
    return f64 ? (floats)((doubles)a operator(doubles) b) : a operator b;      \
  }

OPERATION (add, +)
OPERATION (subtract, -)
OPERATION (multiply, *)
OPERATION (divide, /)

typedef int32_t words __attribute__ ((vector_size (VECTOR_BYTES)));

/* X, but 0 where A is 0 or B is OTHER.  */
INLINE floats
zero_where (floats x, floats a, floats b, float other, bool f64)
{
#ifdef __AVX512F__
  /* GCC 12 would turn the masks into vectors.  */
#define ZERO_WHERE(kind, type)                                                 \
  (floats) _mm512_maskz_mov_##kind (                                           \
      _mm512_mask_cmpneq_##kind##_mask (                                       \
          _mm512_cmpneq_##kind##_mask ((type)a, (type){ 0 }), (type)b,         \
          _mm512_set1_##kind (other)),                                         \
      (type)x)
  return f64 ? ZERO_WHERE (pd, doubles) : ZERO_WHERE (ps, floats);
#else
  return (floats)((words)x
                  & (f64 ? (words)((doubles)a != 0)
                               & (words)((doubles)b != (double)other)
                         : (a != 0) & (b != other)));
#endif
}

INLINE floats
strong_multiply (floats a, floats b, bool f64)
{
  return zero_where (multiply (a, b, f64), a, b, 0, f64);
}

INLINE floats
strong_divide (floats a, floats b, bool f64)
{
  words signs = f64 ? (words) - (doubles){ 0 } : (words) - (floats){ 0 };

  return zero_where (divide (a, b, f64), a, (floats)((words)b & ~signs),
                     INFINITY, f64);
}

INLINE floats
load (const char *from)
{
  floats vector;
  memcpy (&vector, from, sizeof vector);
  return vector;
}

INLINE void
stream_vector (char *to, floats vector)
{
#if defined __AVX512F__
  _mm512_stream_ps ((float *)to, vector);
#elif defined __AVX2__
  _mm256_stream_ps ((float *)to, vector);
#elif defined __SSE2__
  _mm_stream_ps ((float *)to, vector);
#else
  memcpy (to, &vector, sizeof vector);
#endif
}

/* An ordinary store to a part of a line would wait for the rest of it.  */
INLINE void
stream_words (char *to, const char *from, size_t size)
{
#ifdef __SSE2__
  for (size_t done = 0; done < size; done += sizeof (int))
    {
      int word;
      memcpy (&word, from + done, sizeof word);
      _mm_stream_si32 ((int *)(to + done), word);
    }
#else
  memcpy (to, from, size);
#endif
}

/* The result of a link on the running X, where OTHER is its operand or the
   product of its two.  */
INLINE floats
combine (enum link_code code, floats x, floats other, bool f64)
{
  switch (code)
    {
    case LINK_START:
      return other;
    case LINK_ADD:
    case LINK_ADD_PRODUCT:
    case LINK_ADD_STRONG_PRODUCT:
      return add (x, other, f64);
    case LINK_SUBTRACT:
    case LINK_SUBTRACT_PRODUCT:
    case LINK_SUBTRACT_STRONG_PRODUCT:
      return subtract (x, other, f64);
    case LINK_SUBTRACT_FROM:
      return subtract (other, x, f64);
    case LINK_MULTIPLY:
      return multiply (x, other, f64);
    case LINK_DIVIDE:
      return divide (x, other, f64);
    case LINK_DIVIDE_INTO:
      return divide (other, x, f64);
    case LINK_STRONG_MULTIPLY:
      return strong_multiply (x, other, f64);
    case LINK_STRONG_DIVIDE:
      return strong_divide (x, other, f64);
    case LINK_STRONG_DIVIDE_INTO:
      return strong_divide (other, x, f64);
    default:
      return multiply (x, x, f64);
    }
}

/* Apply a link, whose operands are A_STEP and B_STEP bytes a vector.  */
INLINE void
advance (floats *x, int width, enum link_code code, const char *a,
         size_t a_step, const char *b, size_t b_step, bool f64)
{
#pragma GCC unroll 8
  for (int k = 0; k < width; k++, a += a_step, b += b_step)
    x[k] = combine (code, x[k],
                    code >= LINK_ADD_STRONG_PRODUCT
                        ? strong_multiply (load (a), load (b), f64)
                    : code >= LINK_ADD_PRODUCT
                        ? multiply (load (a), load (b), f64)
                        : load (a),
                    f64);
}

/* Ask for what a wide run will read some time after the one at FROM.  */
INLINE void
fetch_ahead (const char *from)
{
#pragma GCC unroll 8
  for (int i = 0; i < WIDE_BYTES; i += 64)
    __builtin_prefetch (from + AHEAD_BYTES + i, 0, 2);
}

/* Constant steps leave one instruction for each vector.  */
INLINE void
apply (floats *x, int width, enum link_code code, const struct link *link,
       size_t at, bool f64)
{
  if (width == WIDE && link->a_far)
    fetch_ahead (link->a + at);
  if (width == WIDE && code >= LINK_ADD_PRODUCT && link->b_far)
    fetch_ahead (link->b + at);

  if (code >= LINK_ADD_PRODUCT && !(link->a_mask & link->b_mask))
    advance (x, width, code, link->a + (at & link->a_mask),
             VECTOR_BYTES & link->a_mask, link->b + (at & link->b_mask),
             VECTOR_BYTES & link->b_mask, f64);
  else if (link->a_mask)
    advance (x, width, code, link->a + at, VECTOR_BYTES, link->b + at,
             VECTOR_BYTES, f64);
  else
    advance (x, width, code, link->a, 0, link->b, 0, f64);
}

#define CASE(code)                                                             \
  case code:                                                                   \
    apply (x, width, code, link, at, f64);                                     \
    break

/* Set the WIDTH vectors X to the results from byte AT on.  */
INLINE void
evaluate (floats *x, int width, size_t at, const struct link *links, int length,
          bool f64)
{
#pragma GCC unroll 8
  for (int k = 0; k < width; k++)
    x[k] = (floats){ 0 };
  apply (x, width, LINK_START, links, at, f64);
  for (const struct link *link = links + 1; link < links + length; link++)
    switch (link->code)
      {
        CASE (LINK_ADD);
        CASE (LINK_SUBTRACT);
        CASE (LINK_SUBTRACT_FROM);
        CASE (LINK_MULTIPLY);
        CASE (LINK_DIVIDE);
        CASE (LINK_DIVIDE_INTO);
        CASE (LINK_SQUARE);
        CASE (LINK_ADD_PRODUCT);
        CASE (LINK_SUBTRACT_PRODUCT);
        CASE (LINK_STRONG_MULTIPLY);
        CASE (LINK_STRONG_DIVIDE);
        CASE (LINK_STRONG_DIVIDE_INTO);
        CASE (LINK_ADD_STRONG_PRODUCT);
        CASE (LINK_SUBTRACT_STRONG_PRODUCT);
      default:
        __builtin_unreachable ();
      }
}

INLINE void
put (char *to, floats vector, bool stream)
{
  if (stream)
    stream_vector (to, vector);
  else
    memcpy (to, &vector, sizeof vector);
}

/* Write the results one vector at a time.  */
INLINE void
run_short (size_t size, char *out, const struct link *links, int length,
           bool f64)
{
  for (size_t at = 0; at < size; at += VECTOR_BYTES)
    {
      floats x;
      evaluate (&x, 1, at, links, length, f64);
      if (size - at >= sizeof x)
        memcpy (out + at, &x, sizeof x);
      else
        {
          floats edge = x;
          memcpy (out + at, &edge, size - at);
        }
    }
}

/* Write bytes FROM to END of the wide run of results that starts at byte AT. */
static void
run_edge (char *out, size_t at, size_t from, size_t end,
          const struct link *links, int length, bool stream, bool f64)
{
  floats x[WIDE];

  if (f64)
    evaluate (x, WIDE, at, links, length, true);
  else
    evaluate (x, WIDE, at, links, length, false);

  const char *results = (const char *)x + (from - at);
  for (; from + VECTOR_BYTES <= end;
       from += VECTOR_BYTES, results += VECTOR_BYTES)
    put (out + from, load (results), stream);
  if (stream)
    stream_words (out + from, results, end - from);
  else
    memcpy (out + from, results, end - from);
}

INLINE void
run_chain (size_t size, char *out, const struct link *links, int length,
           bool stream, bool f64)
{
  size_t at = 0;

  if (size < WIDE_BYTES)
    {
      run_short (size, out, links, length, f64);
      return;
    }
  if (stream && (uintptr_t)out % VECTOR_BYTES != 0)
    {
      at = -(uintptr_t)out % VECTOR_BYTES;
      run_edge (out, 0, 0, at, links, length, stream, f64);
    }
  for (; at + WIDE_BYTES <= size; at += WIDE_BYTES)
    {
      floats x[WIDE];
      evaluate (x, WIDE, at, links, length, f64);
#pragma GCC unroll 8
      for (int k = 0; k < WIDE; k++)
        put (out + at + (size_t)k * VECTOR_BYTES, x[k], stream);
    }
  if (at < size)
    run_edge (out, size - WIDE_BYTES, at, size, links, length, stream, f64);
}

static void
chain_f32 (size_t count, void *out, const struct link *links, int length,
           bool stream)
{
  run_chain (count * sizeof (float), out, links, length,
             stream && (uintptr_t)out % sizeof (float) == 0, false);
}

static void
chain_f64 (size_t count, void *out, const struct link *links, int length,
           bool stream)
{
  run_chain (count * sizeof (double), out, links, length,
             stream && (uintptr_t)out % sizeof (double) == 0, true);
}

/* Like a chain_sum_function, in bytes.  */
INLINE size_t
sum_chain (size_t size, char *out, const struct link *links, int length,
           bool f64)
{
  size_t at = 0, written = 0;
  floats x[WIDE];
  words unbounded = { 0 };

  for (; at + WIDE_BYTES <= size; at += WIDE_BYTES, written += VECTOR_BYTES)
    {
      evaluate (x, WIDE, at, links, length, f64);
      floats low = add (add (x[0], x[1], f64), add (x[2], x[3], f64), f64);
      floats high = add (add (x[4], x[5], f64), add (x[6], x[7], f64), f64);
      floats run = add (low, high, f64);
      put (out + written, run, false);
      unbounded |= (words)subtract (run, run, f64);
    }
  for (size_t i = 0; i < sizeof unbounded / sizeof unbounded[0]; i++)
    if (unbounded[i])
      return 0;
  for (size_t i = 0; at + i < size; i += VECTOR_BYTES)
    {
      evaluate (x, 1, at + i, links, length, f64);
      put (out + written + i, x[0], false);
    }
  return written + (size - at);
}

static size_t
sum_f32 (size_t count, void *out, const struct link *links, int length)
{
  return sum_chain (count * sizeof (float), out, links, length, false)
         / sizeof (float);
}

static size_t
sum_f64 (size_t count, void *out, const struct link *links, int length)
{
  return sum_chain (count * sizeof (double), out, links, length, true)
         / sizeof (double);
}

INLINE size_t
sum_runs (size_t count, void *out, const void *results, size_t size)
{
  struct link start = { .a = results, .b = results, .a_mask = SIZE_MAX };

  return sum_chain (count * size, out, &start, 1, size == sizeof (double))
         / size;
}

static size_t
runs_f32 (size_t count, void *out, const void *results)
{
  return sum_runs (count, out, results, sizeof (float));
}

static size_t
runs_f64 (size_t count, void *out, const void *results)
{
  return sum_runs (count, out, results, sizeof (double));
}

const struct chain_table VARIANT (chains)
    = { chain_f32, chain_f64, sum_f32, sum_f64, runs_f32, runs_f64 };
