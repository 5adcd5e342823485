/* A template for each-float.h: the members of struct spectrum_passes.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

static void
F (scale) (void *reals, int64_t count, double factor)
{
  for (int64_t i = 0; i < count; i++)
    ((REAL *)reals)[i] *= (REAL)factor;
}

static void
F (mirror) (void *to, const void *from, const void *twiddles, int64_t half,
            double factor)
{
  const int64_t count = half / 2 * 2;
  const REAL *in = from, *re = twiddles, *im = re + count;
  const REAL scale = (REAL)factor;
  REAL *out = to;
  LANES conjugate = SPLAT (1);
  int64_t i = 0;

  for (int lane = 1; lane < LANE_COUNT; lane += 2)
    conjugate[lane] = -1;

  for (; i + LANE_COUNT <= count; i += LANE_COUNT)
    {
      int64_t front = 2 + i, back = 2 * half - i - LANE_COUNT;
      LANES a = F (lanes_load) (in + front) * scale;
      LANES mirrored = F (lanes_load) (in + back) * (conjugate * scale);
      LANES b = REVERSED (mirrored), gap = a - b;
      LANES turned = F (lanes_load) (re + i) * gap
                     + F (lanes_load) (im + i) * EXCHANGED (gap);

      mirrored = (a + b - turned) * conjugate;
      F (lanes_store) (out + front, a + b + turned);
      F (lanes_store) (out + back, REVERSED (mirrored));
    }

  for (; i < count; i += 2)
    {
      int64_t front = 2 + i, back = 2 * half - i - 2;
      REAL a[2] = { in[front] * scale, in[front + 1] * scale };
      REAL b[2] = { in[back] * scale, in[back + 1] * -scale };

      for (int part = 0; part < 2; part++)
        {
          REAL turned = re[i + part] * (a[part] - b[part])
                        + im[i + part] * (a[!part] - b[!part]);
          out[front + part] = a[part] + b[part] + turned;
          out[back + part] = (a[part] + b[part] - turned) * conjugate[part];
        }
    }
}

const struct spectrum_passes VARIANT (F (spectrum_passes))
    = { .scale = F (scale), .mirror = F (mirror) };
