/* Windows: where the elements of a concrete morphism are in its storage.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_GUILE_GRAPH_WINDOWS_H
#define MORPH_GUILE_GRAPH_WINDOWS_H

#include "guile/graph/graph.h"

/* Only the first RANK axes need exist.  */
struct window
{
  int rank;
  int64_t offset;
  struct window_axis
  {
    int64_t extent, stride;
  } axes[MORPH_MAX_RANK];
};

static inline size_t
window_size (const struct window *window)
{
  return offsetof (struct window, axes)
         + (size_t)window->rank * sizeof *window->axes;
}

/* Fill WINDOW for NODE, whose BUFFER this is.  */
void window_of (struct window *window, SCM node, SCM buffer);

/* Fill WINDOW as morph-index would select it.  Returns false unless X is an
   ordinary concrete array, on HOST or floating, and SPECS are integers, #t and
   slices that select a part of it.  AXES gets X's axis for each of WINDOW's. */
bool window_select (struct window *window, SCM x, SCM specs, SCM host,
                    int *axes);

/* Return the number of WINDOW's elements, which lie from *LOW below *HIGH.  */
int64_t window_span (const struct window *window, int64_t *low, int64_t *high);

/* Make PACKED a window like MODEL, whose elements are in order from 0.  */
void window_pack (struct window *packed, const struct window *model);

/* Raise an error unless WINDOW, with elements of SIZE bytes, lies inside the
   bytevector STORAGE.  */
void window_check (const struct window *window, SCM storage, size_t size);

/* Copy elements of SIZE bytes between windows of one shape.  */
void window_copy (void *to, const struct window *target, const void *from,
                  const struct window *source, size_t size);

#endif
