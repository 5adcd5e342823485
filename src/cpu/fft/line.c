/* The Fourier transform of one contiguous line.

   A real signal of even length is transformed as half as many complex numbers,
   and a mirror pass converts between their spectrum and its own.  FFTW does the
   same, but its pass takes as long as the transform.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/fft/line.h"

#include "cpu/fft/spectra.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#ifdef HAVE_FFTW

static int64_t
real_size (const struct line_transform *line)
{
  return line->plan.single ? sizeof (float) : sizeof (double);
}

static double
get_real (const struct line_transform *line, const void *reals, int64_t i)
{
  return line->plan.single ? ((const float *)reals)[i]
                           : ((const double *)reals)[i];
}

static void
set_pair (const struct line_transform *line, void *pairs, int64_t i,
          double first, double second)
{
  if (line->plan.single)
    memcpy ((float *)pairs + 2 * i, (float[]){ (float)first, (float)second },
            2 * sizeof (float));
  else
    memcpy ((double *)pairs + 2 * i, (double[]){ first, second },
            2 * sizeof (double));
}

static const struct spectrum_passes *
passes (const struct line_transform *line)
{
  return line->plan.single ? SELECT_VARIANT (spectrum_passes_f32)
                           : SELECT_VARIANT (spectrum_passes_f64);
}

/* T[k] is -i exp (-i pi k / half) going forward, and its conjugate back.  */
static void
fill_twiddles (const struct line_transform *line)
{
  int64_t half = line->plan.length, count = half / 2;
  double sign = line->plan.kind == FOURIER_FORWARD ? 1 : -1;

  for (int64_t k = 1; k <= count; k++)
    {
      double sine, cosine;

      /* The smaller of an angle and its complement is rounded less.  */
      if (4 * k <= half)
        sincos (M_PI * (double)k / (double)half, &sine, &cosine);
      else
        sincos (M_PI_2 * (double)(half - 2 * k) / (double)half, &cosine, &sine);
      set_pair (line, line->twiddles, k - 1, -sine, -sine);
      set_pair (line, line->twiddles, count + k - 1, sign * cosine,
                -sign * cosine);
    }
}

enum morph_answer
line_transform_create (struct line_transform *line, struct morph_run *run)
{
  struct line_plan *plan = &line->plan;
  size_t table_size = (size_t)(plan->length * real_size (line));

  if (plan->kind == FOURIER_FORWARD || plan->kind == FOURIER_INVERSE
      || plan->length % 2 != 0)
    return line_plan_create (plan, run);

  plan->kind
      = plan->kind == FOURIER_FROM_REAL ? FOURIER_FORWARD : FOURIER_INVERSE;
  plan->length /= 2;
  if (line_plan_create (plan, run) != MORPH_DONE)
    return MORPH_REFUSED;
  line->twiddles = malloc (table_size);
  if (!line->twiddles)
    return run_refuse_memory (run, table_size);
  fill_twiddles (line);
  return MORPH_DONE;
}

void
line_transform_destroy (struct line_transform *line)
{
  if (line->plan.handle)
    line_plan_destroy (&line->plan);
  free (line->twiddles);
}

static bool
is_aligned (const void *address)
{
  return (uintptr_t)address % LINE_ALIGNMENT == 0;
}

/* Return the input in a form that the plan takes: IN itself, or else SPARE.
   The imaginary parts that no real signal's spectrum has are left out.  */
static void *
plan_input (const struct line_transform *line, void *in, void *spare)
{
  int64_t half = line->plan.length;

  if (line->twiddles && line->plan.kind == FOURIER_INVERSE)
    {
      double lowest = get_real (line, in, 0) * line->scale;
      double highest = get_real (line, in, 2 * half) * line->scale;
      set_pair (line, spare, 0, lowest + highest, lowest - highest);
      passes (line)->mirror (spare, in, line->twiddles, half, line->scale);
    }
  else if (line->plan.kind == FOURIER_TO_REAL)
    {
      memcpy (spare, in, line->in_bytes);
      set_pair (line, spare, 0, get_real (line, in, 0), 0);
    }
  else if (!is_aligned (in))
    memcpy (spare, in, line->in_bytes);
  else
    return in;
  return spare;
}

/* Write to OUT the spectrum of a real signal, from that of its PAIRS.  */
static void
separate (const struct line_transform *line, void *out, const void *pairs)
{
  int64_t half = line->plan.length;
  double evens = get_real (line, pairs, 0), odds = get_real (line, pairs, 1);

  set_pair (line, out, 0, (evens + odds) * line->scale, 0);
  passes (line)->mirror (out, pairs, line->twiddles, half, line->scale / 2);
  set_pair (line, out, half, (evens - odds) * line->scale, 0);
}

void
transform_line (const struct line_transform *line, void *in, void *out,
                void *const spares[2])
{
  bool mirror_after = line->twiddles && line->plan.kind == FOURIER_FORWARD;
  void *result = is_aligned (out) && !mirror_after ? out : spares[1];

  line_plan_execute (&line->plan, plan_input (line, in, spares[0]), result);
  if (!line->twiddles && line->scale != 1)
    passes (line)->scale (result, line->out_bytes / real_size (line),
                          line->scale);
  if (mirror_after)
    separate (line, out, result);
  else if (result != out)
    memcpy (out, result, line->out_bytes);
}

#endif
