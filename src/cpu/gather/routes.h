/* Routes: how gather and scatter pair the elements of an indexed array, the
   table, with those of the slices that are read from it or written to it.

   The slices are divided into rows, along which no index changes, and which
   may be single elements.  A route joins one row to its place in the table.
   (morph primitives gather) defines the two kernels' arguments.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CPU_GATHER_ROUTES_H
#define MORPH_CPU_GATHER_ROUTES_H

#include "core/kernels.h"
#include "cpu/gather/walk.h"
#include "cpu/kernel.h"

enum
{
  /* The most routes that are resolved at a time.  */
  ROUTE_CHUNK = 512
};

struct index_array
{
  const void *elements;
  enum morph_dtype dtype;
  struct walk walk;
  /* What is added to an index: the position in a window that was split.  */
  struct walk shift;
  /* Of the table's axis, and of the window that starts at an index.  */
  int64_t extent, stride, window;
};

struct routes
{
  struct morph_run *run;
  enum index_mode mode;
  int64_t count;
  /* Routes come in runs of this many, and two runs share no element of the
     table.  Only known for a scatter.  */
  int64_t run_length;
  /* The elements of a row, and their strides.  */
  int64_t length, table_step, slices_step;
  /* Whether rows may overlap in part.  */
  bool sliding;
  struct walk table, slices;
  int index_count;
  struct index_array indices[MORPH_MAX_RANK];
};

/* Where the rows of some routes begin.  Those that are out of range in
   MODE_SKIP are only in SKIPPED, by their offset in the slices.  */
struct chunk
{
  _Alignas(64) int64_t table[ROUTE_CHUNK];
  int64_t slices[ROUTE_CHUNK], skipped[ROUTE_CHUNK];
  int64_t count, skipped_count;
};

/* Describe the routes of CALL, whose last inputs are the index arrays, from
   number FIRST_INDEX.  SLICES is not empty.  With IN_INDEX_ORDER, routes to one
   element are numbered in the order of their indices.  */
enum morph_answer routes_init (struct routes *routes,
                               const struct cpu_call *call, int first_index,
                               const struct morph_layout *table,
                               const struct morph_layout *slices,
                               bool in_index_order);

/* Fill CHUNK with COUNT routes, from number FIRST, whose rows then lie inside
   the table.  Returns false if the run is refused.  */
bool routes_resolve (const struct routes *routes, int64_t first, int64_t count,
                     struct chunk *chunk);

/* Set *FOUND to whether a window lies partly inside the table.  */
enum morph_answer routes_find_partial (const struct routes *routes,
                                       bool *found);

/* Rows longer than this many elements of SIZE bytes are moved in pieces.  */
static inline int64_t
piece_length (int64_t size)
{
  return (1 << 16) / size;
}

/* How many of ROUTES' rows, or pieces of them, take about as long to move as
   BYTES contiguous bytes, if elements have SIZE bytes.  */
static inline int64_t
routes_within (const struct routes *routes, int64_t size, int64_t bytes)
{
  /* An element on its own may cost a cache miss.  */
  int64_t scattered = 32;
  int64_t each = routes->table_step == 1 && routes->slices_step == 1
                     ? size
                     : scattered / 2;

  return max64 (
      bytes / (scattered + min64 (routes->length, piece_length (size)) * each),
      1);
}

#endif
