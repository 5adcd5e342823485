/* The kernel "repack", which copies the bits of a contiguous packed input to
   its output, of any dtype.  The input may start inside a byte.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/kernel.h"
#include "cpu/packed/packed.h"

enum
{
  PIECE = 8192,
  TASK_LENGTH = 32 * PIECE
};

static int64_t
input_length (const struct cpu_call *call)
{
  const struct morph_layout *input = &call->kernel->layouts[0];
  return extents_product (input->shape, input->rank);
}

static void
repack_task (void *data, int64_t index, int worker)
{
  const struct cpu_call *call = data;
  const struct packers *packers = SELECT_VARIANT (packers);
  const struct morph_binding *input = &call->bindings[0], *output = input + 1;
  int bits = dtype_bits (call->kernel->layouts[0].dtype);
  int64_t end = min64 ((index + 1) * TASK_LENGTH, input_length (call));
  char *bytes = (char *)output->memory
                + dtype_bytes (call->kernel->layouts[1].dtype, output->offset);
  uint8_t codes[PIECE];

  (void)worker;
  for (int64_t i = index * TASK_LENGTH; i < end; i += PIECE)
    {
      struct packed_tile from
          = { input->memory, bits, input->offset + i, 0, 1 };
      struct packed_tile to = { bytes, bits, i, 0, 1 };
      packers->unpack (codes, &from, 1, min64 (PIECE, end - i));
      packers->pack (&to, codes, 1, 1, min64 (PIECE, end - i));
    }
}

static enum morph_answer
run_repack (const struct cpu_call *call)
{
  struct cpu_call copy = *call;

  return parallel_for (call->run,
                       ceiling_quotient (input_length (call), TASK_LENGTH),
                       repack_task, &copy);
}

CPU_KERNEL (repack, .name = "repack", .run = run_repack, .takes_narrow = true)
