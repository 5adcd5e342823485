/* A scatter of elements of type T, by the host's COMBINE (a, b).  It uses no
   atomics, so its bits never vary: routes that may meet are sorted by their
   TARGET, and one work-item applies all the updates of an element, in order.
   Neighbours do the neighbouring elements of a row.  FLAT_ROWS have one loop.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "gpu/kernels/routes.cl"

#define NOWHERE (~(TARGET)0)

/* LAYOUT has the base's extents, and then its strides.  */
KERNEL
copy_base (OPERAND (const T, base), OPERAND (T, table), TABLE layout, long rank,
           long count)
{
  long at = (long)get_group_id (0) * GROUP * SPREAD + get_local_id (0);
  T xs[SPREAD];

  EACH (k)
    if (at + k * GROUP < count)
      xs[k] = base[base_offset
                   + position_offset (at + k * GROUP, rank, layout,
                                      layout + rank)];
  EACH (k)
    if (at + k * GROUP < count)
      table[table_offset + at + k * GROUP] = xs[k];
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
   ROW_RANK loops of a row, of LENGTH elements, follow those of the routes.
   LANES work-items share it.  */
KERNEL
combine (OPERAND (T, table), OPERAND (const T, slices),
         global const TARGET *targets, global const uint *numbers, TABLE routes,
         long rank, long count, long row_rank, long length, long lanes)
{
  if (get_global_id (0) >= count * lanes)
    return;
  COUNTER position = get_global_id (0), at = position / (COUNTER)lanes;
  TARGET target = targets[at];
#ifdef ONLY_LAST
  if (target == NOWHERE || (at + 1 < count && targets[at + 1] == target))
#else
  if (target == NOWHERE || (at > 0 && targets[at - 1] == target))
#endif
    return;

  COUNTER lane = position - at * (COUNTER)lanes;
  T as[SPREAD], bs[SPREAD], errors[SPREAD];

#define EACH_OWN(k) EACH (k) if (k * lanes < length - lane)
#define IN_ROW(k)                                                              \
  locate (lane + k * (COUNTER)lanes, LOOPS (routes) + rank * LOOP_SIZE,        \
          FLAT_ROWS ? 1 : row_rank)
  table += table_offset + target;
  EACH_OWN (k) as[k] = table[IN_ROW (k).table];
  EACH (k) errors[k] = 0;
  for (; at < count && targets[at] == target; at++)
    {
      route r = locate (numbers ? numbers[at] : at, LOOPS (routes), rank);
      EACH_OWN (k) bs[k] = slices[slices_offset + r.slices + IN_ROW (k).slices];
      EACH_OWN (k)
        {
          T a = as[k], b = bs[k];
#ifdef CARRIES_ERROR
          T term = b + errors[k], sum = a + term, error = term - (sum - a);
          errors[k] = IF_FINITE (error, error, (T)0);
          as[k] = sum;
#else
          as[k] = COMBINE (a, b);
#endif
        }
    }
  EACH_OWN (k) table[IN_ROW (k).table] = as[k];
}
