/* Quicksort agrees with qsort, also when it has stopped trusting its samples,
   which no ordinary input brings about; in each CPU variant that runs here.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/sort/quicksort.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum
{
  MAX_COUNT = 5000,
  TRIALS = 400
};

static uint64_t
next_random (void)
{
  static uint64_t state = 1;
  state = state * 6364136223846793005U + 1;
  return state ^ state >> 29;
}

static int
compare (const void *a, const void *b)
{
  int64_t x = *(const int64_t *)a, y = *(const int64_t *)b;
  return (x > y) - (x < y);
}

/* Sort a random window of random keys, with BUDGET sampled pivots.  */
static bool
window_agrees (size_t key_size, int budget)
{
  static int64_t wanted[MAX_COUNT], wide[MAX_COUNT];
  static int32_t narrow[MAX_COUNT];
  int64_t count = 1 + (int64_t)(next_random () % MAX_COUNT);
  int64_t from = (int64_t)(next_random () % count) * (next_random () % 2);
  struct window window
      = { from, from + 1 + (int64_t)(next_random () % (count - from)) };

  /* Keys that differ in a few bits, at either end of the range or near 0.  */
  int bits = 8 * (int)key_size;
  uint64_t varying = next_random () & next_random () >> next_random () % 64;
  uint64_t base = (next_random () % 2 << (bits - 1)) - next_random () % 2;
  for (int64_t i = 0; i < count; i++)
    {
      wide[i] = (int64_t)(base ^ (next_random () & varying));
      narrow[i] = (int32_t)wide[i];
      wanted[i] = bits == 32 ? narrow[i] : wide[i];
    }
  qsort (wanted, count, sizeof *wanted, compare);

  struct segment segment = whole_segment (count, key_size);
  segment.budget = budget;
  sorter_for (key_size)->sort (bits == 32 ? (void *)narrow : wide, &segment,
                               window);
  for (int64_t i = window.from; i < window.to; i++)
    if (wanted[i] != (bits == 32 ? narrow[i] : wide[i]))
      {
        printf ("FAIL: %s: %d keys of %d bits, with a budget of %d\n",
                cpu_variant_name (), (int)count, bits, budget);
        return false;
      }
  return true;
}

int
main (void)
{
  enum cpu_variant best = cpu_variant;
  bool passed = true;

  for (cpu_variant = VARIANT_BASELINE; cpu_variant <= best; cpu_variant++)
    for (int trial = 0; trial < TRIALS && passed; trial++)
      passed = window_agrees (4, trial % 8) && window_agrees (8, trial % 8);
  return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
