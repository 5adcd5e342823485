/* Running totals along the middle axis of (outer LENGTH INNER), whose LINES are
   cut into SEGMENTS.  The host has defined the input's type IN, READ (x), which
   makes a T of it, and STRIDE.

   LANES work-items share a segment, and take STRIDE neighbours each in every
   round.  A group has several lines, side by side in its work-items unless
   INNER is 1, so that either way neighbours read neighbours.  The results of a
   round are dealt out again, so that neighbours also write neighbours.

   With several segments, a first pass has no OUT and only writes their TOTALS.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "gpu/kernels/scanners.cl"

#define EACH_OWN(k)                                                            \
  UNROLLED for (int k = 0; k < STRIDE; k++) if (first + k < end)

/* The scan of Hillis and Steele, over LANES that are APART in their group.
   Return the total of all, and set *EARLIER, but for the first LANE.  */
INLINE total
scan_lanes (total own, total *earlier, int lane, int lanes, int apart,
            local total *shared)
{
  int id = get_local_id (0), side = 0;

  shared[id] = own;
  FOR_STEPS (reach, lanes - 1, reach + 1)
    {
      int gap = reach + 1;
      barrier (CLK_LOCAL_MEM_FENCE);
      if (lane >= gap)
        own = join (shared[side + id - gap * apart], own);
      side ^= GROUP;
      shared[side + id] = own;
    }
  barrier (CLK_LOCAL_MEM_FENCE);
  if (lane > 0)
    *earlier = shared[side + id - apart];
  own = shared[side + id + (lanes - 1 - lane) * apart];
  barrier (CLK_LOCAL_MEM_FENCE);
  return own;
}

KERNEL
scan (OPERAND (const IN, in), OPERAND (const T, carry), OPERAND (T, out),
      global total *totals, long lines, long length, long inner, long lanes,
      long segments, long segment_length, long reverse, long exclusive)
{
  GROUP_MEMORY total shared[2 * GROUP];
  GROUP_MEMORY T results[GROUP][STRIDE + 1];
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
  long share = (segment + lanes - 1) / lanes;
  total before = total_of (NEUTRAL), earlier;

  if (out && line < lines)
    {
      if (carry && lane == 0)
        before = total_of (carry[carry_offset + line]);
      for (long j = lane * share; j < min ((lane + 1) * share, segment); j++)
        before = join (before, totals[j * lines + line]);
    }
  before = scan_lanes (before, &earlier, lane, lanes, apart, shared);

  FOR_STEPS (done, segment_length, lanes * STRIDE)
    {
      long start = segment * segment_length + done;
      long first = start + lane * STRIDE;
      IN xs[STRIDE];
      total own = total_of (NEUTRAL);

      EACH_OWN (k) xs[k] = in[in_offset + origin + (first + k) * step];
      EACH_OWN (k) own = join (own, total_of (READ (xs[k])));

      total whole = scan_lanes (own, &earlier, lane, lanes, apart, shared);
      total running = lane > 0 ? join (before, earlier) : before;
      if (out)
        EACH_OWN (k)
          {
            bool starts = first + k == 0 && !carry;
            total x = total_of (READ (xs[k]));
            total next = starts ? x : join (running, x);
            results[id][k] = !exclusive ? result_of (next)
                             : starts   ? NOTHING
                                        : result_of (running);
            running = next;
          }
      barrier (CLK_LOCAL_MEM_FENCE);
      UNROLLED for (int k = 0; k < STRIDE; k++)
        {
          int place = k * (int)lanes + lane;
          if (out && start + place < end)
            out[out_offset + origin + (start + place) * step]
                = results[id + (place / STRIDE - lane) * apart][place % STRIDE];
        }
      /* A single lane keeps the order of its elements.  */
      before = out && lanes == 1 ? running : join (before, whole);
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
