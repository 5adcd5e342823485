/* What gather and scatter share: the route from a position in the slices to its
   place in the table.  gpu/routes.h describes the TABLE `routes'.

   The host has defined INDICES, their number; INDEX_PARAMETERS; FOLLOW_INDICES,
   a FOLLOW_INTEGER or FOLLOW_FLOAT for each; SPREAD, the most elements of a row
   for one work-item; and COUNTER, an unsigned type that holds every position,
   since dividing 64 bits is slow on a GPU.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

/* A loop has its extent and its strides in the slices and in the table.  Then,
   for each index array, it has its stride and whether it is its window.  */
#define LOOP_SIZE (3 + 2 * INDICES)

#define EACH(k) UNROLLED for (int k = 0; k < SPREAD; k++)

/* As enum index_mode.  */
enum
{
  MODE_ERROR,
  MODE_STRICT,
  MODE_CLAMP,
  MODE_WRAP,
  MODE_SKIP
};

typedef struct
{
  long slices, table;
  long indices[INDICES + 1], shifts[INDICES + 1];
  bool is_void; /* It is skipped, or has failed.  */
} route;

/* The route at POSITION among RANK LOOPS, as if its indices were 0.  */
INLINE route
locate (COUNTER position, global const long *loops, int rank)
{
  route r = { 0 };

  for (int axis = rank - 1; axis >= 0; axis--)
    {
      global const long *loop = loops + axis * LOOP_SIZE;
      COUNTER outer = axis > 0 ? position / (COUNTER)loop[0] : 0;
      long count = position - outer * (COUNTER)loop[0];

      position = outer;
      r.slices += count * loop[1];
      r.table += count * loop[2];
      for (int j = 0; j < INDICES; j++)
        {
          r.indices[j] += count * loop[3 + 2 * j];
          r.shifts[j] += count * loop[4 + 2 * j];
        }
    }
  return r;
}

/* Move R by the VALUE of index array J.  A u64 from 2^63 comes negative.  */
INLINE void
follow (route *r, global const long *routes, int j, long value, bool is_signed,
        FAULTS)
{
  long mode = routes[0], extent = routes[1 + 3 * j], stride = routes[2 + 3 * j];
  long last = extent - routes[3 + 3 * j], start = value;

  if (mode == MODE_SKIP)
    r->is_void |= value >= extent - r->shifts[j]
                  || value < (is_signed ? -r->shifts[j] : 0);
  else if (value < 0 || value > last)
    {
      if (mode == MODE_CLAMP)
        start = value < 0 && is_signed ? 0 : last;
      else if (mode == MODE_WRAP && last >= 0)
        start = value < 0 && is_signed ? last - ~value % (last + 1)
                                       : (long)((ulong)value % (last + 1));
      else if (mode == MODE_ERROR && value < 0 && is_signed)
        start += extent;
      if (start < 0 || start > last)
        {
          fault (j, 0, value, extent);
          r->is_void = true;
        }
    }
  r->table += r->is_void ? 0 : start * stride;
}

#define FOLLOW_INTEGER(j, is_signed)                                           \
  follow (&r, routes, j, index##j[index##j##_offset + r.indices[j]],           \
          is_signed, fault_log, fault_site);

/* WIDEN makes a REAL, of the unsigned type BITS, of an element that holds every
   integer of DIGITS.  */
#define FOLLOW_FLOAT(j, widen, real, bits, digits)                             \
  {                                                                            \
    real x = widen (index##j[index##j##_offset + r.indices[j]]);               \
    if (fabs (x) <= (real)(1L << digits) && x == floor (x))                    \
      follow (&r, routes, j, (long)x, true, fault_log, fault_site);            \
    else                                                                       \
      {                                                                        \
        fault (j, 1, as_##bits (x), 0);                                        \
        r.is_void = true;                                                      \
      }                                                                        \
  }

#define LOOPS(routes) (routes + 1 + 3 * INDICES)
