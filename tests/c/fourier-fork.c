/* A child can plan a transform, though forked while a thread was planning.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "config.h"
#include "cpu/fft/plans.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef HAVE_FFTW

static atomic_bool finished;

static bool
can_plan (int64_t length)
{
  struct line_plan plan = { .kind = FOURIER_FORWARD, .length = length };
  struct morph_run run;

  run_init (&run, 1, NULL);
  if (line_plan_create (&plan, &run) != MORPH_DONE)
    return false;
  line_plan_destroy (&plan);
  return true;
}

static void *
keep_planning (void *unused)
{
  /* The pause lets a fork that is waiting take the lock.  */
  for (int64_t length = 10000; !finished && can_plan (length); length++)
    usleep (50);
  return unused;
}

static bool
child_can_plan (void)
{
  int status;
  pid_t child = fork ();

  if (child == 0)
    {
      alarm (30);
      _exit (can_plan (60) ? EXIT_SUCCESS : EXIT_FAILURE);
    }
  return child > 0 && waitpid (child, &status, 0) == child && status == 0;
}

int
main (void)
{
  pthread_t planner;
  bool passed = true;

  if (pthread_create (&planner, NULL, keep_planning, NULL) != 0)
    return EXIT_FAILURE;
  for (int i = 0; i < 20 && passed; i++)
    passed = child_can_plan ();
  finished = true;
  pthread_join (planner, NULL);
  printf ("%s a child can plan, though forked while a thread was planning\n",
          passed ? "PASS" : "FAIL");
  return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}

#else

int
main (void)
{
  puts ("SKIP planning after a fork: the library was built without FFTW");
  return EXIT_SUCCESS;
}

#endif
