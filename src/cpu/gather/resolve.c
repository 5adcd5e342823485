/* Reading index arrays, and turning their entries into offsets that are inside
   the table.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/gather/moves.h"
#include "cpu/gather/routes.h"

#include <math.h>
#include <string.h>

enum
{
  /* Shorter loops are not worth a call each.  */
  LEAST_RUN = 32
};

/* Shared memory need not be aligned.  */
#define READ(type, elements, offset)                                           \
  (((const struct __attribute__ ((packed)) {                                   \
     type value;                                                               \
   } *)(elements))[offset]                                                     \
       .value)

static inline double
read_float (const struct index_array *index, int64_t offset)
{
  switch (index->dtype)
    {
    case MORPH_f32:
      return READ (float, index->elements, offset);
    case MORPH_f64:
      return READ (double, index->elements, offset);
    default:
      return half_to_double (index->dtype,
                             READ (uint16_t, index->elements, offset));
    }
}

/* Replace COUNT offsets in VALUES by the floats there, which must be exact.  */
static bool
read_floats (struct morph_run *run, const struct index_array *index,
             int64_t count, int64_t *values)
{
  double limit = (double)((int64_t)1 << index_digits (index->dtype));

  for (int64_t i = 0; i < count; i++)
    {
      double value = read_float (index, values[i]);

      if (!(fabs (value) <= limit) || (double)(int64_t)value != value)
        {
          refuse_float_index (run, morph_run_position (run), index->dtype,
                              value);
          return false;
        }
      values[i] = (int64_t)value;
    }
  return true;
}

/* Read into VALUES the entries of INDEX for COUNT routes from FIRST.  A u64
   from 2^63 up comes out negative.  Each entry is read once, so that a program
   that writes to shared indices cannot get one past its check.  */
static bool
read_indices (struct morph_run *run, const struct index_array *index,
              int64_t first, int64_t count, int64_t *values)
{
  const void *elements = index->elements;
  bool dense = index->walk.rank == 1 && index->walk.strides[0] == 1;

  if (dense && (index->dtype == MORPH_s64 || index->dtype == MORPH_u64))
    {
      memcpy (values, (const char *)elements + first * 8, (size_t)count * 8);
      return true;
    }
  SELECT_VARIANT (moves)->offsets (&index->walk, first, count, values);
  switch (index->dtype)
    {
#define READ_ALL(name, type)                                                   \
  case MORPH_##name:                                                           \
    for (int64_t i = 0; i < count; i++)                                        \
      values[i] = (int64_t)READ (type, elements, values[i]);                   \
    return true;
      READ_ALL (s8, int8_t)
      READ_ALL (s16, int16_t)
      READ_ALL (s32, int32_t)
      READ_ALL (s64, int64_t)
      READ_ALL (u8, uint8_t)
      READ_ALL (u16, uint16_t)
      READ_ALL (u32, uint32_t)
      READ_ALL (u64, uint64_t)
#undef READ_ALL
    default:
      return read_floats (run, index, count, values);
    }
}

static bool
refuse (const struct routes *routes, const struct index_array *index,
        int64_t value)
{
  refuse_index (routes->run, morph_run_position (routes->run), index->dtype,
                value, index->extent, routes->mode);
  return false;
}

/* Bring COUNT VALUES into [0, LAST] as the mode says, or mark them in SKIPPED
   and make them 0.  Returns false if the run is refused.  */
static bool
mend_indices (const struct routes *routes, const struct index_array *index,
              int64_t count, int64_t *values, bool *skipped)
{
  int64_t last = index->extent - index->window;
  bool is_signed = index->dtype != MORPH_u64;

  if (routes->mode == MODE_SKIP)
    for (int64_t i = 0; i < count; i++)
      {
        bool outside = (values[i] < 0) | (values[i] > last);

        skipped[i] |= outside;
        values[i] = outside ? 0 : values[i];
      }
  else if (last < 0)
    return refuse (routes, index, values[0]);
  else if (routes->mode == MODE_CLAMP)
    for (int64_t i = 0, low = is_signed ? 0 : last; i < count; i++)
      values[i] = values[i] < 0 ? low : min64 (values[i], last);
  else if (routes->mode == MODE_WRAP)
    for (int64_t i = 0; i < count; i++)
      {
        int64_t rest
            = is_signed ? values[i] % (last + 1)
                        : (int64_t)((uint64_t)values[i] % (uint64_t)(last + 1));

        values[i] = rest < 0 ? rest + last + 1 : rest;
      }
  else
    {
      int64_t end = is_signed && routes->mode == MODE_ERROR ? index->extent : 0;

      for (int64_t i = 0; i < count; i++)
        {
          int64_t value = values[i] + (values[i] < 0 ? end : 0);

          if (value < 0 || value > last)
            return refuse (routes, index, values[i]);
          values[i] = value;
        }
    }
  return true;
}

/* Add to VALUES their positions in a split window, using SCRATCH.  Values that
   are far out of range stay out of range.  */
static void
shift_indices (const struct index_array *index, int64_t first, int64_t count,
               int64_t *values, int64_t *scratch)
{
  SELECT_VARIANT (moves)->offsets (&index->shift, first, count, scratch);
  for (int64_t i = 0; i < count; i++)
    if (values[i] < index->extent
        && (values[i] >= 0 || index->dtype != MORPH_u64))
      values[i] += scratch[i];
}

static void
set_aside (struct chunk *chunk, const bool *skipped)
{
  int64_t kept = 0;

  for (int64_t i = 0; i < chunk->count; i++)
    {
      chunk->table[kept] = chunk->table[i];
      chunk->skipped[i - kept] = chunk->slices[kept] = chunk->slices[i];
      kept += !skipped[i];
    }
  chunk->skipped_count = chunk->count - kept;
  chunk->count = kept;
}

/* Whether a single array, of s32 or s64, gives the indices in long runs.  */
static bool
has_plain_indices (const struct routes *routes)
{
  const struct index_array *index = routes->indices;
  const struct walk *walk = &index->walk, *table = &routes->table;

  return routes->index_count == 1
         && (index->dtype == MORPH_s32 || index->dtype == MORPH_s64)
         && walk_stands_still (&index->shift)
         && walk->strides[walk->rank - 1] == 1
         && walk->shape[walk->rank - 1] >= LEAST_RUN
         && table->shape[table->rank - 1] >= LEAST_RUN;
}

/* Return WALK's offset number FIRST, and lower *COUNT to the number from there
   on that are in one innermost loop.  */
static int64_t
start_run (const struct walk *walk, int64_t first, int64_t *count)
{
  int64_t width = walk->shape[walk->rank - 1];

  if (walk->rank == 1)
    return first * walk->strides[0];
  *count = min64 (*count, width - first % width);
  return position_offset (first, walk->rank, walk->shape, walk->strides);
}

/* Set the table's OFFSETS for COUNT routes from FIRST, which have plain
   indices, in one pass.  Returns false if an index needs mending.  */
static bool
locate_plainly (const struct routes *routes, int64_t first, int64_t count,
                int64_t *offsets)
{
  const struct index_array *index = routes->indices;
  bool narrow = index->dtype == MORPH_s32;

  for (int64_t done = 0, run; done < count; done += run)
    {
      run = count - done;
      int64_t start = start_run (&routes->table, first + done, &run);
      int64_t entry = start_run (&index->walk, first + done, &run);

      if (!SELECT_VARIANT (moves)->locate (
              offsets + done, start,
              routes->table.strides[routes->table.rank - 1],
              (const char *)index->elements + entry * (narrow ? 4 : 8), narrow,
              run, index->extent - index->window, index->stride))
        return false;
    }
  return true;
}

bool
routes_resolve (const struct routes *routes, int64_t first, int64_t count,
                struct chunk *chunk)
{
  const struct move_table *vector = SELECT_VARIANT (moves);
  int64_t values[ROUTE_CHUNK];
  bool skipped[ROUTE_CHUNK];
  bool mended = false;

  chunk->count = count;
  chunk->skipped_count = 0;
  vector->offsets (&routes->slices, first, count, chunk->slices);
  if (has_plain_indices (routes)
      && locate_plainly (routes, first, count, chunk->table))
    return true;
  vector->offsets (&routes->table, first, count, chunk->table);
  for (int i = 0; i < routes->index_count; i++)
    {
      const struct index_array *index = &routes->indices[i];
      int64_t last = index->extent - index->window;

      if (!read_indices (routes->run, index, first, count, values))
        return false;
      if (!walk_stands_still (&index->shift))
        shift_indices (index, first, count, values, chunk->skipped);
      if (vector->advance (chunk->table, values, count, last, index->stride))
        continue;
      if (!mended)
        memset (skipped, 0, (size_t)count);
      mended = true;
      if (!mend_indices (routes, index, count, values, skipped))
        return false;
      vector->advance (chunk->table, values, count, last, index->stride);
    }
  if (mended && routes->mode == MODE_SKIP)
    set_aside (chunk, skipped);
  return true;
}

enum morph_answer
routes_find_partial (const struct routes *routes, bool *found)
{
  int64_t values[ROUTE_CHUNK];

  *found = false;
  for (int i = 0; i < routes->index_count; i++)
    {
      const struct index_array *index = &routes->indices[i];

      for (int64_t first = 0;
           index->window > 1 && first < routes->count && !*found;
           first += ROUTE_CHUNK)
        {
          int64_t count = min64 (ROUTE_CHUNK, routes->count - first);

          if (first / ROUTE_CHUNK % 4096 == 4095)
            morph_run_poll (routes->run);
          if (!read_indices (routes->run, index, first, count, values))
            return MORPH_REFUSED;
          for (int64_t k = 0; k < count; k++)
            *found |= values[k] < 0
                          ? values[k] > -index->window
                          : values[k] < index->extent
                                && values[k] > index->extent - index->window;
        }
    }
  return MORPH_DONE;
}
