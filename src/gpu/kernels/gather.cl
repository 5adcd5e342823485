/* A gather of elements of type T.  LANES work-items share each of COUNT rows,
   whose LENGTH elements are STEP apart in the table.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "gpu/kernels/routes.cl"

KERNEL
gather (OPERAND (const T, table), OPERAND (T, slices),
        INDEX_PARAMETERS TABLE routes, long rank, long count, FAULTS,
        long length, long step, long lanes)
{
  if (get_global_id (0) >= count * lanes)
    return;
  COUNTER position = get_global_id (0), at = position / (COUNTER)lanes;
  long lane = position - at * (COUNTER)lanes;
  route r = locate (at, LOOPS (routes), rank);
  T xs[SPREAD];

  FOLLOW_INDICES
  table += table_offset + r.table + lane * step;
  slices += slices_offset + at * length + lane;
  EACH (k)
    xs[k] = r.is_void || k * lanes >= length - lane ? (T)0
                                                    : table[k * lanes * step];
  EACH (k)
    if (k * lanes < length - lane)
      slices[k * lanes] = xs[k];
}
