/* Vector code for scans.  Partial results are held in a wide type, which for
   sums and products of single precision is double precision.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CPU_SCAN_SCANNERS_H
#define MORPH_CPU_SCAN_SCANNERS_H

#include "core/kernels.h"
#include "cpu/simd/variant.h"

#include <guile-morph/kernel-set.h>
#include <stdbool.h>

/* ROWS by WIDTH elements, both above 0, to be scanned down each column.  From
   one row to the next is STRIDE elements, and WIDE_STRIDE partial results; both
   are negative in a reversed scan.  Several PLANES of such rows lie one after
   another in memory, and are scanned separately.  */
struct scan_tile
{
  int64_t planes, rows, width;
  int64_t stride, wide_stride;
};

struct scanner
{
  size_t wide_size;
  /* Whether a result may depend grossly on the grouping: a product of floats
     can overflow in a part though the whole does not.  */
  bool in_order;
  const void *identity; /* Wide.  */

  /* Set WIDE to the scan of a tile, going on from the wide row START unless
     that is null.  */
  void (*prefix) (void *wide, const void *in, const void *start,
                  const struct scan_tile *tile);
  /* Set OUT[i] to WIDE[i], going on from BEFORE[i] unless that is null.  */
  void (*finish) (void *out, const void *wide, const void *before,
                  int64_t count);
  /* Fold each of LATER into WIDE.  */
  void (*combine) (void *wide, const void *later, int64_t count);
  void (*widen) (void *wide, const void *in, int64_t count);
};

/* Null where there is none.  SUM and PROD take s64, u64, f32, f64, c32 and c64;
   LOGSUMEXP f32 and f64; MAX and MIN all but f16 and bf16.  */
typedef const struct scanner
    *const scanner_table[SCAN_OP_COUNT][MORPH_DTYPE_COUNT];

DECLARE_VARIANTS (scanner_table, scanners);

extern const struct scanner logsumexp_f32, logsumexp_f64;

#endif
