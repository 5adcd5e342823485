/* Running totals along the middle axis of (outer LENGTH INNER), whose LINES are
   cut into SEGMENTS.  The host has defined the input's type IN, READ (x), which
   makes a T of it, and STRIDE.

   LANES work-items share a segment, and take STRIDE neighbours each in every
   round.  A group has several lines, side by side in its work-items unless
   INNER is 1, so that either way neighbours read neighbours.

   With several segments, a first pass has no OUT and only writes their TOTALS.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "gpu/kernels/scanners.cl"

KERNEL
scan (OPERAND (const IN, in), OPERAND (const T, carry), OPERAND (T, out),
      global total *totals, long lines, long length, long inner, long lanes,
      long segments, long segment_length, long reverse, long exclusive)
{
  GROUP_MEMORY total shared[2][GROUP];
  int id = get_local_id (0), columns = GROUP / lanes;
  int lane = inner == 1 ? id % (int)lanes : id / columns;
  int apart = inner == 1 ? 1 : columns;
  long line = get_group_id (0) / segments * columns
              + (inner == 1 ? id / (int)lanes : id % columns);
  long segment = get_group_id (0) % segments;
  long end = line < lines ? min ((segment + 1) * segment_length, length) : 0;
  long step = reverse ? -inner : inner;
  long origin = (line / inner * length + (reverse ? length - 1 : 0)) * inner
                + line % inner;
  total before = total_of (NEUTRAL);

  if (out && line < lines)
    {
      if (carry)
        before = total_of (carry[carry_offset + line]);
      for (long earlier = 0; earlier < segment; earlier++)
        before = join (before, totals[earlier * lines + line]);
    }

  FOR_STEPS (done, segment_length, lanes * STRIDE)
    {
      long first = segment * segment_length + done + lane * STRIDE;
      T xs[STRIDE];
      total own = total_of (NEUTRAL);
      int side = 0;

      for (int k = 0; k < STRIDE; k++)
        if (first + k < end)
          {
            IN x = in[in_offset + origin + (first + k) * step];
            xs[k] = READ (x);
            own = join (own, total_of (xs[k]));
          }

      /* The scan of Hillis and Steele, over the lanes.  */
      shared[0][id] = own;
      FOR_STEPS (reach, lanes - 1, reach + 1)
        {
          int gap = reach + 1;
          barrier (CLK_LOCAL_MEM_FENCE);
          if (lane >= gap)
            own = join (shared[side][id - gap * apart], own);
          side ^= 1;
          shared[side][id] = own;
        }
      barrier (CLK_LOCAL_MEM_FENCE);

      total running
          = lane > 0 ? join (before, shared[side][id - apart]) : before;
      for (int k = 0; out && k < STRIDE; k++)
        if (first + k < end)
          {
            bool starts = first + k == 0 && !carry;
            total next
                = starts ? total_of (xs[k]) : join (running, total_of (xs[k]));
            out[out_offset + origin + (first + k) * step]
                = !exclusive ? result_of (next)
                  : starts   ? NOTHING
                             : result_of (running);
            running = next;
          }
      /* A single lane keeps the order of its elements.  */
      total whole = shared[side][id + (lanes - 1 - lane) * apart];
      before = out && lanes == 1 ? running : join (before, whole);
      barrier (CLK_LOCAL_MEM_FENCE);
    }

  if (!out && lane == 0 && line < lines)
    totals[segment * lines + line] = before;
}

#ifdef LISTS_TRUE
/* Write the positions of MASK's true elements, given their running COUNTS.  */
KERNEL
list_true (OPERAND (const b8, mask), global const long *counts,
           OPERAND (long, positions), long length, long room, FAULTS)
{
  long at = get_global_id (0);

  if (at == length - 1 && counts[at] != room)
    fault (0, 0, 0, 0);
  if (at < length && mask[mask_offset + at] && counts[at] <= room)
    positions[positions_offset + counts[at] - 1] = at;
}
#endif
