/* The kernel "search": the places of values in sorted rows.

   Inputs    the sorted rows and as many rows of values; both contiguous, of one
             dtype.
   Output    the s64 number of elements that are below each value.
   Integers  whether equal elements count too.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/kernel.h"
#include "cpu/sort/rows.h"

#include <string.h>

enum
{
  /* This many searches go in step, so that their cache misses overlap.  */
  BLOCK_SIZE = 256,
  TASK_SIZE = 16 * BLOCK_SIZE,
  /* The keys of a row this short are worked out once for many values, of which
     a GROUP is then searched for in registers.  */
  SHORT_ROW = TASK_SIZE,
  GROUP = 8
};

struct search
{
  const struct key_functions *functions;
  const struct key_codec *codec;
  const char *sorted, *values;
  int64_t length, values_per_row;
  int or_equal;
  int64_t *places;
};

/* Where a probe's first word equals its key's, compare their second words.  */
static void
break_ties (const struct search *s, const char *probed,
            const struct selection *at, int64_t *probes,
            int64_t keys[][BLOCK_SIZE])
{
  int64_t seconds[BLOCK_SIZE];

  s->codec->select (seconds, probed, at, 1, 0);
  for (int64_t i = 0; i < at->count; i++)
    if (probes[i] == keys[0][i])
      probes[i] += (seconds[i] > keys[1][i]) - (seconds[i] < keys[1][i]);
}

/* Place COUNT values from FIRST, all of one row.  */
static void
search_block (const struct search *s, int64_t first, int64_t count)
{
  const struct key_codec *codec = s->codec;
  int64_t row = first / s->values_per_row * s->length;
  int64_t keys[2][BLOCK_SIZE], probes[BLOCK_SIZE], *places = s->places + first;
  const struct selection values = { NULL, 0, first, count };
  const struct selection at = { places, -1, 0, count };

  for (int word = 0; word < codec->words; word++)
    codec->select (keys[word], s->values, &values, word, 0);
  memset (places, 0, count * sizeof *places);

  /* Each answer is one of the OPEN numbers from its place on.  */
  for (int64_t open = s->length + 1; open > 1; open -= open / 2)
    {
      const char *probed
          = s->sorted + (row + open / 2 - 1) * codec->element_size;
      codec->select (probes, probed, &at, 0, 0);
      if (codec->words > 1)
        break_ties (s, probed, &at, probes, keys);
      s->functions->advance (places, probes, keys[0], count, open / 2,
                             s->or_equal);
    }
}

/* Set PLACES to how many of the LENGTH KNOTS are below each of a GROUP of
   KEYS, or also equal to it if OR_EQUAL.  */
static inline __attribute__ ((always_inline)) void
search_group (int64_t *places, const int64_t *knots, int64_t length,
              const int64_t *keys, bool or_equal)
{
  const int64_t *at[GROUP];

#pragma GCC unroll 8
  for (int i = 0; i < GROUP; i++)
    at[i] = knots;
  for (int64_t open = length + 1; open > 1; open -= open / 2)
    {
#pragma GCC unroll 8
      for (int i = 0; i < GROUP; i++)
        {
          const int64_t *next = at[i] + open / 2;
          bool passes = or_equal ? next[-1] <= keys[i] : next[-1] < keys[i];
          at[i] = __builtin_expect_with_probability (passes, 1, 0.5) ? next
                                                                     : at[i];
        }
    }
#pragma GCC unroll 8
  for (int i = 0; i < GROUP; i++)
    places[i] = at[i] - knots;
}

/* Place COUNT values from FIRST, all of one short row, whose elements have one
   key each.  */
static void
search_short_row (const struct search *s, int64_t first, int64_t count)
{
  int64_t knots[SHORT_ROW], keys[BLOCK_SIZE] = { 0 }, places[BLOCK_SIZE];
  const struct selection row
      = { NULL, 0, first / s->values_per_row * s->length, s->length };

  s->codec->select (knots, s->sorted, &row, 0, 0);
  for (int64_t end = first + count; first < end; first += count)
    {
      count = min64 (BLOCK_SIZE, end - first);
      s->codec->select (keys, s->values,
                        &(struct selection){ NULL, 0, first, count }, 0, 0);
      for (int64_t i = 0; i < count; i += GROUP)
        if (s->or_equal)
          search_group (places + i, knots, s->length, keys + i, true);
        else
          search_group (places + i, knots, s->length, keys + i, false);
      memcpy (s->places + first, places, count * sizeof *places);
    }
}

static void
search_span (void *data, int64_t first, int64_t count, int worker)
{
  const struct search *s = data;

  (void)worker;
  for (int64_t end = first + count; first < end; first += count)
    {
      count
          = min64 (end - first, s->values_per_row - first % s->values_per_row);
      if (s->codec->words == 1 && s->length <= min64 (count, SHORT_ROW))
        search_short_row (s, first, count);
      else
        search_block (s, first, count = min64 (count, BLOCK_SIZE));
    }
}

static enum morph_answer
run_search (const struct cpu_call *call)
{
  const struct morph_layout *sorted = &call->kernel->layouts[0];
  const struct morph_layout *values = &call->kernel->layouts[1];
  const struct key_functions *functions = SELECT_VARIANT (key_functions);
  struct search s = { .functions = functions,
                      .codec = &functions->codecs[sorted->dtype],
                      .sorted = cpu_operand (call, 0),
                      .values = cpu_operand (call, 1),
                      .length = sorted->shape[sorted->rank - 1],
                      .values_per_row = values->shape[values->rank - 1],
                      .or_equal = (int)call->kernel->integers[0],
                      .places = cpu_operand (call, 2) };

  parallel_spans (call->run, extents_product (values->shape, values->rank),
                  TASK_SIZE, search_span, &s);
  return run_failed (call->run) ? MORPH_REFUSED : MORPH_DONE;
}

CPU_KERNEL (search, .name = "search", .run = run_search)
