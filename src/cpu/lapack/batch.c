/* A batch of problems, and moving one between the kernel's operands and the
   memory in which a routine works.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/lapack/batch.h"

#include <math.h>
#include <string.h>

enum
{
  /* Large matrices are moved in tiles, which stay in the cache to be checked.
   */
  TILE_EXTENT = 256,
  TILE_ELEMENTS = 1 << 15,
  TILE_WIDTH = TILE_ELEMENTS / TILE_EXTENT,
  TILES_A_TASK = 8
};

static struct matrix
describe_matrix (const struct morph_layout *layout, int batch_rank)
{
  size_t size = dtype_size (layout->dtype);
  struct matrix matrix = { 1, 1, 1, 1, (int64_t)size, tile_copy_for (size) };

  if (layout->rank > batch_rank)
    {
      matrix.rows = layout->shape[batch_rank];
      matrix.row_stride = layout->strides[batch_rank];
    }
  if (layout->rank > batch_rank + 1)
    {
      matrix.columns = layout->shape[batch_rank + 1];
      matrix.column_stride = layout->strides[batch_rank + 1];
    }
  return matrix;
}

/* Hands out pieces of MEMORY; if that is null, it only counts.  */
struct carver
{
  char *memory;
  int64_t used;
};

static void *
carve (struct carver *carver, int64_t size)
{
  void *piece = carver->memory ? carver->memory + carver->used : NULL;
  carver->used += round_up (size, 64);
  return piece;
}

static void *
carve_matrix (struct carver *carver, const struct matrix *matrix)
{
  return carve (carver, matrix->rows * matrix->columns * matrix->element_size);
}

static struct problem
carve_problem (const struct batch *batch, const struct morph_kernel *kernel,
               struct carver *carver)
{
  struct problem p = batch->model;
  int64_t size = (int64_t)dtype_size (p.dtype);

  p.a = carve_matrix (carver, &batch->matrices[0]);
  if (kernel->input_count > 1)
    p.b = carve_matrix (carver, &batch->matrices[1]);
  for (int i = 0; i < p.result_count; i++)
    {
      enum result_place place = batch->routine->places[i];
      const struct matrix *matrix = &batch->matrices[kernel->input_count + i];
      p.results[i] = place == OVER_A   ? p.a
                     : place == OVER_B ? p.b
                                       : carve_matrix (carver, matrix);
    }
  p.spare = carve (carver, p.spare_count * size);
  p.iwork = carve (carver, p.iwork_count * (int64_t)sizeof *p.iwork);
  p.rwork = carve (carver, p.rwork_count * (is_single (&p) ? 4 : 8));
  p.work = carve (carver, p.work_count * size);
  /* OpenBLAS's complex gemv may read one stride past the end of a vector.  */
  carve (carver, is_complex (&p) ? max64 (p.m, p.n) * size + 64 : 0);
  return p;
}

struct problem
batch_problem (const struct batch *batch, const struct morph_kernel *kernel,
               char *memory) /* NOLINT(readability-non-const-parameter) */
{
  return carve_problem (batch, kernel, &(struct carver){ memory, 0 });
}

static bool
measure (struct problem *p, const struct routine *routine)
{
  return !routine->measure
         || (routine->measure (p) && fits_lapack (p->work_count)
             && fits_lapack (p->rwork_count) && fits_lapack (p->iwork_count));
}

bool
batch_describe (struct batch *batch, const struct routine *routine,
                const struct morph_kernel *kernel)
{
  const struct morph_layout *a = &kernel->layouts[0];
  int64_t elements = 0;

  *batch = (struct batch){ .routine = routine,
                           .rank = a->rank - 2,
                           .lenient = kernel->integers[3] };
  batch->count = extents_product (a->shape, batch->rank);
  for (int i = 0; i < kernel->input_count + kernel->output_count; i++)
    {
      struct matrix matrix = describe_matrix (&kernel->layouts[i], batch->rank);
      if (!fits_lapack (matrix.rows * matrix.columns))
        return false;
      batch->matrices[i] = matrix;
      elements += matrix.rows * matrix.columns;
    }

  struct problem *p = &batch->model;
  *p = (struct problem){ .dtype = a->dtype,
                         .m = (int)batch->matrices[0].rows,
                         .n = (int)batch->matrices[0].columns,
                         .result_count = kernel->output_count,
                         .upper = kernel->integers[0],
                         .unit_diagonal = kernel->integers[1],
                         .full = kernel->integers[2],
                         .rcond = kernel->reals[0] };
  p->least = (int)min64 (p->m, p->n);
  p->k = kernel->input_count > 1 ? (int)batch->matrices[1].columns : 0;
  if (!measure (p, routine))
    return false;

  struct carver counter = { NULL, 0 };
  carve_problem (batch, kernel, &counter);
  batch->room = counter.used;
  batch->effort = routine->weight * (is_complex (p) ? 3.0 : 1.0)
                  * ((double)elements * (p->least + 50.0) + 5000);
  return true;
}

/* A part of a matrix.  */
struct tile
{
  int64_t row, column, rows, columns;
};

static int64_t
tile_height (const struct matrix *matrix)
{
  return matrix->rows <= TILE_EXTENT
             ? TILE_EXTENT
             : max64 (TILE_EXTENT, TILE_ELEMENTS / max64 (matrix->columns, 1));
}

static int64_t
tile_count (const struct matrix *matrix)
{
  int64_t across = ceiling_quotient (matrix->columns, TILE_WIDTH);

  /* Tiny matrices come in large batches, where a division would show.  */
  return matrix->rows > TILE_EXTENT
             ? across * ceiling_quotient (matrix->rows, tile_height (matrix))
         : matrix->rows > 0 ? across
                            : 0;
}

/* Tile number INDEX of MATRIX, in row-major order.  */
static struct tile
tile_at (const struct matrix *matrix, int64_t index)
{
  int64_t across = ceiling_quotient (matrix->columns, TILE_WIDTH);
  int64_t down = index < across ? 0 : index / across;
  int64_t height = tile_height (matrix);
  int64_t row = down * height, column = (index - down * across) * TILE_WIDTH;

  return (struct tile){ row, column, min64 (height, matrix->rows - row),
                        min64 (TILE_WIDTH, matrix->columns - column) };
}

/* The address of TILE in problem INDEX of the call's OPERAND.  */
static char *
strided_tile (const struct cpu_call *call, int operand, int64_t index,
              const struct tile *tile)
{
  const struct batch *batch = call->state;
  const struct matrix *matrix = &batch->matrices[operand];
  const struct morph_layout *layout = &call->kernel->layouts[operand];
  int64_t offset = batch->rank == 1
                       ? index * layout->strides[0]
                       : position_offset (index, batch->rank, layout->shape,
                                          layout->strides);

  offset
      += tile->row * matrix->row_stride + tile->column * matrix->column_stride;
  return (char *)cpu_operand (call, operand) + offset * matrix->element_size;
}

static char *
dense_tile (void *dense, const struct matrix *matrix, const struct tile *tile)
{
  return (char *)dense
         + (tile->row + tile->column * matrix->rows) * matrix->element_size;
}

/* Whether no real among COUNT is 2^(the greatest exponent) or more in size, or
   NaN.  Adding 2 to just those exponents carries into the sign.  */
static bool
all_moderate (const struct problem *p, const char *reals, int64_t count)
{
  typedef uint64_t words __attribute__ ((vector_size (16)));
  const uint64_t signs = is_single (p) ? 0x8000000080000000 : 1ULL << 63;
  const uint64_t two = is_single (p) ? 0x0100000001000000 : 1ULL << 53;
  int64_t size = count * (is_single (p) ? 4 : 8), i = 0;
  words carries = { 0 };

  for (words some; i + 16 <= size; i += 16)
    {
      memcpy (&some, reals + i, 16);
      carries |= (some & ~signs) + two;
    }
  for (int64_t k = i / (is_single (p) ? 4 : 8); k < count; k++)
    if (!(fabs (real_ref (p, reals, k)) < 0x1p127))
      return false;
  return ((carries[0] | carries[1]) & signs) == 0;
}

/* Whether COUNT elements are finite, and their magnitudes too.  */
static bool
all_finite (const struct problem *p, const char *elements, int64_t count)
{
  if (all_moderate (p, elements, is_complex (p) ? 2 * count : count))
    return true;
  for (int64_t i = 0; i < count; i++)
    {
      double size = is_complex (p) ? hypot (real_ref (p, elements, 2 * i),
                                            real_ref (p, elements, 2 * i + 1))
                                   : real_ref (p, elements, i);
      if (!isfinite (is_single (p) ? (float)size : size))
        return false;
    }
  return true;
}

/* Zero what lies outside P's triangle in TILE of A.  */
static void
clear_outside (const struct problem *p, const struct tile *tile)
{
  for (int64_t j = tile->column; j < tile->column + tile->columns; j++)
    {
      int64_t from = tile->row, to = tile->row + tile->rows;
      if (p->upper)
        from = max64 (from, j + !p->unit_diagonal);
      else
        to = min64 (to, j + p->unit_diagonal);
      if (from < to)
        memset (element_at (p, p->a, j * p->m + from), 0,
                (to - from) * dtype_size (p->dtype));
    }
}

/* Load input number OPERAND, and return whether it is finite.  */
static bool
load_matrix (const struct cpu_call *call, int operand, int64_t index,
             const struct problem *p, bool polls)
{
  const struct batch *batch = call->state;
  const struct matrix *matrix = &batch->matrices[operand];

  for (int64_t i = 0, count = tile_count (matrix); i < count; i++)
    {
      if (polls)
        morph_run_poll (call->run);
      struct tile tile = tile_at (matrix, i);
      char *dense = dense_tile (operand == 0 ? p->a : p->b, matrix, &tile);
      matrix->copy (
          dense, matrix->rows, 1, strided_tile (call, operand, index, &tile),
          matrix->column_stride, matrix->row_stride, tile.columns, tile.rows);
      if (operand == 0 && batch->routine->triangular)
        clear_outside (p, &tile);

      int64_t joined = tile.rows == matrix->rows ? tile.columns : 1;
      for (int64_t j = 0; j < tile.columns; j += joined)
        if (!all_finite (p, element_at (p, dense, j * matrix->rows),
                         joined * tile.rows))
          return false;
    }
  return true;
}

enum outcome
batch_load (const struct cpu_call *call, int64_t index, const struct problem *p,
            bool polls)
{
  if (!load_matrix (call, 0, index, p, polls))
    return A_NOT_FINITE;
  if (p->k > 0 && !load_matrix (call, 1, index, p, polls))
    return B_NOT_FINITE;
  return SOLVED;
}

enum outcome
batch_excuse (const struct cpu_call *call, const struct problem *p,
              enum outcome outcome)
{
  const struct batch *batch = call->state;

  if (outcome == SOLVED || !batch->lenient)
    return outcome;
  for (int i = 0; i < p->result_count; i++)
    {
      const struct matrix *matrix
          = &batch->matrices[call->kernel->input_count + i];
      /* A float with all its bits set is a NaN.  */
      memset (p->results[i], 0xff,
              (size_t)(matrix->rows * matrix->columns * matrix->element_size));
    }
  return SOLVED;
}

/* A result on its way out.  */
struct transfer
{
  const struct cpu_call *call;
  int operand;
  int64_t index;
  void *dense;
  int64_t tiles;
};

static void
store_task (void *data, int64_t task, int worker)
{
  const struct transfer *t = data;
  const struct batch *batch = t->call->state;
  const struct matrix *matrix = &batch->matrices[t->operand];

  (void)worker;
  for (int64_t i = task * TILES_A_TASK;
       i < min64 ((task + 1) * TILES_A_TASK, t->tiles); i++)
    {
      struct tile tile = tile_at (matrix, i);
      matrix->copy (strided_tile (t->call, t->operand, t->index, &tile),
                    matrix->row_stride, matrix->column_stride,
                    dense_tile (t->dense, matrix, &tile), 1, matrix->rows,
                    tile.rows, tile.columns);
    }
}

void
batch_store (const struct cpu_call *call, int64_t index,
             const struct problem *p, bool polls)
{
  const struct batch *batch = call->state;

  for (int i = 0; i < p->result_count; i++)
    {
      int operand = call->kernel->input_count + i;
      struct transfer t = { call, operand, index, p->results[i],
                            tile_count (&batch->matrices[operand]) };
      int64_t tasks = ceiling_quotient (t.tiles, TILES_A_TASK);

      /* A result's pages are often fresh, and threads share the cost of
         touching them.  */
      if (polls)
        parallel_for (call->run, tasks, store_task, &t);
      else
        for (int64_t task = 0; task < tasks; task++)
          store_task (&t, task, 0);
    }
}
