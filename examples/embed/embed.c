/* An application that keeps its own buffers, and has a Scheme script compute on
   them.  No sample is copied on the way in or out.

   Usage: embed levels.scm
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include <guile-morph/embed.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum
{
  FRAMES = 4,
  CHANNELS = 2
};

static float samples[FRAMES][CHANNELS]
    = { { 1, -8 }, { -1, 0 }, { 1, 6 }, { -1, 0 } };

static SCM
script (const char *name)
{
  return scm_variable_ref (scm_c_lookup (name));
}

/* Have a result computed straight into a buffer of ours.  */
static void
show_normalized (SCM x)
{
  float normal[FRAMES][CHANNELS];

  morph_realize_into (scm_call_1 (script ("normalize"), x), normal,
                      sizeof normal);
  printf ("normalized:");
  for (int frame = 0; frame < FRAMES; frame++)
    printf (" (%g %g)", normal[frame][0], normal[frame][1]);
  printf ("\n");
}

/* Read a result where it lies, whatever its strides.  */
static void
show_channel (SCM x, int number)
{
  struct morph_dl_versioned *result = morph_to_dlpack (
      scm_call_2 (script ("channel"), x, scm_from_int (number)), NULL);
  const struct morph_dl_tensor *tensor = &result->dl_tensor;
  const float *start = morph_dl_start (tensor);

  printf ("channel %d, %s:", number,
          start == &samples[0][number] ? "in our own buffer" : "elsewhere");
  for (int64_t i = 0; i < tensor->shape[0]; i++)
    printf (" %g", start[i * tensor->strides[0]]);
  printf ("\n");
  result->deleter (result);
}

/* Read several results, which the sidecar names, out of one allocation.  */
static void
show_levels (SCM x)
{
  const struct morph_sidecar *sidecar;
  struct morph_dl_versioned *result
      = morph_to_dlpack (scm_call_1 (script ("levels"), x), &sidecar);
  const char *bytes = morph_dl_start (&result->dl_tensor);

  for (int i = 0; i < sidecar->slot_count; i++)
    {
      const struct morph_sidecar_slot *slot = &sidecar->slots[i];
      const float *values = (const float *)(bytes + slot->byte_offset);
      printf ("%s: %g %g\n", slot->name, values[0], values[1]);
    }
  result->deleter (result);
}

static SCM
run (void *file)
{
  static const int64_t shape[] = { FRAMES, CHANNELS };

  morph_init ();
  scm_c_primitive_load (file);
  SCM x = morph_from_buffer (samples, "f32", 2, shape, NULL, MORPH_DL_READ_ONLY,
                             NULL, NULL);
  show_normalized (x);
  show_channel (x, 1);
  show_levels (x);

  /* No expression is pending, so we may write to the buffer: X sees it.  */
  samples[1][0] = samples[3][0] = 7;
  show_levels (x);
  return SCM_BOOL_T;
}

static SCM
report (void *unused, SCM key, SCM arguments)
{
  (void)unused;
  scm_print_exception (scm_current_error_port (), SCM_BOOL_F, key, arguments);
  return SCM_BOOL_F;
}

int
main (int argc, char **argv)
{
  if (argc != 2 || strcmp (argv[1], "--help") == 0)
    {
      fprintf (argc == 2 ? stdout : stderr,
               "Usage: %s levels.scm\n"
               "The data are a few made-up samples of sound.\n",
               argv[0]);
      return argc == 2 ? EXIT_SUCCESS : EXIT_FAILURE;
    }
  scm_init_guile ();
  return scm_is_true (
             scm_internal_catch (SCM_BOOL_T, run, argv[1], report, NULL))
             ? EXIT_SUCCESS
             : EXIT_FAILURE;
}
