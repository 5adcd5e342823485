/* Sort keys: signed integers of 32 or 64 bits that order as the elements of a
   dtype do.  Elements that tie, such as the two zeros or any two NaNs, have the
   same key.  A FLIP of -1 reverses the order, and one of 0 keeps it.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CPU_SORT_KEYS_H
#define MORPH_CPU_SORT_KEYS_H

#include "cpu/simd/variant.h"

#include <guile-morph/kernel-set.h>

/* The kinds of element whose bits a key does not tell.  */
enum tie
{
  TIE_ZERO = 1,
  TIE_NAN = 2
};

/* Some elements of a row, by position: the low bits, under MASK, of each of
   ENTRIES; or if that is null, those from FIRST on.  */
struct selection
{
  const int64_t *entries;
  int64_t mask;
  int64_t first;
  int64_t count;
};

struct key_codec
{
  size_t element_size;
  size_t key_size;
  int words; /* Keys to an element; a later one breaks ties.  */

  /* Set the keys of COUNT elements, and return the ties that decode would get
     wrong.  Null if there are several words.  */
  unsigned (*encode) (void *keys, const void *elements, int64_t count,
                      int64_t flip);
  /* The reverse, perhaps in place.  Null for complex numbers.  */
  void (*decode) (void *elements, const void *keys, int64_t count,
                  int64_t flip);
  /* Set KEYS to one WORD of the keys of a selection, widened.  */
  void (*select) (int64_t *keys, const void *elements,
                  const struct selection *selection, int word, int64_t flip);

  /* Floats only.  How many of COUNT elements come before those of TIE.  */
  int64_t (*count_before) (const void *elements, int64_t count, enum tie tie,
                           int64_t flip);
  /* Floats only.  Copy those of COUNT elements that are of TIE to OUT[PLACE]
     onward, as far as places are from 0 below LIMIT.  Return the next place. */
  int64_t (*restore) (void *out, int64_t place, int64_t limit,
                      const void *elements, int64_t count, enum tie tie);
};

struct key_functions
{
  struct key_codec codecs[MORPH_DTYPE_COUNT];

  /* Widen BOUNDS, a least and a greatest key, to hold COUNT KEYS.  */
  void (*bound) (int64_t bounds[2], const int64_t *keys, int64_t count);
  /* Set each of ENTRIES, which may be the selection's own, to a position under
     the selection's mask and (key - LEAST) >> SHIFT above it.  */
  void (*pack) (int64_t *entries, const int64_t *keys,
                const struct selection *selection, int64_t least, int shift);
  /* Add STEP to each of COUNT PLACES whose probe is below its key, or also
     equal to it if OR_EQUAL is 1.  */
  void (*advance) (int64_t *places, const int64_t *probes, const int64_t *keys,
                   int64_t count, int64_t step, int or_equal);
};

DECLARE_VARIANTS (const struct key_functions, key_functions);

#endif
