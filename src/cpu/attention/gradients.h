/* The arithmetic of attention's backward pass.  With P for the weights, which
   are computed again a tile at a time, and G for the result's cotangent:

     dS = scale P (G V' - baselines)    dV = P' G    dK = dS' Q    dQ = dS K

   A query's baseline is the inner product of its result with its row of G.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CPU_ATTENTION_GRADIENTS_H
#define MORPH_CPU_ATTENTION_GRADIENTS_H

#include "cpu/attention/softmax.h"

struct gradient_block
{
  /* Its queries lie across the lanes, and its maxima and totals are final.  */
  struct attention_block forward;
  int64_t queries; /* The rows that are not padding.  */
  const void *scale;
  void *baselines;
  /* Like FORWARD's queries and scores: G, and room for dS.  */
  struct strided cotangents, slopes;
  /* The block's rows of Q, G and dQ, and all rows of dK and dV; contiguous.  */
  void *query_rows, *cotangent_rows, *query_sums, *key_sums, *value_sums;
};

struct gradient_steps
{
  /* Add TILE's terms to the sums of the gradient_block that BLOCK begins.  */
  void (*differentiate) (const struct attention_block *block,
                         const struct attention_tile *tile);
};

DECLARE_VARIANTS (const struct gradient_steps, attention_backward_f32);
DECLARE_VARIANTS (const struct gradient_steps, attention_backward_f64);

#endif
