/* The lifetimes and the errors of embed.h, as an application meets them.
   tests/io/embedding.scm builds this, and reads what it prints.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include <guile-morph/embed.h>
#include <pthread.h>
#include <stdio.h>

enum
{
  COUNT = 1000,
  THREADS = 4
};

static int32_t numbers[6] = { 0, 1, 2, 3, 4, 5 };
static int releases[COUNT];
static struct morph_dl_versioned *results[COUNT];

static void
count_release (void *counter)
{
  ++*(int *)counter;
}

/* The numbers, backwards.  */
static SCM
lend (const char *dtype, int64_t extent, int *counter)
{
  return morph_from_buffer (&numbers[5], dtype, 1, &extent, &(int64_t){ -1 }, 0,
                            count_release, counter);
}

static void
show_releases (const char *when)
{
  int once = 0, more = 0;

  scm_c_eval_string ("(gc) (gc) (gc) (morph-memory-stats)");
  for (int i = 0; i < COUNT; i++)
    once += releases[i] == 1, more += releases[i] > 1;
  /* The collector is conservative.  */
  printf ("%s: %s released, %d twice\n", when,
          once == 0            ? "none"
          : once >= COUNT - 10 ? "all"
                               : "some",
          more);
}

static void *
delete_results (void *first)
{
  for (struct morph_dl_versioned **each = first; each < results + COUNT;
       each += THREADS)
    (*each)->deleter (*each);
  return NULL;
}

static void
check_lifetimes (void)
{
  pthread_t threads[THREADS];
  int in_place = 0;

  for (int i = 0; i < COUNT; i++)
    results[i] = morph_to_dlpack (lend ("s32", 6, &releases[i]), NULL);
  show_releases ("exported");
  for (int i = 0; i < COUNT; i++)
    in_place
        += morph_dl_start (&results[i]->dl_tensor) == &numbers[5]
           && results[i]->dl_tensor.strides[0] == -1
           && morph_dlpack_validate (&results[i]->dl_tensor, NULL, NULL, 0);
  printf ("in place: %d\n", in_place);

  /* Guile does not know these threads, and collects while they run.  */
  for (int k = 0; k < THREADS; k++)
    pthread_create (&threads[k], NULL, delete_results, &results[k]);
  scm_gc ();
  for (int k = 0; k < THREADS; k++)
    pthread_join (threads[k], NULL);
  show_releases ("deleted");
}

static SCM
wrong_dtype (void *counter)
{
  return lend ("float", 6, counter);
}

static SCM
wrong_extent (void *counter)
{
  return lend ("s32", -6, counter);
}

static SCM
wrong_size (void *unused)
{
  (void)unused;
  morph_realize_into (scm_c_eval_string ("(morph-zeros 4)"), numbers,
                      sizeof numbers);
  return SCM_UNSPECIFIED;
}

static SCM
report (void *unused, SCM key, SCM arguments)
{
  (void)unused;
  scm_print_exception (scm_current_output_port (), SCM_BOOL_F, key, arguments);
  return scm_force_output (SCM_UNDEFINED);
}

int
main (void)
{
  scm_t_catch_body mistakes[] = { wrong_dtype, wrong_extent, wrong_size };
  int released = 0;

  (void)setvbuf (stdout, NULL, _IONBF, 0);
  scm_init_guile ();
  morph_init ();
  scm_c_use_module ("morph");
  check_lifetimes ();
  for (int i = 0; i < 3; i++)
    scm_internal_catch (scm_from_utf8_symbol ("morph-error"), mistakes[i],
                        &released, report, NULL);
  printf ("released on failure: %d\n", released);
  return 0;
}
