/* Maths functions on vectors, inline: lanes_exp_f32, lanes_log_f64 and so on.
   Each is within 4 ulp everywhere, except logaddexp where its terms cancel.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CPU_MATHS_MATHS_H
#define MORPH_CPU_MATHS_MATHS_H

#include "cpu/maths/lanes.h"
#include "cpu/maths/polynomials.h"

#include <float.h>

/* In a template, the polynomial NAME of polynomials.h at X.  */
#define POLYNOMIAL(name, x)                                                    \
  F (lanes_polynomial)                                                         \
  (F (name##_terms), sizeof F (name##_terms) / sizeof (REAL), x)

/* Likewise, the one of its 16 pieces that INDEX picks.  */
#define PIECE(name, index, x)                                                  \
  F (lanes_piece)                                                              \
  (F (name##_pieces), sizeof F (name##_pieces) / sizeof (REAL[16]), index, x)

/* NOLINTBEGIN(readability-duplicate-include) */
#define TEMPLATE "cpu/maths/exp-steps.h"
#include "cpu/maths/each-float.h"
#define TEMPLATE "cpu/maths/exp.h"
#include "cpu/maths/each-float.h"
#define TEMPLATE "cpu/maths/log.h"
#include "cpu/maths/each-float.h"
#define TEMPLATE "cpu/maths/erf.h"
#include "cpu/maths/each-float.h"
#define TEMPLATE "cpu/maths/logistic.h"
#include "cpu/maths/each-float.h"
#define TEMPLATE "cpu/maths/roots.h"
#include "cpu/maths/each-float.h"
#define TEMPLATE "cpu/maths/pow.h"
#include "cpu/maths/each-float.h"
#define TEMPLATE "cpu/maths/hyperbolic.h"
#include "cpu/maths/each-float.h"
#define TEMPLATE "cpu/maths/circular.h"
#include "cpu/maths/each-float.h"
#define TEMPLATE "cpu/maths/gamma.h"
#include "cpu/maths/each-float.h"
/* NOLINTEND(readability-duplicate-include) */

#undef POLYNOMIAL
#undef PIECE

#endif
