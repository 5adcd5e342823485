/* The vector code for products of quantized weights with vectors in Q8_0.  The
   levels of each part are multiplied as integers, and their sums are scaled.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CPU_QUANTIZED_BYTES_H
#define MORPH_CPU_QUANTIZED_BYTES_H

#include "cpu/quantized/blocks.h"

enum
{
  Q8_0_BYTES = 2 + QUANT_GROUP,
  /* The rows of weights that one pass multiplies.  */
  BYTE_ROWS = 6
};

/* The vectors are packed in bands, whose lanes are the vectors.  */
struct byte_bands
{
  char *data;   /* Aligned to 64 bytes.  */
  int64_t step; /* Between bands, in bytes.  */
  int64_t count;
};

struct byte_kernels
{
  int64_t band;        /* Its vectors; a divisor of 32.  */
  int64_t group_bytes; /* What each group of terms takes in a band.  */
  /* Pack into BAND, for weights of SCHEME, COUNT contiguous vectors at X, each
     of GROUPS blocks.  */
  void (*pack) (enum quant_scheme scheme, char *band, const uint8_t *x,
                int64_t count, int64_t groups);
  /* Multiply the first GROUPS of ROWS of RUNS, at most BYTE_ROWS, by those of
     X.  SUMS is aligned, and has BYTE_ROWS rows with an element for each lane
     of each band, to which the products are added.  */
  void (*multiply) (enum quant_scheme scheme, const struct quant_run *runs,
                    int64_t rows, int64_t groups, struct byte_bands x,
                    float *sums);
};

/* The second is for cpu_has_vnni.  */
struct byte_table
{
  struct byte_kernels pairs, quads;
};

DECLARE_VARIANTS (const struct byte_table, byte_table);

#endif
