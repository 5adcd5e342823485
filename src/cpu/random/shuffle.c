/* The kernel "shuffle": the first steps of Fisher and Yates's shuffle.

   Inputs    contiguous rows of u64 offsets, along the last axis; and the u64
             count N, of rank 0, which is no less than a row's length.
   Output    for each row, the start of the s64 from 0 below N, after the one at
             each position I has been exchanged with that at I + its offset.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "core/kernels.h"
#include "cpu/kernel.h"
#include "cpu/simd/lanes.h"

enum
{
  /* Up to this many integers for each step, all of them are written out.  */
  DENSE_RATIO = 8,
  STEPS_BETWEEN_POLLS = 1 << 18
};

/* The integer at a POSITION that is past the row.  That is 0 in a free slot. */
struct moved
{
  uint64_t position, integer;
};

struct deck
{
  /* The integers at the first COUNT positions.  */
  uint64_t *front, count;
  /* A hash table of the other positions that have been touched, of 2^BITS.  */
  struct moved *table;
  int bits;
};

static inline uint64_t *
integer_at (const struct deck *deck, uint64_t position)
{
  if (position < deck->count)
    return &deck->front[position];

  uint64_t slot = position * 0x9e3779b97f4a7c15 >> (64 - deck->bits);
  while (deck->table[slot].position != position)
    if (deck->table[slot].position == 0)
      deck->table[slot] = (struct moved){ position, position };
    else
      slot = (slot + 1) & (((uint64_t)1 << deck->bits) - 1);
  return &deck->table[slot].integer;
}

static enum morph_answer
run_shuffle (const struct cpu_call *call)
{
  const struct morph_layout *rows = &call->kernel->layouts[0];
  int64_t size = extents_product (rows->shape, rows->rank);
  uint64_t length = (uint64_t)rows->shape[rows->rank - 1];
  uint64_t n = *(const any_u64 *)cpu_operand (call, 1);
  const any_u64 *offsets = cpu_operand (call, 0);
  any_u64 *out = cpu_operand (call, 2);
  bool dense = n <= DENSE_RATIO * length;
  struct deck deck = { .count = dense && n > length ? n : length,
                       .bits = dense ? 1 : 66 - __builtin_clzll (length) };
  size_t table_bytes = sizeof *deck.table << deck.bits;

  deck.table = morph_run_allocate (call->run, table_bytes);
  deck.front = morph_run_allocate (call->run, deck.count * sizeof *deck.front);
  if (!deck.table || !deck.front)
    return MORPH_REFUSED;
  for (int64_t done = 0; done < size;)
    {
      memset (deck.table, 0, table_bytes);
      for (uint64_t i = 0; i < deck.count; i++)
        deck.front[i] = i;
      for (uint64_t i = 0; i < length; i++, done++)
        {
          uint64_t other = i + offsets[done];
          uint64_t *place = integer_at (&deck, other < n ? other : i);

          out[done] = *place;
          *place = deck.front[i];
          if ((done + 1) % STEPS_BETWEEN_POLLS == 0)
            morph_run_poll (call->run);
        }
    }
  return MORPH_DONE;
}

CPU_KERNEL (shuffle, .name = "shuffle", .run = run_shuffle)
