/* BLAS's routines on the thread pool, for f32 and f64.  A result may overlap
   the operands.  A failure is recorded in RUN, whose memory the caller
   releases.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CPU_CONTRACT_ROUTINES_H
#define MORPH_CPU_CONTRACT_ROUTINES_H

#include "cpu/contract/contraction.h"

/* C := ALPHA A B + BETA C, where C is contiguous and no stride is negative.  A
   factor of 0 leaves its matrices unread.  */
void routine_gemm (enum engine engine, enum morph_dtype dtype,
                   const struct gemm *product, double alpha, double beta,
                   struct morph_run *run);

/* Y := ALPHA X + Y.  */
void routine_axpy (enum engine engine, enum morph_dtype dtype, int64_t count,
                   double alpha, const void *x, void *y, struct morph_run *run);

#endif
