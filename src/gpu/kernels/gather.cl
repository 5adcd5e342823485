/* A gather of elements of type T: a work-item for each, in the output's order.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "gpu/kernels/routes.cl"

KERNEL
gather (OPERAND (const T, table), OPERAND (T, slices),
        INDEX_PARAMETERS TABLE routes, long rank, long count, FAULTS)
{
  long at = get_global_id (0);

  if (at >= count)
    return;
  route r = locate (at, LOOPS (routes), rank);
  FOLLOW_INDICES
  slices[slices_offset + at] = r.is_void ? (T)0 : table[table_offset + r.table];
}
