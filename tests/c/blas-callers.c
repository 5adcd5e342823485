/* How many callers the bracket lets into OpenBLAS at once.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "blas/bracket.h"

#include <cblas.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum
{
  THREADS = 8,
  LIMIT = 3
};

static _Atomic int inside, entries;
static _Atomic bool crowded;

/* This hides the library's own.  */
char *
openblas_get_config (void)
{
  static char config[] = "OpenBLAS 0.3.21 DYNAMIC_ARCH Haswell MAX_THREADS=3";
  return config;
}

static void *
call_often (void *unused)
{
  for (int i = 0; i < 20; i++)
    {
      blas_enter (1);
      if (++inside > LIMIT)
        crowded = true;
      /* The first callers stay until the limit is reached.  */
      for (entries++; entries < LIMIT;)
        usleep (100);
      usleep (100);
      inside--;
      blas_leave ();
    }
  return unused;
}

int
main (void)
{
  pthread_t threads[THREADS];

  alarm (60);
  if (!blas_reserve ())
    return EXIT_FAILURE;
  for (int i = 0; i < THREADS; i++)
    if (pthread_create (&threads[i], NULL, call_often, NULL) != 0)
      return EXIT_FAILURE;
  for (int i = 0; i < THREADS; i++)
    pthread_join (threads[i], NULL);
  printf ("%s as many callers enter as OpenBLAS was built for, and no more\n",
          crowded ? "FAIL" : "PASS");
  return crowded ? EXIT_FAILURE : EXIT_SUCCESS;
}
