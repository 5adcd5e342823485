/* A template for each-float.h: the exponential, by way of a table.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

/* A table of 2^(i / 16) leaves a shorter polynomial.  Exponents are then in
   sixteenths, so the first part of log 2 must be shorter too.  */
static const REAL F (ln2_short) = PICK (0x1.63p-1f, 0x1.62e42fefap-1);
static const REAL F (ln2_rest) = PICK (-0x1.bd0106p-13f, 0x1.cf79abc9e3b3ap-40);

/* The multiple of 1/16 nearest to X / log 2.  Set *INDEX to its fraction.  */
INLINE LANES
F (exp_step) (LANES x, WORDS *index)
{
  const REAL shifter = F (lanes_shifter) / 16;
  LANES shifted = F (lanes_fma) (x, SPLAT (M_LOG2E), SPLAT (shifter));
  *index = (WORDS)shifted;
  return shifted - shifter;
}

/* Return Q and set *LEAD, so that exp (R) 2^(INDEX / 16) is LEAD (1 + Q).  */
INLINE LANES
F (exp_from_step) (LANES r, WORDS index, LANES *lead)
{
  *lead = F (lanes_lookup) (F (exp_steps)[0], index);
  return F (lanes_fma) (r * r, POLYNOMIAL (exp_step, r),
                        r + F (lanes_lookup) (F (exp_steps)[1], index));
}
