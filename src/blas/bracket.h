/* The bracket around every computation by OpenBLAS, in BLAS or LAPACK.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_BLAS_BRACKET_H
#define MORPH_BLAS_BRACKET_H

#include <stdbool.h>

enum
{
  /* The address space that OpenBLAS maps for each thread that it works on.
     Some processors need less.  */
  BLAS_BUFFER_SIZE = 129 << 20
};

/* Whether OpenBLAS is a build with 64-bit integers, which must not be called.
 */
bool blas_has_wide_integers (void);

/* Return whether OpenBLAS has a buffer to work in.  Once true, it stays so.  */
bool blas_reserve (void);

/* Wait until OpenBLAS can take another caller; blas_reserve must have returned
   true.  Until blas_leave, it computes on at most THREADS threads, the caller's
   among them, and a fork waits.  When the last caller leaves, the application's
   thread setting is as it was.  Brackets do not nest, and control must not
   escape from one: put it inside a task of parallel_for, never around the
   loop.  */
void blas_enter (int threads);
void blas_leave (void);

#endif
