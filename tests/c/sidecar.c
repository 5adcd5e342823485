/* Sidecars with a few fields changed at random: whichever the validator lets
   pass describes only bytes that its tensor has.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include <guile-morph/dlpack.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

enum
{
  ROUNDS = 300000,
  /* Room for any rank that passes.  */
  AXES = 32
};

/* The numbers of a case, any of which may be changed.  */
enum
{
  BASE_RANK,
  BASE_ROWS,
  BASE_COLUMNS,
  RANK,
  ROWS,
  COLUMNS,
  ROW_STEP,
  COLUMN_STEP,
  OFFSET,
  BITS,
  BLOCK_SIZE,
  BLOCK_BYTES,
  FIELDS
};

enum kind
{
  PACKED,
  QUANTIZED,
  BUNDLED,
  KINDS
};

static const int64_t valid[KINDS][FIELDS] = {
  [PACKED] = { 2, 3, 2, 2, 3, 4, 4, 1, 0, 4 },
  [QUANTIZED] = { 2, 3, 36, 2, 3, 64, [BLOCK_SIZE] = 32, 18 },
  [BUNDLED] = { 1, 28, 1, 2, 3, 2, [OFFSET] = 4, 32 },
};

static int64_t
changed (int64_t number)
{
  switch (random () % 4)
    {
    case 0:
      return (int64_t)((uint64_t)number + (uint64_t)(random () % 5 - 2));
    case 1:
      return (int64_t)(0 - (uint64_t)number);
    case 2:
      return random () % 40;
    default:
      return (int64_t)((UINT64_C (1) << random () % 64) - random () % 2);
    }
}

static __int128
product (const int64_t *shape, int rank)
{
  __int128 count = 1;
  for (int axis = 0; axis < rank; axis++)
    count *= shape[axis];
  return count;
}

/* Whether PACKING's elements lie among the first BYTES.  */
static bool
packed_inside (const struct morph_sidecar_packing *packing, __int128 bytes)
{
  __int128 low = packing->offset, high = low;

  for (int axis = 0; axis < packing->ndim; axis++)
    {
      __int128 reach
          = (__int128)(packing->shape[axis] - 1) * packing->strides[axis];
      *(reach < 0 ? &low : &high) += reach;
    }
  return product (packing->shape, packing->ndim) == 0
         || (low >= 0 && (high + 1) * packing->dtype.bits <= bytes * 8);
}

/* Return 0 if the case of KIND with the numbers N is refused, 1 if it passes
   and is safe, and -1 if it passes and is not.  */
static int
judge (enum kind kind, const int64_t *n)
{
  int64_t base_shape[AXES] = { n[BASE_ROWS], n[BASE_COLUMNS] };
  int64_t shape[AXES] = { n[ROWS], n[COLUMNS] };
  int64_t strides[AXES] = { n[ROW_STEP], n[COLUMN_STEP] };
  struct morph_dl_dtype dtype = { MORPH_DL_INT, (uint8_t)n[BITS], 1 };
  int32_t rank = (int32_t)n[RANK];
  struct morph_dl_tensor base = { .data = base_shape,
                                  .ndim = (int32_t)n[BASE_RANK],
                                  .dtype = { MORPH_DL_UINT, 8, 1 },
                                  .shape = base_shape };
  struct morph_sidecar_packing packing
      = { dtype, MORPH_LOW_BITS_FIRST, rank, shape, strides, n[OFFSET] };
  struct morph_sidecar_quant quant
      = { "q4_0", n[BLOCK_SIZE], n[BLOCK_BYTES], 1, rank, shape, -1 };
  struct morph_sidecar_slot slot
      = { "a", 0, dtype, rank, shape, (uint64_t)n[OFFSET] };
  struct morph_sidecar sidecar = { .version = MORPH_SIDECAR_VERSION,
                                   .size = sizeof sidecar,
                                   .packing = kind == PACKED ? &packing : NULL,
                                   .quant = kind == QUANTIZED ? &quant : NULL,
                                   .slots = kind == BUNDLED ? &slot : NULL,
                                   .slot_count = kind == BUNDLED };
  char reason[100];

  if (!morph_dlpack_validate (&base, &sidecar, reason, sizeof reason))
    return reason[0] ? 0 : -1;

  __int128 bytes = product (base_shape, base.ndim);
  __int128 count = product (shape, rank);
  bool safe
      = kind == PACKED ? packed_inside (&packing, bytes)
        : kind == QUANTIZED
            ? count * 18 == bytes * 32
            : (__int128)slot.byte_offset * 8 + count * dtype.bits <= bytes * 8;
  return safe ? 1 : -1;
}

int
main (void)
{
  long verdicts[2] = { 0 };

  srandom (7);
  for (int round = 0; round < ROUNDS; round++)
    {
      enum kind kind = round % KINDS;
      int64_t numbers[FIELDS];
      int changes = round / KINDS % 4;

      for (int i = 0; i < FIELDS; i++)
        numbers[i] = valid[kind][i];
      for (int k = 0; k < changes; k++)
        {
          int64_t *number = &numbers[random () % FIELDS];
          *number = changed (*number);
        }

      int verdict = judge (kind, numbers);
      if (verdict < (changes == 0))
        {
          printf ("round %d, of kind %d, is judged wrongly\n", round, kind);
          return 1;
        }
      verdicts[verdict]++;
    }
  printf ("%ld refused, %ld passed\n", verdicts[0], verdicts[1]);
  return verdicts[0] < ROUNDS / 4;
}
