/* A scatter of elements of type T, by the host's COMBINE (a, b).  It uses no
   atomics, so its bits never vary: routes that may meet are sorted by their
   TARGET, and one work-item applies all the updates of an element, in order.
   Neighbours do the neighbouring elements of a row.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "gpu/kernels/routes.cl"

#define NOWHERE (~(TARGET)0)

/* LAYOUT has the base's extents, and then its strides.  */
KERNEL
copy_base (OPERAND (const T, base), OPERAND (T, table), TABLE layout, long rank,
           long count)
{
  long at = get_global_id (0);

  if (at < count)
    table[table_offset + at]
        = base[base_offset + position_offset (at, rank, layout, layout + rank)];
}

KERNEL
find_targets (global TARGET *targets, INDEX_PARAMETERS TABLE routes, long rank,
              long count, FAULTS)
{
  long at = get_global_id (0);

  if (at >= count)
    return;
  route r = locate (at, LOOPS (routes), rank);
  FOLLOW_INDICES
  targets[at] = r.is_void ? NOWHERE : r.table;
}

/* NUMBERS has the route for each of TARGETS, unless they were not sorted.  The
   ROW_RANK loops of a row, of LENGTH elements, follow those of the routes.  */
KERNEL
combine (OPERAND (T, table), OPERAND (const T, slices),
         global const TARGET *targets, global const uint *numbers, TABLE routes,
         long rank, long count, long row_rank, long length)
{
  if (get_global_id (0) >= count * length)
    return;
  COUNTER position = get_global_id (0), at = position / (COUNTER)length;
  TARGET target = targets[at];
#ifdef ONLY_LAST
  if (target == NOWHERE || (at + 1 < count && targets[at + 1] == target))
#else
  if (target == NOWHERE || (at > 0 && targets[at - 1] == target))
#endif
    return;

  route row = locate (position - at * (COUNTER)length,
                      LOOPS (routes) + rank * LOOP_SIZE, row_rank);
  global T *element = table + table_offset + target + row.table;
  T a = *element;
#ifdef CARRIES_ERROR
  T error = 0;
#endif
  for (; at < count && targets[at] == target; at++)
    {
      route r = locate (numbers ? numbers[at] : at, LOOPS (routes), rank);
      T b = slices[slices_offset + r.slices + row.slices];
#ifdef CARRIES_ERROR
      T term = b + error, sum = a + term;
      error = term - (sum - a);
      error = IF_FINITE (error, error, (T)0);
      a = sum;
#else
      a = COMBINE (a, b);
#endif
    }
  *element = a;
}
