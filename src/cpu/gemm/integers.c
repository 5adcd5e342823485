/* Matrix products of 8- and 16-bit integers into 32 bits, on one thread.

   Neighbouring terms share a 32-bit word, and the register tiles multiply
   matrices of words.  VNNI takes four terms, of u8 from A and of s8 from B: the
   other kinds of byte are moved by 128, and the result is corrected by the sums
   of rows and columns.  Without it a word holds two s16, because the older
   instruction for bytes saturates.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/gemm/integers.h"

#include "core/dtype.h"
#include "core/layout.h"
#include "cpu/gemm/words.h"
#include "cpu/simd/vnni.h"
#include "cpu/tiles/tiles.h"

enum
{
  /* A packed block of B: its most words of terms, columns, and bytes.  */
  BLOCK_DEPTH = 512,
  BLOCK_COLUMNS = 1024,
  BLOCK_BYTES = 256 * 1024,
  /* The most columns of B, and rows of A, that are written at a time.  */
  LINES = 64,
  ROWS = 2 * GEMM_TILE_ROWS,
  /* Inner products serve a result this narrow.  */
  DOT_WIDTH = 4
};

/* A's rows or B's columns.  */
struct lines
{
  const char *data;
  int64_t step, term_step;
  enum morph_dtype dtype;
  bool is_signed; /* As it is written in quads.  */
  /* By how much each term exceeds what is written for it.  */
  int32_t excess;
};

struct job
{
  const struct gemm_kernels *kernels;
  const struct word_writers *writers;
  int64_t per_word; /* The terms.  */
  struct lines a, b;
  int64_t pitch; /* Of written lines, in words.  */
  /* In the workspace.  */
  uint32_t *written, *packed;
  char *gathered;
};

/* COUNT positions from FIRST.  */
struct range
{
  int64_t first, count;
};

static bool
is_small (enum morph_dtype dtype)
{
  return dtype == MORPH_s8 || dtype == MORPH_u8 || dtype == MORPH_s16;
}

bool
gemm_takes_integers (enum morph_dtype a_dtype, enum morph_dtype b_dtype,
                     enum morph_dtype dtype)
{
  return is_small (a_dtype) && is_small (b_dtype)
         && (dtype == MORPH_s32 || dtype == MORPH_u32);
}

/* The words of a written line of at most K terms.  Whole vectors fit, and lines
   spread over the cache's sets.  */
static int64_t
pitch_for (int64_t k)
{
  return round_up (min64 (ceiling_quotient (k, 2), BLOCK_DEPTH), 16) | 16;
}

int64_t
gemm_integers_workspace (int64_t n, int64_t k)
{
  int64_t columns = round_up (min64 (max64 (n, 1), BLOCK_COLUMNS), LINES);
  return 4 * pitch_for (k) * 2 * LINES
         + min64 (4 * pitch_for (k) * columns, BLOCK_BYTES);
}

/* Write some TERMS of SOME of LINES to TO, and the sum of each to SUMS.  */
static void
write_lines (const struct job *job, const struct lines *lines,
             struct range some, struct range terms, uint32_t *to,
             uint32_t *sums)
{
  int64_t size = (int64_t)dtype_size (lines->dtype), step = lines->step * size;
  const char *from
      = lines->data + some.first * step + terms.first * lines->term_step * size;

  if (lines->term_step != 1)
    {
      step = 4 * job->pitch;
      tile_copy_for (size) (job->gathered, step / size, 1, from, lines->step,
                            lines->term_step, some.count, terms.count);
      from = job->gathered;
    }
  for (int64_t i = 0; i < some.count; i++, from += step, to += job->pitch)
    if (job->per_word == 4)
      sums[i] = job->writers->quads (to, from, terms.count, lines->is_signed,
                                     lines->excess != 0);
    else
      {
        job->writers->pairs (to, from, terms.count, lines->dtype);
        sums[i] = 0;
      }
}

/* Make some TERMS of B's COLUMNS ready for the kernels, and set OFFSETS to what
   each column of their result will lack.  */
static struct gemm_matrix
pack_columns (const struct job *job, struct range columns, struct range terms,
              bool for_dots, uint32_t *offsets)
{
  int64_t panel = job->kernels->panel;
  int64_t words = ceiling_quotient (terms.count, job->per_word);

  for (int64_t j = 0; j < columns.count; j += panel)
    {
      struct range some
          = { columns.first + j, min64 (panel, columns.count - j) };
      write_lines (job, &job->b, some, terms,
                   for_dots ? job->packed : job->written, offsets + j);
      for (int64_t i = j; i < j + some.count; i++)
        offsets[i] = job->a.excess * (offsets[i] + job->b.excess * terms.count);
      if (!for_dots)
        tile_copy_for (4) (job->packed + j * words, panel, 1, job->written, 1,
                           job->pitch, words, some.count);
    }
  return for_dots ? (struct gemm_matrix){ job->packed, 1, job->pitch }
                  : (struct gemm_matrix){ job->packed, panel, 1 };
}

/* Do some TERMS of some COLUMNS of PRODUCT, whose elements in a row of C are
   C_COLUMN apart.  That is 1 unless it is FOR_DOTS.  */
static void
multiply_block (const struct job *job, const struct gemm *product,
                int64_t c_column, bool for_dots, struct range columns,
                struct range terms)
{
  uint32_t of_rows[ROWS], of_columns[BLOCK_COLUMNS];
  struct gemm block
      = { .n = columns.count,
          .k = ceiling_quotient (terms.count, job->per_word),
          .a = { job->written, job->pitch, 1 },
          .b = pack_columns (job, columns, terms, for_dots, of_columns),
          .c_row = product->c_row,
          .accumulate = product->accumulate || terms.first > 0 };

  for (int64_t i = 0; i < product->m; i += ROWS)
    {
      block.m = min64 (ROWS, product->m - i);
      block.c = (char *)product->c + 4 * (i * block.c_row + columns.first);
      write_lines (job, &job->a, (struct range){ i, block.m }, terms,
                   job->written, of_rows);
      if (for_dots)
        job->kernels->dots (&block, c_column);
      else
        job->kernels->multiply (&block, block.k * job->kernels->panel);
      if (job->a.excess == 0 && job->b.excess == 0)
        continue;

      struct gemm other = gemm_transposed (&block, c_column);
      for (int64_t r = 0; r < block.m; r++)
        of_rows[r] *= job->b.excess;
      if (c_column == 1)
        job->writers->offset (&block, of_rows, of_columns);
      else
        job->writers->offset (&other, of_columns, of_rows);
    }
}

static void
multiply (enum morph_dtype a_dtype, enum morph_dtype b_dtype,
          const struct gemm *product, int64_t c_column, uint32_t *workspace)
{
  bool quads = cpu_has_vnni && a_dtype != MORPH_s16 && b_dtype != MORPH_s16;
  int64_t n = product->n, k = product->k, pitch = pitch_for (k);
  struct job job
      = { .kernels
          = quads ? SELECT_VARIANT (gemm_quads) : SELECT_VARIANT (gemm_pairs),
          .writers = SELECT_VARIANT (word_writers),
          .per_word = quads ? 4 : 2,
          .a = { product->a.data, product->a.row, product->a.column, a_dtype,
                 false, quads && a_dtype == MORPH_s8 ? -128 : 0 },
          .b = { product->b.data, product->b.column, product->b.row, b_dtype,
                 true, quads && b_dtype == MORPH_u8 ? 128 : 0 },
          .pitch = pitch,
          .written = workspace,
          .gathered = (char *)(workspace + LINES * pitch),
          .packed = workspace + pitch * 2 * LINES };
  int64_t slabs = ceiling_quotient (k, BLOCK_DEPTH * job.per_word);
  int64_t words = ceiling_quotient (k, slabs * job.per_word);
  int64_t depth = words * job.per_word;
  int64_t width = min64 (BLOCK_BYTES / 4 / words, BLOCK_COLUMNS) & -LINES;

  for (int64_t j = 0; j < n; j += width)
    for (int64_t p = 0; p < k; p += depth)
      multiply_block (&job, product, c_column, n <= DOT_WIDTH,
                      (struct range){ j, min64 (width, n - j) },
                      (struct range){ p, min64 (depth, k - p) });
}

void
gemm_integers (enum morph_dtype a_dtype, enum morph_dtype b_dtype,
               const struct gemm *product, void *workspace)
{
  struct gemm other = gemm_transposed (product, 1);

  if (product->m <= DOT_WIDTH && product->m < product->n && product->b.row == 1)
    multiply (b_dtype, a_dtype, &other, product->c_row, workspace);
  else
    multiply (a_dtype, b_dtype, product, 1, workspace);
}
