/* Measure the worst error of each real maths function, on each CPU variant
   that this machine runs, against libm's long double functions.  `make
   accuracy' runs it.  The arguments are the number of samples and, optionally,
   one function's name.  It fails above 4 ulp, or if a special value or the sign
   of a zero is wrong.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/elementwise/loops.h"
#include "cpu/simd/variant.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef long double real;

/* For arguments whose rounding an exponential would magnify.  */
#ifdef __SIZEOF_FLOAT128__
typedef __float128 wide;
#else
typedef long double wide;
#endif

static wide
wide_sqrt (wide x)
{
  wide root = sqrtl ((real)x);
  return (root + x / root) / 2;
}

static real
sigmoid (real x)
{
  return 1 / (1 + expl (-x));
}

static real
softplus (real x)
{
  return (x < 0 ? 0 : x) + log1pl (expl (-fabsl (x)));
}

static real
silu (real x)
{
  return x == -INFINITY ? -0.0L : x * sigmoid (x);
}

static real
gelu (real x)
{
  if (fabsl (x) > 100)
    return x > 0 ? x : -0.0L;
  wide exact = -x * wide_sqrt (0.5);
  real z = (real)exact;
  return x / 2 * (erfcl (z) - (real)(exact - z) * M_2_SQRTPIl * expl (-z * z));
}

static real
gelu_tanh (real x)
{
  if (fabsl (x) > 30)
    return x > 0 ? x : -0.0L;
  wide pi = (wide)M_PI + sinl (M_PI);
  wide exact = wide_sqrt (8 / pi) * (x + (wide)44715 / 1000000 * x * x * x);
  real u = (real)exact;
  return x / (1 + expl (-u) * (1 - (real)(exact - u)));
}

static real
rsqrt (real x)
{
  return 1 / sqrtl (x);
}

static const struct function
{
  const char *name;
  enum morph_op op;
  real (*unary) (real);
  real (*binary) (real, real);
} functions[] = {
#define LIBM(name)                                                             \
  {                                                                            \
#name, MORPH_OP_##name, name##l, NULL                                      \
  }
#define LIBM2(name)                                                            \
  {                                                                            \
#name, MORPH_OP_##name, NULL, name##l                                      \
  }
#define OWN(name)                                                              \
  {                                                                            \
#name, MORPH_OP_##name, name, NULL                                         \
  }
  LIBM (sqrt),  OWN (rsqrt),     LIBM (cbrt),   LIBM2 (pow),    LIBM2 (hypot),
  LIBM (exp),   LIBM (expm1),    LIBM (log),    LIBM (log1p),   LIBM (log2),
  LIBM (log10), LIBM (sin),      LIBM (cos),    LIBM (tan),     LIBM (asin),
  LIBM (acos),  LIBM (atan),     LIBM2 (atan2), LIBM (sinh),    LIBM (cosh),
  LIBM (tanh),  LIBM (asinh),    LIBM (acosh),  LIBM (atanh),   LIBM (erf),
  LIBM (erfc),  LIBM (lgamma),   OWN (sigmoid), OWN (softplus), OWN (silu),
  OWN (gelu),   OWN (gelu_tanh),
};

static const double specials[]
    = { 0,      1,       2,       3,       0.5,          INFINITY,
        NAN,    FLT_MAX, FLT_MIN, DBL_MAX, FLT_TRUE_MIN, DBL_TRUE_MIN,
        DBL_MIN };

enum
{
  SIGNED_SPECIALS = 2 * sizeof specials / sizeof specials[0],
  BLOCK = 1024
};

union block
{
  float f32[BLOCK];
  double f64[BLOCK];
};

static double
special (long number)
{
  return specials[number % SIGNED_SPECIALS / 2] * (number % 2 ? -1 : 1);
}

/* A number of any size, a moderate one, one near 1, or a small integer.  */
static double
sample (int single)
{
  double x = (double)((uint64_t)lrand48 () << 21 ^ lrand48 ()) * 0x1p-52;
  double sign = lrand48 () % 2 ? -1 : 1;
  int range = single ? 150 : 1075;

  switch (lrand48 () % 8)
    {
    case 0:
    case 1:
      return sign * ldexp (1 + x, (int)(lrand48 () % (2 * range)) - range);
    case 2:
      return sign * (1 + ldexp (x - 0.5, -(int)(lrand48 () % 30)));
    case 3:
      return sign * (lrand48 () % 8 ? x * (single ? 110 : 760) : rint (x * 40));
    default:
      return sign * ldexp (1 + x, (int)(lrand48 () % 12) - 7);
    }
}

/* The distance in units of the last place of the exact result.  */
static double
error (double got, real exact, int single)
{
  double rounded = single ? (float)exact : (double)exact;
  if (isnan (got) || isnan (rounded))
    return isnan (got) && isnan (rounded) ? 0 : INFINITY;
  if (!signbit (got) != !signbit (rounded))
    return INFINITY;
  if (isinf (got) || isinf (rounded) || exact == 0)
    return got == rounded ? 0 : INFINITY;

  real unit = ldexpl (single ? FLT_EPSILON : DBL_EPSILON, ilogbl (exact));
  return (double)(fabsl (got - exact)
                  / fmaxl (unit, single ? FLT_TRUE_MIN : DBL_TRUE_MIN));
}

static double
element (const union block *block, int i, int single)
{
  return single ? block->f32[i] : block->f64[i];
}

static void
set_element (union block *block, int i, int single, double x)
{
  if (single)
    block->f32[i] = (float)x;
  else
    block->f64[i] = x;
}

struct worst
{
  double error, a, b;
};

/* Update WORST, an entry a variant, with the block of samples from FIRST.  The
   earliest samples are all pairs of special values.  */
static void
measure_block (const struct function *f, int single, long first,
               struct worst *worst, enum cpu_variant best)
{
  static union block a, b, out;
  static real exact[BLOCK];

  for (int i = 0; i < BLOCK; i++)
    {
      long row = (first + i) / SIGNED_SPECIALS;
      int usual = row >= SIGNED_SPECIALS;
      set_element (&a, i, single, usual ? sample (single) : special (i));
      set_element (&b, i, single, usual ? sample (single) : special (row));
      double x = element (&a, i, single);
      exact[i]
          = f->unary ? f->unary (x) : f->binary (x, element (&b, i, single));
    }
  for (cpu_variant = VARIANT_BASELINE; cpu_variant <= best; cpu_variant++)
    {
      loop_for_op (f->op, single ? MORPH_f32 : MORPH_f64) (BLOCK, &out, &a, &b,
                                                           NULL, 0);
      for (int i = 0; i < BLOCK; i++)
        {
          double found = error (element (&out, i, single), exact[i], single);
          if (found > worst[cpu_variant].error)
            worst[cpu_variant] = (struct worst){ found, element (&a, i, single),
                                                 element (&b, i, single) };
        }
    }
}

/* Print F's error on each variant up to BEST.  Return whether all are good. */
static int
report (const struct function *f, int single, long samples,
        enum cpu_variant best)
{
  struct worst worst[VARIANT_AVX512 + 1] = { 0 };
  int good = 1;

  srand48 (1);
  for (long first = 0; first < samples; first += BLOCK)
    measure_block (f, single, first, worst, best);
  printf ("  %s", single ? "f32" : "f64");
  for (enum cpu_variant variant = VARIANT_BASELINE; variant <= best; variant++)
    {
      printf (" %4.2f", worst[variant].error);
      if (worst[variant].error > 4)
        {
          printf (" (at %a, %a)", worst[variant].a, worst[variant].b);
          good = 0;
        }
    }
  return good;
}

int
main (int argc, char **argv)
{
  long samples = argc > 1 ? strtol (argv[1], NULL, 10) : 1000000;
  enum cpu_variant best = cpu_variant;
  int good = 1;

  printf ("Worst errors in ulp, from baseline to %s\n", cpu_variant_name ());
  for (size_t i = 0; i < sizeof functions / sizeof functions[0]; i++)
    if (argc < 3 || strcmp (argv[2], functions[i].name) == 0)
      {
        printf ("%-10s", functions[i].name);
        good &= report (&functions[i], 1, samples, best);
        good &= report (&functions[i], 0, samples, best);
        printf ("\n");
      }
  return good ? EXIT_SUCCESS : EXIT_FAILURE;
}
