/* The bracket around every call into OpenBLAS, BLAS or LAPACK.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_BLAS_BRACKET_H
#define MORPH_BLAS_BRACKET_H

/* Between these, OpenBLAS computes on the calling thread alone, and a fork
   waits.  When the last thread leaves, the application's thread setting is as
   it was.  Brackets do not nest, and control must not escape from one: put it
   inside a task of parallel_for, never around the loop.  */
void blas_enter (void);
void blas_leave (void);

#endif
