/* The kernel "sort": a window of ranks from the stable sort of each row.

   Input     contiguous; its rows lie along the last axis.
   Outputs   the elements, their s64 positions, or both in that order.
   Integers  descending?, the first rank, elements?, positions?.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/kernel.h"
#include "cpu/sort/rows.h"

#include <string.h>

enum
{
  /* Short rows are batched into tasks of this many elements.  */
  BATCH_SIZE = 1 << 13,
  /* Threads may share a row from this length, and must above the next.  */
  SHARED_MIN = 1 << 15,
  SHARED_ABOVE = SORT_TASK_MAX / 2
};

enum method
{
  BY_VALUES,
  BY_POSITIONS,
  BY_SHORTLIST /* For the first few ranks.  */
};

struct sorting
{
  struct row first_row;
  struct window window;
  int64_t kept; /* The size of the window.  */
  enum method method;
  char *values;         /* Or null.  */
  int64_t *positions;   /* Or null.  */
  char *scratch;        /* Null if the output serves.  */
  int64_t scratch_size; /* For each worker.  */
};

/* The work on one row.  */
struct ranking
{
  const struct sorting *sorting;
  struct row row;
  int64_t number;
  int64_t *entries;
};

#define TAKE(size)                                                             \
  case size:                                                                   \
    for (int64_t i = 0; i < count; i++)                                        \
      memcpy (out + i * (size), row->elements + (entries[i] & mask) * (size),  \
              size);                                                           \
    break;

static void
take_elements (char *out, const struct row *row, const int64_t *entries,
               int64_t count)
{
  int64_t mask = position_mask (row);

  switch (row->codec->element_size)
    {
      TAKE (1) TAKE (2) TAKE (4) TAKE (8) TAKE (16)
    }
}

static void
write_span (void *data, int64_t first, int64_t count, int worker)
{
  const struct ranking *ranking = data;
  const struct sorting *s = ranking->sorting;
  const int64_t *entries = ranking->entries + s->window.from + first;
  int64_t place = ranking->number * s->kept + first;
  int64_t mask = position_mask (&ranking->row);

  (void)worker;
  if (s->values)
    take_elements (s->values + place * ranking->row.codec->element_size,
                   &ranking->row, entries, count);
  if (s->positions)
    for (int64_t i = 0; i < count; i++)
      s->positions[place + i] = entries[i] & mask;
}

/* Rank the first WANTED of COUNT elements of ROW from FIRST, into ENTRIES.
   They have room for COUNT entries, and as many keys after those.  */
static void
rank_leaders (const struct row *row, int64_t first, int64_t count,
              int64_t wanted, int64_t *entries)
{
  const struct key_codec *codec = row->codec;
  void *keys = entries + round_up (count, 8);

  codec->encode (keys, row->elements + first * codec->element_size, count,
                 row->flip);
  int64_t listed = sorter_for (codec->key_size)
                       ->shortlist (entries, first, keys, count, wanted);
  sort_positions (row, entries, listed, true, (struct window){ 0, wanted });
}

/* A long row's leaders are among those of its spans.  The last span also takes
   the remainder.  */
static int64_t
leader_spans (int64_t length)
{
  return max64 (length / SPAN_SIZE, 1);
}

static void
rank_span_leaders (void *data, int64_t index, int worker)
{
  const struct ranking *ranking = data;
  const struct sorting *s = ranking->sorting;
  int64_t *entries = (void *)(s->scratch + worker * s->scratch_size);
  struct row row = ranking->row;
  int64_t first = index * SPAN_SIZE, wanted = s->window.to;

  row.run = NULL;
  rank_leaders (&row, first,
                index + 1 < leader_spans (row.length) ? SPAN_SIZE
                                                      : row.length - first,
                wanted, entries);
  memcpy (ranking->entries + index * wanted, entries, wanted * sizeof *entries);
}

static void
rank_row (struct ranking *ranking)
{
  const struct sorting *s = ranking->sorting;
  const struct row *row = &ranking->row;

  if (s->method == BY_POSITIONS)
    sort_positions (row, ranking->entries, row->length, false, s->window);
  else if (!row->run)
    rank_leaders (row, 0, row->length, s->window.to, ranking->entries);
  else
    {
      int64_t spans = leader_spans (row->length);
      parallel_for (row->run, spans, rank_span_leaders, ranking);
      sort_positions (row, ranking->entries, spans * s->window.to, true,
                      s->window);
    }
  row_pass (row, s->kept, write_span, ranking);
}

/* Sort COUNT rows from FIRST, working in SCRATCH, or in the output if that is
   null.  */
static void
sort_rows (const struct sorting *s, int64_t first, int64_t count, void *scratch)
{
  struct ranking ranking = { s, s->first_row, first, scratch };
  int64_t size = (int64_t)ranking.row.codec->element_size;

  ranking.row.elements += first * ranking.row.length * size;
  if (s->method == BY_VALUES)
    {
      char *out = s->values + first * s->kept * size;
      sort_values (&ranking.row, count, s->window, out,
                   scratch ? scratch : out);
      return;
    }

  for (; ranking.number < first + count; ranking.number++)
    {
      if (!scratch)
        ranking.entries = s->positions + ranking.number * s->kept;
      rank_row (&ranking);
      ranking.row.elements += ranking.row.length * size;
    }
}

static void
sort_batch (void *data, int64_t first, int64_t count, int worker)
{
  const struct sorting *s = data;

  sort_rows (s, first, count,
             s->scratch ? s->scratch + worker * s->scratch_size : NULL);
}

static enum method
choose_method (const struct sorting *s)
{
  const struct row *row = &s->first_row;

  if (row->codec->encode && s->window.to <= SHORTLIST_MAX
      && row->length >= 2 * shortlist_groups (s->window.to)
      && (s->positions || row->length >= 32 * s->window.to))
    return BY_SHORTLIST;
  return s->positions || !row->codec->decode ? BY_POSITIONS : BY_VALUES;
}

/* The bytes that rank_leaders needs for COUNT elements.  */
static int64_t
leaders_size (int64_t count)
{
  return 2 * round_up (count, 8) * (int64_t)sizeof (int64_t);
}

/* The bytes that ROWS rows need, beside the output.  */
static int64_t
scratch_size (const struct sorting *s, int64_t rows)
{
  const struct key_codec *codec = s->first_row.codec;
  int64_t length = s->first_row.length;

  if (s->method == BY_SHORTLIST)
    return leaders_size (length);
  if (s->method == BY_POSITIONS)
    return s->positions && s->kept == length
               ? 0
               : length * (int64_t)sizeof (int64_t);
  return codec->key_size == codec->element_size && s->kept == length
             ? 0
             : rows * length * (int64_t)codec->key_size;
}

/* Give each of WORKERS SIZE bytes.  */
static bool
allocate_scratch (struct sorting *s, struct morph_run *run, int workers,
                  int64_t size)
{
  s->scratch_size = round_up (size, 64);
  if (size > 0)
    s->scratch = morph_run_allocate (run, (size_t)(workers * s->scratch_size));
  return !run_failed (run);
}

static void
sort_shared_rows (struct sorting *s, int64_t rows, struct morph_run *run)
{
  int64_t size = scratch_size (s, 1);

  if (s->method == BY_SHORTLIST)
    {
      int64_t spans = leader_spans (s->first_row.length);
      size = spans * s->window.to * (int64_t)sizeof (int64_t);
      allocate_scratch (s, run, parallel_workers (run, spans),
                        leaders_size (2 * SPAN_SIZE));
    }

  void *scratch = size > 0 ? morph_run_allocate (run, (size_t)size) : NULL;
  s->first_row.run = run;
  for (int64_t row = 0; row < rows && !run_failed (run); row++)
    sort_rows (s, row, 1, scratch);
}

static enum morph_answer
run_sort (const struct cpu_call *call)
{
  const struct morph_layout *in = &call->kernel->layouts[0];
  const int64_t *integers = call->kernel->integers;
  struct morph_run *run = call->run;
  int last = in->rank - 1;
  int64_t length = in->shape[last], rows = extents_product (in->shape, last);
  int64_t kept = call->kernel->layouts[1].shape[last];
  struct sorting s = {
    .first_row = { &SELECT_VARIANT (key_functions)->codecs[in->dtype],
                   cpu_operand (call, 0), length, integers[0] ? -1 : 0, NULL },
    .window = { integers[1], integers[1] + kept },
    .kept = kept,
    .values = integers[2] ? cpu_operand (call, 1) : NULL,
    .positions = integers[3] ? cpu_operand (call, 1 + (int)integers[2]) : NULL,
  };

  s.method = choose_method (&s);
  if (length > SHARED_ABOVE || (length >= SHARED_MIN && rows < run->threads))
    sort_shared_rows (&s, rows, run);
  else
    {
      int64_t batch = min64 (max64 (BATCH_SIZE / length, 1), rows);
      int workers = parallel_workers (run, ceiling_quotient (rows, batch));
      if (allocate_scratch (&s, run, workers, scratch_size (&s, batch)))
        parallel_spans (run, rows, batch, sort_batch, &s);
    }
  return run_failed (run) ? MORPH_REFUSED : MORPH_DONE;
}

CPU_KERNEL (sort, .name = "sort", .run = run_sort)
