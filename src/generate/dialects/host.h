/* The prelude of native code for the host.  It includes no header of the C
   library, so the compiler needs none and is quick.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

/* That pass merges the tests of successive selections into flags that keep a
   loop from being vectorized.  Clang has no such option, and before gcc 12 the
   pragma would undo those of the command line.  */
#if !defined __clang__ && __GNUC__ >= 12
#pragma GCC optimize("no-tree-pre")
#endif

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define INLINE static inline __attribute__ ((always_inline))
#define RARELY(condition) __builtin_expect (!!(condition), 0)

/* A result may replace its own operand, but never another element's.  */
#ifdef __clang__
#define INDEPENDENT _Pragma ("clang loop vectorize(assume_safety)")
#else
#define INDEPENDENT _Pragma ("GCC ivdep")
#endif

#define INFINITY __builtin_inff ()
#define fabs __builtin_fabs
#define fabsf __builtin_fabsf
#define floor __builtin_floor
#define floorf __builtin_floorf
#define ceil __builtin_ceil
#define ceilf __builtin_ceilf
#define rint __builtin_rint
#define rintf __builtin_rintf
#define trunc __builtin_trunc
#define truncf __builtin_truncf
#define sqrt __builtin_sqrt
#define sqrtf __builtin_sqrtf

/* As in kernel-set.h.  */
struct morph_binding
{
  void *memory;
  int64_t offset, size;
};

struct morph_scalar
{
  uint64_t words[2];
};

#include "cpu/elementwise/scalars.h"
#include "cpu/fused/sections.h"
#include "exec/turns.h"

/* get_T and put_T reach element I of the array at P, which need not be aligned.
 */
#define REAL_ACCESS(T)                                                         \
  typedef T any_##T __attribute__ ((aligned (1)));                             \
  INLINE T get_##T (const char *p, int64_t i) { return ((any_##T *)p)[i]; }    \
  INLINE void put_##T (char *p, int64_t i, T x) { ((any_##T *)p)[i] = x; }
#define COMPLEX_ACCESS(T, R)                                                   \
  INLINE T get_##T (const char *p, int64_t i)                                  \
  {                                                                            \
    return make_##T (get_##R (p, 2 * i), get_##R (p, 2 * i + 1));              \
  }                                                                            \
  INLINE void put_##T (char *p, int64_t i, T x)                                \
  {                                                                            \
    put_##R (p, 2 * i, x.re);                                                  \
    put_##R (p, 2 * i + 1, x.im);                                              \
  }

REAL_ACCESS (s8)
REAL_ACCESS (s16)
REAL_ACCESS (s32)
REAL_ACCESS (s64)
REAL_ACCESS (u8)
REAL_ACCESS (u16)
REAL_ACCESS (u32)
REAL_ACCESS (u64)
REAL_ACCESS (f32)
REAL_ACCESS (f64)
COMPLEX_ACCESS (c32, f32)
COMPLEX_ACCESS (c64, f64)

#define BITCAST(From, To, ...)                                                 \
  ((union {                                                                    \
     From from;                                                                \
     To to;                                                                    \
   }){ __VA_ARGS__ }                                                           \
       .to)

/* The library's functions that are called, with the types that their own
   headers give.  */
typedef const char *(*loop_function) (size_t, void *, const void *,
                                      const void *, const void *, unsigned);
typedef void (*reduce_function) (void *, const void *, int64_t, int64_t,
                                 int64_t, int64_t);
typedef void (*finish_function) (void *, const void *, int64_t, int64_t);
typedef void (*divide_function) (void *, const void *, int64_t, const void *,
                                 bool);
typedef size_t (*run_sum_function) (size_t, void *, const void *);
typedef void (*stream_function) (void *, const void *, size_t);
typedef void (*dot_function) (void *, const void *, int64_t, const void *,
                              int64_t, int64_t);

/* Sizes and offsets.  These set *BAD if a result does not fit.  */

INLINE int64_t
plus (int64_t a, int64_t b, bool *bad)
{
  *bad |= __builtin_add_overflow (a, b, &a);
  return a;
}

INLINE int64_t
times (int64_t a, int64_t b, bool *bad)
{
  *bad |= __builtin_mul_overflow (a, b, &a);
  return a;
}

INLINE int64_t
fixnum (int64_t a, bool *bad)
{
  *bad |= (uint64_t)a + (1ULL << 61) >= 1ULL << 62;
  return a;
}

/* The elements of an operand lie from LOW below HIGH, beside its first.  */
struct reach
{
  int64_t low, high;
  bool is_empty;
};

INLINE void
add_axis (struct reach *reach, int64_t extent, int64_t stride, bool *bad)
{
  int64_t last = times (extent - 1, stride, bad);

  *bad |= extent < 0;
  reach->is_empty |= extent == 0;
  if (stride < 0)
    reach->low = plus (reach->low, last, bad);
  else
    reach->high = plus (reach->high, last, bad);
}

/* Return the part of WHOLE from element OFFSET on, which must have REACH.  */
INLINE struct span
part (struct span whole, int64_t offset, struct reach reach, uint64_t size,
      bool *bad)
{
  uint64_t start = (uint64_t)offset * size;

  *bad |= !reach.is_empty
          && (offset < 0 || plus (offset, reach.low, bad) < 0
              || plus (offset, reach.high, bad) > (int64_t)(whole.size / size));
  return (struct span){ (char *)((uintptr_t)whole.start + start),
                        (int64_t)(whole.size - start) };
}

/* The COUNT elements at FROM, or if a loop would read past them, a copy.  */
INLINE const char *
padded (const char *from, int64_t count, int64_t size, char *copy)
{
  return count % 64 == 0 ? from : __builtin_memcpy (copy, from, count * size);
}

/* The loop's room NUMBER, with SIZE bytes at least; it starts at null if there
   is no memory.  */
INLINE struct span
room (struct native_turns *h, int number, int64_t size)
{
  if (RARELY (h->rooms[number].size <= size))
    h->grow (h, number, size);
  return (struct span){ h->rooms[number].start, size };
}

INLINE void
move (struct span to, struct span from, int64_t size)
{
  if (to.start != from.start && size > 0)
    __builtin_memmove (to.start, from.start, size);
}
