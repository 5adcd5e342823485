/* The kernel "dequantize".  Its inputs are the contiguous bytes of blocks and,
   for NF4, their f32 scales; its integers are the quant_scheme and the elements
   of a block, a multiple of 32.  Its output is the f32 values.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/kernel.h"
#include "cpu/quantized/blocks.h"

enum
{
  TASK_ELEMENTS = 256 * QUANT_SPAN
};

struct decoding
{
  const struct quant_kernels *kernels;
  struct quant_matrix blocks; /* All in one row.  */
  int64_t size;
  float *out;
};

static void
decode_part (void *data, int64_t index, int worker)
{
  const struct decoding *job = data;
  int64_t first = index * TASK_ELEMENTS;
  struct quant_window window
      = { 0, 1, first, min64 (TASK_ELEMENTS, job->size - first) };

  (void)worker;
  job->kernels->decode (&job->blocks, window, job->out + first);
}

static enum morph_answer
run_dequantize (const struct cpu_call *call)
{
  const struct morph_kernel *kernel = call->kernel;
  int output = kernel->input_count;
  struct decoding job
      = { .kernels = quant_kernels_for (kernel->integers[0]),
          .blocks = { .bytes = cpu_operand (call, 0),
                      .ahead = QUANT_AHEAD,
                      .scales = output > 1 ? cpu_operand (call, 1) : NULL,
                      .scale_span = kernel->integers[1] },
          .size = extents_product (kernel->layouts[output].shape,
                                   kernel->layouts[output].rank),
          .out = cpu_operand (call, output) };

  return parallel_for (call->run, ceiling_quotient (job.size, TASK_ELEMENTS),
                       decode_part, &job);
}

CPU_KERNEL (dequantize, .name = "dequantize", .run = run_dequantize)
