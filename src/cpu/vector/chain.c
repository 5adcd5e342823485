/* Chains, on vector registers.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/chain.h"

#include <stdint.h>
#include <string.h>

#ifdef __SSE2__
#include <immintrin.h>
#endif

#define INLINE static inline __attribute__ ((always_inline))

enum
{
  /* The vectors that one look at a link serves.  */
  WIDE = 8,
  WIDE_BYTES = WIDE * VECTOR_BYTES
};

/* One type carries both dtypes; only the arithmetic tells them apart.  */
typedef float floats __attribute__ ((vector_size (VECTOR_BYTES)));
typedef double doubles __attribute__ ((vector_size (VECTOR_BYTES)));

#define OPERATION(name, operator)                                             \
  INLINE floats name (floats a, floats b, bool f64)                           \
  {                                                                           \
    return f64 ? (floats)((doubles)a operator(doubles) b) : a operator b;     \
  }

OPERATION (add, +)
OPERATION (subtract, -)
OPERATION (multiply, *)
OPERATION (divide, /)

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

#define EACH(expression)                                                      \
  _Pragma ("GCC unroll 8") for (int k = 0; k < width;                         \
                                k++, a += a_step, b += b_step) x[k]           \
      = (expression);                                                         \
  break

/* Set the WIDTH vectors X to the results from byte AT on.  */
INLINE void
evaluate (floats *x, int width, size_t at, const struct link *links, int length,
          bool f64)
{
#pragma GCC unroll 8
  for (int k = 0; k < width; k++)
    x[k] = load (links->a + ((at + (size_t)k * VECTOR_BYTES) & links->a_mask));

  for (const struct link *link = links + 1; link < links + length; link++)
    {
      const char *a = link->a + (at & link->a_mask);
      const char *b = link->b + (at & link->b_mask);
      size_t a_step = VECTOR_BYTES & link->a_mask;
      size_t b_step = VECTOR_BYTES & link->b_mask;

      switch (link->code)
        {
        case LINK_ADD:
          EACH (add (x[k], load (a), f64));
        case LINK_SUBTRACT:
          EACH (subtract (x[k], load (a), f64));
        case LINK_SUBTRACT_FROM:
          EACH (subtract (load (a), x[k], f64));
        case LINK_MULTIPLY:
          EACH (multiply (x[k], load (a), f64));
        case LINK_DIVIDE:
          EACH (divide (x[k], load (a), f64));
        case LINK_DIVIDE_INTO:
          EACH (divide (load (a), x[k], f64));
        case LINK_SQUARE:
          EACH (multiply (x[k], x[k], f64));
        case LINK_ADD_PRODUCT:
          EACH (add (x[k], multiply (load (a), load (b), f64), f64));
        case LINK_SUBTRACT_PRODUCT:
          EACH (subtract (x[k], multiply (load (a), load (b), f64), f64));
        default:
          __builtin_unreachable ();
        }
    }
}

static floats
one_vector (size_t at, const struct link *links, int length, bool f64)
{
  floats x;

  if (f64)
    evaluate (&x, 1, at, links, length, true);
  else
    evaluate (&x, 1, at, links, length, false);
  return x;
}

INLINE void
put (char *to, floats vector, bool stream)
{
  if (stream)
    stream_vector (to, vector);
  else
    memcpy (to, &vector, sizeof vector);
}

INLINE void
run_chain (size_t size, char *out, const struct link *links, int length,
           bool stream, bool f64)
{
  size_t at = 0;
  floats x[WIDE], edge;

  stream = stream && size >= WIDE_BYTES;
  if (stream && (uintptr_t)out % VECTOR_BYTES != 0)
    {
      at = -(uintptr_t)out % VECTOR_BYTES;
      edge = one_vector (0, links, length, f64);
      stream_words (out, (const char *)&edge, at);
    }

  for (; at + WIDE_BYTES <= size; at += WIDE_BYTES)
    {
      evaluate (x, WIDE, at, links, length, f64);
#pragma GCC unroll 8
      for (int k = 0; k < WIDE; k++)
        put (out + at + (size_t)k * VECTOR_BYTES, x[k], stream);
    }
  for (; at + VECTOR_BYTES <= size; at += VECTOR_BYTES)
    put (out + at, one_vector (at, links, length, f64), stream);

  if (at < size && stream)
    {
      /* After a shifted start, the operands' padding may not reach.  */
      edge = one_vector (size - VECTOR_BYTES, links, length, f64);
      stream_words (out + at, (const char *)(&edge + 1) - (size - at), size - at);
    }
  else if (at < size)
    {
      edge = one_vector (at, links, length, f64);
      memcpy (out + at, &edge, size - at);
    }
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

const struct chain_table VARIANT (chains) = { chain_f32, chain_f64 };
