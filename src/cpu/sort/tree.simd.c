/* Searching a short sorted row as a tree, a vector of keys at a time.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/sort/tree.h"
#include "cpu/simd/lanes.h"

#if VECTOR_BYTES == 64

enum
{
  VECTORS = TREE_GROUP / F64_LANES,
  /* One permutation picks among this many nodes.  */
  BLOCK = 2 * F64_LANES
};

/* The nodes of TREE whose numbers, all on LEVEL, are AT.  */
INLINE __m512i
look_up (const struct tree *tree, int level, __m512i at)
{
  int first = (1 << level) & -BLOCK;
  __m512i found = at;

  for (int block = first; block < 2 << level; block += BLOCK)
    {
      __m512i picked = _mm512_permutex2var_epi64 (
          _mm512_load_si512 (tree->nodes + block), at,
          _mm512_load_si512 (tree->nodes + block + F64_LANES));
      found = block == first
                  ? picked
                  : _mm512_mask_mov_epi64 (
                      found,
                      _mm512_cmpge_epi64_mask (at, _mm512_set1_epi64 (block)),
                      picked);
    }
  return found;
}

INLINE void
search_group (const struct tree *tree, int64_t *keys, bool or_equal)
{
  const __m512i one = _mm512_set1_epi64 (1);
  __m512i at[VECTORS];

  UNROLLED
  for (int v = 0; v < VECTORS; v++)
    at[v] = one;
  UNROLLED
  for (int level = 0; 1 << level < TREE_NODES; level++)
    if (level < tree->levels)
      {
        UNROLLED
        for (int v = 0; v < VECTORS; v++)
          {
            __m512i node = look_up (tree, level, at[v]);
            __m512i key = _mm512_loadu_si512 (keys + v * F64_LANES);
            __mmask8 passes = or_equal ? _mm512_cmple_epi64_mask (node, key)
                                       : _mm512_cmplt_epi64_mask (node, key);
            __m512i left = at[v] + at[v];

            at[v] = _mm512_mask_add_epi64 (left, passes, left, one);
          }
      }
  /* A key of INT64_MAX may have passed the padding.  */
  UNROLLED
  for (int v = 0; v < VECTORS; v++)
    _mm512_storeu_si512 (keys + v * F64_LANES,
                         _mm512_min_epi64 (at[v] - (1 << tree->levels),
                                           _mm512_set1_epi64 (tree->length)));
}

static void
search (const struct tree *tree, int64_t *keys, int64_t count, bool or_equal)
{
  for (int64_t i = 0; i < count; i += TREE_GROUP)
    if (or_equal)
      search_group (tree, keys + i, true);
    else
      search_group (tree, keys + i, false);
}

const tree_search_function VARIANT (tree_search) = search;

#else

const tree_search_function VARIANT (tree_search) = NULL;

#endif
