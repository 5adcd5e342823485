/* The division of a contraction into tasks, and the choice of its library.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/contract/contraction.h"
#include "cpu/simd/variant.h"

enum
{
  /* In multiply-adds of f32: what is worth a second thread, and a further task;
     and what it costs to read an element, and to start a product.  */
  SHARED_WORK = 1 << 20,
  TASK_WORK = 1 << 20,
  ELEMENT_WORK = 8,
  CALL_WORK = 1024,
  /* Tasks enough to balance a few threads; and many, if the tiles stay at least
     this large.  */
  FEW_TASKS = 8,
  MANY_TASKS = 256,
  EFFICIENT_AREA = 512 * 256,
  /* The most elements that a task writes, and reads.  */
  TILE_AREA = 1024 * 256,
  TILE_READS = 1 << 22,
  /* Tiles are multiples of whole register tiles, in every variant.  */
  ROW_UNIT = 2 * GEMM_TILE_ROWS,
  COLUMN_UNIT = 64,
  FEW_TERMS = 256,
  /* A result this small is shared out by its terms, in slabs within bounds.  */
  SMALL_VECTOR = 4096,
  SMALL_MATRIX = 128 * 128,
  MATRIX_SLAB = 1024,
  VECTOR_SLAB = 64,
  MOST_SLAB = 1 << 17,
  MOST_PARTIALS = 64,
  /* With fewer terms than this, a product takes about as long as writing its
     result, and has the same bits however it is divided.  So many bytes of it
     are best computed at a time.  */
  STAGED_TERMS = GEMM_DOT_DEPTH,
  STAGE_BYTES = 4096,
  /* OpenBLAS takes longer to start than a smaller product takes.  */
  BLAS_WORK = 32 * 32 * 32
};

static int64_t
clamp (int64_t value, int64_t least, int64_t most)
{
  return max64 (least, min64 (value, most));
}

/* The length, a multiple of UNIT, of the fewest equal parts of EXTENT that are
   no longer than about LIMIT.  */
static int64_t
part_length (int64_t extent, int64_t limit, int64_t unit)
{
  int64_t parts = ceiling_quotient (extent, round_up (max64 (limit, 1), unit));
  return min64 (extent, round_up (ceiling_quotient (extent, parts), unit));
}

static bool
prefers_blas (const struct contraction *contraction, enum engine engine)
{
  const struct gemm *product = &contraction->product;
  const struct method *method = &contraction->method;
  bool is_large = (double)product->m * product->n * product->k >= BLAS_WORK;

  if (engine == ENGINE_OWN
      || !(method->is_complex || dtype_table[method->dtype].kind == KIND_FLOAT))
    return false;
  if (engine == ENGINE_OPENBLAS)
    return true;
  /* A complex B is packed at twice its size, which takes rows to repay.  */
  if (method->is_complex && min64 (product->m, product->n) <= ROW_UNIT)
    return is_large;
  /* Our kernels keep up with OpenBLAS's where they have fused multiply-adds,
     and are quicker and more accurate on narrow results.  */
  return is_large && cpu_variant == VARIANT_BASELINE
         && min64 (product->m, product->n) > ROW_UNIT;
}

/* The multiply-adds that METHOD does in at most about 10 ms.  */
static int64_t
task_budget (const struct method *method)
{
  int64_t budget = method->kernels->panel << 23;
  return method->is_complex || method->kernels->dtype == MORPH_u64 ? budget / 4
                                                                   : budget;
}

static void
count_tiles (struct contraction *contraction)
{
  struct tiling *tiling = &contraction->tiling;

  tiling->row_tiles = ceiling_quotient (contraction->product.m, tiling->rows);
  tiling->column_tiles
      = ceiling_quotient (contraction->product.n, tiling->columns);
  tiling->tiles = tiling->row_tiles * tiling->column_tiles
                  * ceiling_quotient (contraction->matrices, tiling->matrices);
}

/* Halve the tiles, or return false if they are as small as is useful.  OpenBLAS
   packs both factors; our kernels read A in place, and prefer tall tiles.  With
   few terms, writing the result and its epilogue count for more than packing B
   again, and those are quickest on whole rows.  */
static bool
halve_tiles (struct contraction *contraction)
{
  struct tiling *tiling = &contraction->tiling;
  const struct method *method = &contraction->method;
  /* A complex column is packed as four real ones.  */
  bool expands = method->is_complex && !method->uses_blas;
  int64_t unit = expands ? COLUMN_UNIT * 4 / method->size : COLUMN_UNIT;
  int64_t tallness = method->uses_blas ? 1 : 4;
  bool has_rows = tiling->rows > 2 * ROW_UNIT;
  bool has_columns = tiling->columns > unit;
  bool keeps_width
      = !has_columns
        || (contraction->product.k < min64 (FEW_TERMS, tiling->rows)
            && !method->uses_blas && !expands);

  if (has_rows && (keeps_width || tiling->rows > tallness * tiling->columns))
    tiling->rows = part_length (contraction->product.m, (tiling->rows + 1) / 2,
                                ROW_UNIT);
  else if (has_columns)
    tiling->columns
        = part_length (contraction->product.n, (tiling->columns + 1) / 2, unit);
  count_tiles (contraction);
  return has_rows || has_columns;
}

/* Start from the largest tiles, whose block of B just fills the cache.  */
static void
largest_tiles (struct contraction *contraction)
{
  const struct gemm *product = &contraction->product;
  struct tiling *tiling = &contraction->tiling;
  int64_t columns
      = (1 << 19) / contraction->method.size / clamp (product->k, 128, 512);

  if (contraction->method.uses_blas)
    columns = 512;
  else if (product->m <= ROW_UNIT)
    columns = 2048;
  tiling->columns = part_length (product->n, columns, COLUMN_UNIT);
  tiling->rows
      = part_length (product->m, TILE_AREA / tiling->columns, ROW_UNIT);
  tiling->matrices = 1;
  count_tiles (contraction);
}

/* The most terms that a task may sum, to end in time for an interrupt.  */
static int64_t
most_depth (const struct contraction *contraction)
{
  const struct tiling *tiling = &contraction->tiling;
  int64_t depth = min64 (task_budget (&contraction->method)
                             / (tiling->rows * tiling->columns),
                         TILE_READS / (tiling->rows + tiling->columns));
  return clamp (depth, 16, MOST_SLAB);
}

/* Whether the result is narrow, and the larger factor has its terms next to
   each other.  Tasks then read it in long runs if they divide the result.  */
static bool
has_long_terms (const struct gemm *product)
{
  return product->m >= product->n
             ? product->n <= COLUMN_UNIT && product->a.column == 1
             : product->m <= COLUMN_UNIT && product->b.row == 1;
}

/* The fewest terms for a task, if the tasks are to divide the terms rather than
   the RESULTS; or else 0.  */
static int64_t
least_slab (const struct gemm *product, int64_t results)
{
  bool is_long = max64 (product->m, product->n) > COLUMN_UNIT;
  int64_t slab = is_long && min64 (product->m, product->n) == 1 ? VECTOR_SLAB
                                                                : MATRIX_SLAB;

  if (results > (slab == MATRIX_SLAB ? SMALL_MATRIX : SMALL_VECTOR)
      || product->k < 2 * slab || (is_long && has_long_terms (product)))
    return 0;
  return slab;
}

static void
choose_tiles (struct contraction *contraction, int64_t wanted)
{
  struct tiling *tiling = &contraction->tiling;
  int64_t whole_terms = min64 (contraction->product.k, MOST_SLAB);

  largest_tiles (contraction);
  while (tiling->tiles < wanted
         || (tiling->tiles < MANY_TASKS
             && tiling->rows * tiling->columns >= 2 * EFFICIENT_AREA)
         || (has_long_terms (&contraction->product)
             && most_depth (contraction) < whole_terms))
    if (!halve_tiles (contraction))
      break;
}

/* Divide the terms, among WANTED tasks too if the LEAST slab is not 0.  */
static void
choose_slabs (struct contraction *contraction, int64_t wanted, int64_t least)
{
  const struct gemm *product = &contraction->product;
  struct tiling *tiling = &contraction->tiling;
  int64_t k = product->k, depth = most_depth (contraction);
  int64_t results = contraction->matrices * product->m * product->n;

  if (least > 0 && tiling->tiles < wanted)
    depth = min64 (depth, max64 (ceiling_quotient (k, wanted), least));
  tiling->depth = k == 0 ? 0 : part_length (k, depth, 16);
  tiling->slabs = k == 0 ? 1 : ceiling_quotient (k, tiling->depth);
  tiling->partials = 0;
  if (tiling->slabs > 1 && (least > 0 || min64 (product->m, product->n) == 1))
    tiling->partials
        = clamp (TILE_AREA / results, 1, min64 (tiling->slabs, MOST_PARTIALS));
}

/* Choose the pieces in which tasks compute a result that they stream out.  */
static void
choose_stage (struct contraction *contraction)
{
  struct tiling *tiling = &contraction->tiling;
  int64_t row_bytes = tiling->columns * contraction->method.size;
  int64_t rows = STAGE_BYTES / row_bytes;

  tiling->stage_rows = tiling->stage_matrices = 0;
  if (!method_is_plain (&contraction->method) || tiling->slabs > 1
      || contraction->product.k >= STAGED_TERMS)
    return;
  /* Many short rows make whole cache lines; a few, whole register tiles.  */
  rows = rows >= 64 ? rows & -64 : round_up (max64 (rows, 1), GEMM_TILE_ROWS);
  tiling->stage_rows = min64 (rows, tiling->rows);
  tiling->stage_matrices = clamp (rows / tiling->rows, 1, tiling->matrices);
  tiling->stage = tiling->workspace;
  tiling->workspace
      += round_up (tiling->stage_matrices * tiling->stage_rows * row_bytes, 64);
}

static int64_t
wanted_tasks (double work)
{
  int64_t wanted = work < SHARED_WORK ? 1 : 2;

  while (wanted < FEW_TASKS && 2.0 * wanted * TASK_WORK <= work)
    wanted *= 2;
  return wanted;
}

void
contraction_plan (struct contraction *contraction, enum engine engine)
{
  struct tiling *tiling = &contraction->tiling;
  int64_t m = contraction->product.m, n = contraction->product.n;
  int64_t k = contraction->product.k;
  int64_t matrices = extents_product (contraction->shape, contraction->rank);
  double weight
      = contraction->method.size / (contraction->method.is_complex ? 2.0 : 4.0);
  double matrix_work = weight
                           * ((double)m * n * (k + ELEMENT_WORK)
                              + (double)(m + n) * k * ELEMENT_WORK)
                       + CALL_WORK;
  int64_t wanted = wanted_tasks (matrix_work * matrices);
  int64_t least = least_slab (&contraction->product, matrices * m * n);

  contraction->matrices = matrices;
  contraction->method.uses_blas = prefers_blas (contraction, engine);
  if (contraction->method.uses_blas)
    wanted = min64 (wanted, FEW_TASKS / 2);
  choose_tiles (contraction, least > 0 ? 1 : wanted);
  choose_slabs (contraction, wanted, least);
  if (tiling->tiles == matrices && tiling->slabs == 1)
    {
      tiling->matrices = clamp ((int64_t)(2 * TASK_WORK / matrix_work), 1,
                                ceiling_quotient (matrices, wanted));
      count_tiles (contraction);
    }
  tiling->workspace = method_workspace (&contraction->method, tiling->rows,
                                        tiling->columns, tiling->depth);
  choose_stage (contraction);
}
