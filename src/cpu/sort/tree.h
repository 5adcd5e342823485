/* Searching a short sorted row as a tree, a vector of keys at a time.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CPU_SORT_TREE_H
#define MORPH_CPU_SORT_TREE_H

#include "cpu/simd/variant.h"

#include <stdbool.h>
#include <stdint.h>

enum
{
  TREE_NODES = 256,
  /* Keys are searched for in groups of this many.  */
  TREE_GROUP = 32
};

/* The LENGTH keys of a row, fewer than TREE_NODES, and after them INT64_MAX.
   The root is node 1, and the children of node i are 2i and 2i + 1.  */
struct tree
{
  _Alignas(64) int64_t nodes[TREE_NODES];
  int64_t length;
  int levels;
};

/* Replace each of COUNT KEYS, a multiple of TREE_GROUP, by the number of TREE's
   that are below it, or also equal to it if OR_EQUAL.  Null in a variant that
   cannot look nodes up in registers.  */
typedef void (*tree_search_function) (const struct tree *tree, int64_t *keys,
                                      int64_t count, bool or_equal);

DECLARE_VARIANTS (const tree_search_function, tree_search);

#endif
