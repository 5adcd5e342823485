/* The kernel "variate": samplers that take a varying number of tries.

   Inputs    u64 seeds, contiguous; then the f64 parameters, contiguous: one for
             all elements, or one for each.
   Output    an f64 for each seed.
   Integer   the distribution.

   A seed comes from Philox, and starts the few uniform numbers that its element
   needs.  Parameters that are out of range give 0.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "core/kernels.h"
#include "cpu/kernel.h"
#include "cpu/simd/lanes.h"

#include <math.h>

enum variate
{
  VARIATE_GAMMA,   /* Of the shape, from 1 up, and a normal number.  */
  VARIATE_POISSON, /* Of the mean.  */
  VARIATE_BINOMIAL /* Of the trials and their probability.  */
};

enum
{
  TASK_SIZE = 4096,
  /* Below this mean, a count is found by adding up probabilities.  */
  LEAST_REJECTED_MEAN = 10
};

/* The next number in (0, 1) from STATE, by Steele, Lea and Flood's SplitMix. */
static inline double
next_uniform (uint64_t *state)
{
  uint64_t z = *state += 0x9e3779b97f4a7c15;

  z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
  z = (z ^ z >> 27) * 0x94d049bb133111eb;
  return ((double)(int64_t)((z ^ z >> 31) >> 12) + 0.5) * 0x1p-52;
}

/* Gamma: Marsaglia and Tsang's method.  */

struct gamma
{
  double shape, d, c;
};

/* NORMAL serves the first try, which seldom fails.  */
static inline double
draw_gamma (struct gamma *g, uint64_t state, double shape, double normal)
{
  if (!(shape >= 1 && shape < INFINITY))
    return 0;
  if (shape != g->shape)
    *g = (struct gamma){ shape, shape - 1. / 3,
                         1 / (3 * sqrt (shape - 1. / 3)) };
  for (double x = normal;;)
    {
      double t = g->c * x, u = next_uniform (&state), square = x * x;
      /* This is (1 + t)^3 - 1, with the digits that a large shape needs.  */
      double excess = t * (3 + t * (3 + t));

      if (t > -1
          && (u < 1 - 0.0331 * square * square
              || log (u) < square / 2 + g->d * (3 * log1p (t) - excess)))
        return t < -0.5 ? g->d * (1 + t) * (1 + t) * (1 + t)
                        : g->d + g->d * excess;
      u = next_uniform (&state);
      x = sqrt (-2 * log (u)) * cos (2 * M_PI * next_uniform (&state));
    }
}

/* Counts.  A Poisson count is a binomial one of infinitely many trials.  */

/* The Poisson probability of K.  Loader's form loses no digits to a large
   MEAN.  */
static double
poisson_mass (double k, double mean)
{
  if (k < 16)
    {
      double power = 1, factorial = 1;
      for (int i = 1; i <= (int)k; i++)
        {
          power *= mean;
          factorial *= i;
        }
      return exp (-mean) * power / factorial;
    }

  double r = 1 / k, s = r * r, gap = k - mean;
  double stirling
      = r
        * (1. / 12
           - s * (1. / 360 - s * (1. / 1260 - s * (1. / 1680 - s / 1188))));
  return exp (gap - k * log1p (gap / mean) - stirling) * sqrt (r / (2 * M_PI));
}

struct count
{
  double trials, parameter; /* The probability; or for Poisson, the mean.  */
  double mean;
  /* For inversion: the probability of 0; and that of K + 1 over that of K is
     (RATIO - K ODDS) / (K + 1).  */
  double first, ratio, odds;
  /* For rejection: the constants of Hormann's hat, and its HEIGHT, which is 0
     until it is needed.  */
  double a, b, centre, squeeze, height;
};

/* A multiple of the probability of K.  */
static double
count_mass (const struct count *c, double k)
{
  return poisson_mass (k, c->mean)
         * (isinf (c->trials)
                ? 1
                : poisson_mass (c->trials - k, c->trials - c->mean));
}

static void
prepare_count (struct count *c, double trials, double parameter)
{
  bool poisson = isinf (trials);
  double p = poisson ? 0 : parameter, mean = poisson ? parameter : trials * p;
  double deviation = sqrt (mean * (1 - p));

  *c = (struct count){ .trials = trials, .parameter = parameter, .mean = mean };
  if (mean < LEAST_REJECTED_MEAN)
    {
      c->first = exp (poisson ? -mean : trials * log1p (-p));
      c->odds = p / (1 - p);
      c->ratio = poisson ? mean : trials * c->odds;
    }
  else if (poisson)
    {
      c->b = 0.931 + 2.53 * deviation;
      c->a = -0.059 + 0.02483 * c->b;
      c->centre = mean + 0.43;
      c->squeeze = 0.9277 - 3.6224 / (c->b - 2);
      c->height = 1.1239 + 1.1328 / (c->b - 3.4);
    }
  else
    {
      c->b = 1.15 + 2.53 * deviation;
      c->a = -0.0873 + 0.0248 * c->b + 0.01 * p;
      c->centre = mean + 0.5;
      c->squeeze = 0.92 - 4.2 / c->b;
    }
}

static double
binomial_height (const struct count *c)
{
  return (2.83 + 5.1 / c->b) * sqrt (c->mean * (1 - c->parameter))
         * count_mass (c, floor ((c->trials + 1) * c->parameter));
}

static inline double
invert_count (const struct count *c, uint64_t state)
{
  /* Rounding may leave the probabilities' sum below a uniform number.  */
  for (;;)
    {
      double u = next_uniform (&state), mass = c->first;
      for (int k = 0; mass > 0; k++)
        {
          if (u <= mass)
            return k;
          u -= mass;
          mass *= (c->ratio - k * c->odds) / (k + 1);
        }
    }
}

/* Hormann's transformed rejection with a squeeze: PTRS and BTRS.  */
static inline double
reject_count (struct count *c, uint64_t state)
{
  for (;;)
    {
      double u = next_uniform (&state) - 0.5, v = next_uniform (&state);
      double rest = 0.5 - fabs (u), slope = c->a / rest;
      double place = (2 * slope + c->b) * u + c->centre;

      if (!(place >= 0 && place < 0x1p62))
        continue;

      double k = (double)(int64_t)place;
      if (rest >= 0.07 && v <= c->squeeze)
        return k;
      if (c->height == 0)
        c->height = binomial_height (c);
      if (k <= c->trials
          && v * c->height <= count_mass (c, k) * (slope / rest + c->b))
        return k;
    }
}

static inline double
draw_count (struct count *c, uint64_t state, double trials, double parameter)
{
  if (trials != c->trials || parameter != c->parameter)
    prepare_count (c, trials, parameter);
  return c->mean < LEAST_REJECTED_MEAN ? invert_count (c, state)
                                       : reject_count (c, state);
}

static inline double
draw_poisson (struct count *c, uint64_t state, double mean)
{
  return mean > 0 && mean <= 0x1p52 ? draw_count (c, state, INFINITY, mean) : 0;
}

static inline double
draw_binomial (struct count *c, uint64_t state, double trials, double p)
{
  if (!(trials > 0 && trials <= 0x1p52 && p >= 0 && p <= 1))
    return 0;

  double rarer = draw_count (c, state, trials, p > 0.5 ? 1 - p : p);
  return p > 0.5 ? trials - rarer : rarer;
}

/* The kernel.  */

struct variates
{
  enum variate distribution;
  const any_u64 *seeds;
  const any_f64 *parameters[2];
  int64_t strides[2], size;
  any_f64 *out;
};

static void
variates_task (void *data, int64_t task, int worker)
{
  const struct variates v = *(const struct variates *)data;
  int64_t end = min64 (v.size, (task + 1) * TASK_SIZE);
  /* These keep what was worked out for the element before.  */
  struct gamma gamma = { 0 };
  struct count count = { 0 };

  (void)worker;
  for (int64_t i = task * TASK_SIZE; i < end; i++)
    {
      double first = v.parameters[0][i * v.strides[0]];
      double second = v.parameters[1][i * v.strides[1]];

      v.out[i] = v.distribution == VARIATE_GAMMA
                     ? draw_gamma (&gamma, v.seeds[i], first, second)
                 : v.distribution == VARIATE_POISSON
                     ? draw_poisson (&count, v.seeds[i], first)
                     : draw_binomial (&count, v.seeds[i], first, second);
    }
}

static enum morph_answer
run_variates (const struct cpu_call *call)
{
  const struct morph_kernel *kernel = call->kernel;
  const struct morph_layout *seeds = &kernel->layouts[0];
  int last = kernel->input_count - 1;
  struct variates v
      = { .distribution = (enum variate)kernel->integers[0],
          .seeds = cpu_operand (call, 0),
          .parameters = { cpu_operand (call, 1), cpu_operand (call, last) },
          .strides
          = { kernel->layouts[1].rank > 0, kernel->layouts[last].rank > 0 },
          .size = extents_product (seeds->shape, seeds->rank),
          .out = cpu_operand (call, last + 1) };

  return parallel_for (call->run, ceiling_quotient (v.size, TASK_SIZE),
                       variates_task, &v);
}

CPU_KERNEL (variate, .name = "variate", .run = run_variates)
