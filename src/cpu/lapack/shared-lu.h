/* LU factorization and substitution for one large matrix, on the thread pool.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CPU_LAPACK_SHARED_LU_H
#define MORPH_CPU_LAPACK_SHARED_LU_H

#include "cpu/lapack/routine.h"

/* As getrf, on A and IWORK; return whether no pivot is zero.  */
bool shared_factor (const struct problem *p);

/* As getrs, on B.  */
void shared_substitute (const struct problem *p);

#endif
