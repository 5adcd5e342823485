/* Maths functions on vectors, inline: lanes_exp_f32, lanes_log_f64 and so on.
   Each is within 4 ulp everywhere, except logaddexp where its terms cancel,
   and has no branch.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CPU_VECTOR_MATHS_H
#define MORPH_CPU_VECTOR_MATHS_H

#include "cpu/vector/maths/lanes.h"
#include "cpu/vector/maths/polynomials.h"

/* In a template, the polynomial NAME of polynomials.h at X.  */
#define POLYNOMIAL(name, x)                                                    \
  F (lanes_polynomial)                                                         \
  (F (name##_terms), sizeof F (name##_terms) / sizeof (REAL), x)

/* NOLINTBEGIN(readability-duplicate-include) */
#define TEMPLATE "cpu/vector/maths/exp.h"
#include "cpu/vector/maths/each-float.h"
#define TEMPLATE "cpu/vector/maths/log.h"
#include "cpu/vector/maths/each-float.h"
#define TEMPLATE "cpu/vector/maths/erf.h"
#include "cpu/vector/maths/each-float.h"
#define TEMPLATE "cpu/vector/maths/logistic.h"
#include "cpu/vector/maths/each-float.h"
#define TEMPLATE "cpu/vector/maths/roots.h"
#include "cpu/vector/maths/each-float.h"
/* NOLINTEND(readability-duplicate-include) */

#undef POLYNOMIAL

#endif
