/* The kernel "search": the places of values in sorted rows.

   Inputs    the sorted rows and as many rows of values; both contiguous, of one
             dtype.
   Output    the s64 number of elements that are below each value.
   Integers  whether equal elements count too.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/kernel.h"
#include "cpu/sort/rows.h"
#include "cpu/sort/tree.h"

#include <string.h>

enum
{
  /* This many searches go in step, so that their cache misses overlap.  */
  BLOCK_SIZE = 256,
  TASK_SIZE = 16 * BLOCK_SIZE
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

/* Make TREE of the sorted row number ROW.  */
static void
plant_tree (struct tree *tree, const struct search *s, int64_t row)
{
  int64_t keys[TREE_NODES];

  s->codec->select (keys, s->sorted,
                    &(struct selection){ NULL, 0, row * s->length, s->length },
                    0, 0);
  *tree = (struct tree){ .length = s->length };
  while (1 << tree->levels <= s->length)
    tree->levels++;
  for (int node = 1, gap = 1 << tree->levels; gap > 1; gap /= 2)
    for (int i = gap / 2 - 1; i < 1 << tree->levels; i += gap)
      tree->nodes[node++] = i < s->length ? keys[i] : INT64_MAX;
}

/* Place COUNT values from FIRST, all of one short row, whose elements have one
   key each.  */
static void
search_short_row (const struct search *s, int64_t first, int64_t count)
{
  _Alignas(64) int64_t keys[BLOCK_SIZE] = { 0 };
  tree_search_function search = *SELECT_VARIANT (tree_search);
  struct tree tree;

  plant_tree (&tree, s, first / s->values_per_row);
  for (int64_t end = first + count; first < end; first += count)
    {
      count = min64 (BLOCK_SIZE, end - first);
      s->codec->select (keys, s->values,
                        &(struct selection){ NULL, 0, first, count }, 0, 0);
      search (&tree, keys, round_up (count, TREE_GROUP), s->or_equal);
      memcpy (s->places + first, keys, count * sizeof *keys);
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
      if (*SELECT_VARIANT (tree_search) && s->codec->words == 1
          && s->length < TREE_NODES && count >= max64 (s->length, TREE_GROUP))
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
