/* Matrix products of 8- and 16-bit integers into 32 bits, on one thread.  They
   are exact, except that the sums wrap.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CPU_GEMM_INTEGERS_H
#define MORPH_CPU_GEMM_INTEGERS_H

#include "cpu/gemm/gemm.h"

/* Whether gemm_integers multiplies these dtypes into DTYPE.  */
bool gemm_takes_integers (enum morph_dtype a_dtype, enum morph_dtype b_dtype,
                          enum morph_dtype dtype);

/* These are like gemm_workspace and gemm_run.  K is not 0.  */
int64_t gemm_integers_workspace (int64_t n, int64_t k);
void gemm_integers (enum morph_dtype a_dtype, enum morph_dtype b_dtype,
                    const struct gemm *product, void *workspace);

#endif
