/* Print what the machine's cores can do together: bytes a second of reading
   and of writing main memory, and f32 operations a second of multiply-adds.
   ceilings.py compiles this for the processor at hand.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

enum
{
  BYTES = 512 << 20,
  MOST_THREADS = 1024,
  /* Enough independent sums to hide a multiply-add's latency.  */
  SUMS = 12,
  STEPS = 5000000,
  TRIES = 50
};

#if defined __AVX512F__
typedef float floats __attribute__ ((vector_size (64)));
#elif defined __AVX__
typedef float floats __attribute__ ((vector_size (32)));
#else
typedef float floats __attribute__ ((vector_size (16)));
#endif

static size_t share; /* The vectors of each thread.  */

/* Several streams at once keep more reads in flight.  */
static void *
read_share (void *start)
{
  floats *vectors = start, sums[4] = { 0 };

  for (size_t i = 0; i < share / 4; i++)
    for (size_t k = 0; k < 4; k++)
      sums[k] += vectors[k * (share / 4) + i];
  vectors[0] = sums[0] + sums[1] + sums[2] + sums[3];
  return NULL;
}

/* Some processors have a shortcut for zeros.  These bytes make 0.747.  */
static void *
write_share (void *start)
{
  return memset (start, 0x3f, share * sizeof (floats));
}

static void *
multiply_and_add (void *start)
{
  floats *vectors = start, sums[SUMS], factor = vectors[SUMS];

  memcpy (sums, vectors, sizeof sums);
  for (int step = 0; step < STEPS; step++)
#pragma GCC unroll 12
    for (int k = 0; k < SUMS; k++)
      sums[k] = sums[k] * factor + factor;
  return memcpy (vectors, sums, sizeof sums);
}

static double
now (void)
{
  struct timespec time;
  clock_gettime (CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

/* The least seconds for THREADS threads to do WORK, each on its share.  */
static double
best_time (void *(*work) (void *), floats *memory, size_t threads)
{
  pthread_t ids[MOST_THREADS];
  double best = 1e9;

  for (int try = 0; try < TRIES; try++)
    {
      double start = now ();
      for (size_t k = 0; k < threads; k++)
        if (pthread_create (&ids[k], NULL, work, memory + k * share) != 0)
          abort ();
      for (size_t k = 0; k < threads; k++)
        pthread_join (ids[k], NULL);
      double seconds = now () - start;
      best = seconds < best ? seconds : best;
    }
  return best;
}

int
main (int count, char **arguments)
{
  size_t threads = count == 2 ? strtoul (arguments[1], NULL, 10) : 0;
  floats *memory = mmap (NULL, BYTES, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

  if (threads < 1 || threads > MOST_THREADS || memory == MAP_FAILED)
    return EXIT_FAILURE;
  madvise (memory, BYTES, MADV_HUGEPAGE);
  share = BYTES / sizeof (floats) / threads;

  double writing = best_time (write_share, memory, threads);
  double reading = best_time (read_share, memory, threads);
  size_t lanes = sizeof (floats) / sizeof (float);
  double operations = 2.0 * STEPS * SUMS * (double)(lanes * threads);
  printf ("%g %g %g\n", BYTES / reading, BYTES / writing,
          operations / best_time (multiply_and_add, memory, threads));
  return EXIT_SUCCESS;
}
