/* Running a contraction's tasks.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/contract/contraction.h"

#include "cpu/simd/variant.h"
#include "cpu/tiles/tiles.h"

#include <string.h>

enum
{
  PREFETCH_DISTANCE = 2048,
  /* In bytes: a huge page, and the most of them that a task should bring in. */
  HUGE_PAGE = 2 << 20,
  MOST_SPAN = 4 * HUGE_PAGE
};

/* What a worker knows of its workspace, in a cache line of its own.  */
struct worker_memo
{
  _Alignas(64) struct gemm_memo packed;
};

/* One call of parallel_for: a task for each tile of each of some slabs.  */
struct round
{
  const struct contraction *contraction;
  const struct contraction_data *data;
  char *workspace;
  struct worker_memo *memos; /* Null unless tiles may share a packed B.  */
  int64_t results;
  int64_t first_slab;
  /* With partial sums: those of each slab of this round, which are SLABS, and
     the totals of the earlier rounds.  */
  int64_t slabs;
  char *partials;
  void *totals;
};

/* The part of the result that one task covers.  */
struct tile
{
  int64_t matrix, matrices, row, rows, column, columns;
};

static struct tile
tile_at (const struct contraction *contraction, int64_t index)
{
  const struct tiling *tiling = &contraction->tiling;
  struct tile tile = { 0 };

  /* Tiles that run at the same time share their columns of B.  */
  if (index > 0)
    {
      tile.row = index % tiling->row_tiles * tiling->rows;
      index /= tiling->row_tiles;
      tile.column = index % tiling->column_tiles * tiling->columns;
      tile.matrix = index / tiling->column_tiles * tiling->matrices;
    }
  tile.matrices = min64 (tiling->matrices, contraction->matrices - tile.matrix);
  tile.rows = min64 (tiling->rows, contraction->product.m - tile.row);
  tile.columns = min64 (tiling->columns, contraction->product.n - tile.column);
  return tile;
}

/* Fetch the STEP bytes that a walk from MEMORY will reach a little later.  GCC
   would drop a call of this, as having no effect.  */
INLINE void
prefetch_step (const char *memory, int64_t step)
{
  if (step <= PREFETCH_DISTANCE)
    for (int64_t i = 0; i < step; i += 64)
      __builtin_prefetch (memory + PREFETCH_DISTANCE + i);
}

/* Do *PART for COUNT matrices along the last axis of the batch, and move it on
   past them.  */
static void
multiply_along (const struct contraction *contraction, struct gemm *part,
                int64_t count, void *workspace)
{
  const struct method *method = &contraction->method;
  int last = contraction->rank - 1;
  int64_t a_step = contraction->a_strides[last] * method->a_size;
  int64_t b_step = contraction->b_strides[last] * method->b_size;
  int64_t c_step = contraction->product.m * part->c_row * method->size;
  bool is_small
      = method_is_plain (method) && gemm_is_small (method->kernels, part);

  for (; count > 0; count--)
    {
      prefetch_step (part->a.data, a_step);
      prefetch_step (part->b.data, b_step);
      if (is_small)
        method->kernels->multiply (part, method->kernels->panel);
      else
        method_run (method, part, workspace);
      part->a.data = (const char *)part->a.data + a_step;
      part->b.data = (const char *)part->b.data + b_step;
      part->c = (char *)part->c + c_step;
    }
}

/* Do PART for each of TILE's matrices.  Its factors lie in the first of the
   batch, and its result in the first of TILE.  */
static void
multiply_matrices (const struct contraction *contraction,
                   const struct gemm *part, const struct tile *tile,
                   void *workspace)
{
  const struct method *method = &contraction->method;
  const int64_t *shape = contraction->shape;
  int rank = contraction->rank;
  int64_t end = tile->matrix + tile->matrices;

  if (rank == 0)
    {
      method_run (method, part, workspace);
      return;
    }
  for (int64_t i = tile->matrix, count; i < end; i += count)
    {
      int64_t a = position_offset (i, rank, shape, contraction->a_strides);
      int64_t b = position_offset (i, rank, shape, contraction->b_strides);
      int64_t c = (i - tile->matrix) * contraction->product.m * part->c_row;
      struct gemm first = *part;

      first.a.data = (const char *)part->a.data + a * method->a_size;
      first.b.data = (const char *)part->b.data + b * method->b_size;
      first.c = (char *)part->c + c * method->size;
      count = min64 (end - i, shape[rank - 1] - i % shape[rank - 1]);
      multiply_along (contraction, &first, count, workspace);
    }
}

/* Stream ROWS rows of BYTES from STAGE to C, where they are PITCH apart.  */
static void
stream_rows (char *c, int64_t pitch, const char *stage, int64_t rows,
             int64_t bytes)
{
  if (pitch == bytes)
    tile_stream (c, stage, rows * bytes);
  else
    for (int64_t i = 0; i < rows; i++)
      tile_stream (c + i * pitch, stage + i * bytes, bytes);
}

/* Like multiply_matrices, in pieces that are written past the cache.  */
static void
multiply_staging (const struct contraction *contraction,
                  const struct gemm *part, const struct tile *tile,
                  char *workspace)
{
  const struct tiling *tiling = &contraction->tiling;
  int64_t size = contraction->method.size, pitch = part->c_row * size;

  for (int64_t i = 0; i < tile->matrices; i += tiling->stage_matrices)
    for (int64_t row = 0; row < part->m; row += tiling->stage_rows)
      {
        struct tile some = { .matrix = tile->matrix + i,
                             .matrices = min64 (tiling->stage_matrices,
                                                tile->matrices - i) };
        struct gemm piece = gemm_part (
            part, size, row, min64 (tiling->stage_rows, part->m - row), 0,
            part->n, 0, part->k);
        char *c = (char *)piece.c + i * contraction->product.m * pitch;
        int64_t rows = some.matrices * piece.m, bytes = piece.n * size;

        /* The lines that a piece shares with others get ordinary stores.  */
        for (int64_t edge = 0; pitch != bytes && edge < rows; edge++)
          {
            __builtin_prefetch (c + edge * pitch, 1);
            __builtin_prefetch (c + edge * pitch + bytes - 1, 1);
          }
        if (((uintptr_t)c + rows * bytes) % 64 != 0 && pitch == bytes)
          __builtin_prefetch (c + rows * bytes, 1);
        piece.c = workspace + tiling->stage;
        piece.c_row = piece.n;
        multiply_matrices (contraction, &piece, &some, workspace);
        stream_rows (c, pitch, piece.c, rows, bytes);
      }
  tile_stream_fence ();
}

/* Like multiply_matrices, for a method that decodes.  PART begins at TILE and
   at TERM.  */
static void
decode_matrices (const struct round *round, const struct gemm *part,
                 const struct tile *tile, int64_t term, void *workspace)
{
  const struct contraction *contraction = round->contraction;
  const struct method *method = &contraction->method;

  for (int64_t i = tile->matrix; i < tile->matrix + tile->matrices; i++)
    {
      struct factor a = round->data->factors[0], b = round->data->factors[1];
      struct corner corner
          = { i * contraction->product.m, tile->row, tile->column, term };
      struct gemm own = *part;

      a.offset += position_offset (i, contraction->rank, contraction->shape,
                                   contraction->a_strides);
      b.offset += position_offset (i, contraction->rank, contraction->shape,
                                   contraction->b_strides);
      own.c = (char *)own.c
              + (i - tile->matrix) * contraction->product.m * own.c_row
                    * method->size;
      multiply_decoding (method, &own, &a, &b, corner, workspace);
    }
}

/* Call VISIT on each run of consecutive positions in TILE.  */
static void
visit_tile (const struct round *round, const struct tile *tile, int worker,
            void (*visit) (const struct round *, int, int64_t, int64_t))
{
  int64_t m = round->contraction->product.m, n = round->contraction->product.n;
  int64_t first = (tile->matrix * m + tile->row) * n + tile->column;

  if (tile->columns == n)
    visit (round, worker, first, tile->matrices * tile->rows * n);
  else
    for (int64_t i = 0; i < tile->rows; i++)
      visit (round, worker, first + i * n, tile->columns);
}

static void
finish_positions (const struct round *round, int worker, int64_t first,
                  int64_t count)
{
  if (round->data->epilogue)
    attached_run (round->data->epilogue, worker, round->data->first + first,
                  count);
}

static void
multiply_task (void *argument, int64_t index, int worker)
{
  const struct round *round = argument;
  const struct contraction *contraction = round->contraction;
  const struct tiling *tiling = &contraction->tiling;
  int64_t partial = index < tiling->tiles ? 0 : index / tiling->tiles;
  int64_t slab = round->first_slab + partial, term = slab * tiling->depth;
  struct tile tile = tile_at (contraction, index - partial * tiling->tiles);
  struct gemm whole = contraction->product;

  whole.a.data = round->data->a;
  whole.b.data = round->data->b;
  whole.c = round->partials
                ? round->partials
                      + partial * round->results * contraction->method.size
                : round->data->c;
  struct gemm part = method_part (&contraction->method, &whole, tile.row,
                                  tile.rows, tile.column, tile.columns, term,
                                  min64 (tiling->depth, whole.k - term));
  part.c = (char *)part.c
           + tile.matrix * whole.m * whole.c_row * contraction->method.size;
  part.accumulate = slab > 0 && !round->partials;
  char *workspace = round->workspace + worker * tiling->workspace;
  if (contraction->method.decodes && part.k > 0)
    decode_matrices (round, &part, &tile, term, workspace);
  else if (round->data->is_cold && !round->data->epilogue
           && tiling->stage_rows > 0)
    multiply_staging (contraction, &part, &tile, workspace);
  else if (round->memos)
    gemm_run_next (contraction->method.kernels, &part, workspace,
                   &round->memos[worker].packed);
  else
    multiply_matrices (contraction, &part, &tile, workspace);
  if (round->data->epilogue && !round->partials && slab == tiling->slabs - 1)
    visit_tile (round, &tile, worker, finish_positions);
}

/* Add ROUND's partial sums to its totals, and round those into the result, for
   the numbers from FIRST below END.  A complex element is two numbers.  */
#define DEFINE_CARRY(name, number, wide)                                       \
  static void name (const struct round *round, int64_t first, int64_t end,     \
                    int64_t numbers)                                           \
  {                                                                            \
    const number *partials = (const number *)round->partials;                  \
    wide *totals = round->totals;                                              \
    for (int64_t i = first; i < end; i++)                                      \
      {                                                                        \
        wide total = round->first_slab == 0 ? 0 : totals[i];                   \
        for (int64_t slab = 0; slab < round->slabs; slab++)                    \
          total += partials[slab * numbers + i];                               \
        totals[i] = total;                                                     \
        ((number *)round->data->c)[i] = (number)total;                         \
      }                                                                        \
  }

DEFINE_CARRY (carry_f32, float, double)
DEFINE_CARRY (carry_f64, double, double)
DEFINE_CARRY (carry_u32, uint32_t, uint64_t)
DEFINE_CARRY (carry_u64, uint64_t, uint64_t)

static void
carry_positions (const struct round *round, int worker, int64_t first,
                 int64_t count)
{
  const struct method *method = &round->contraction->method;
  enum morph_dtype dtype = method->kernels->dtype;
  int64_t parts = method->is_complex ? 2 : 1;

  (dtype == MORPH_f32   ? carry_f32
   : dtype == MORPH_f64 ? carry_f64
   : dtype == MORPH_u32 ? carry_u32
                        : carry_u64) (
      round, first * parts, (first + count) * parts, round->results * parts);
  if (round->first_slab + round->slabs == round->contraction->tiling.slabs)
    finish_positions (round, worker, first, count);
}

static void
carry_task (void *argument, int64_t index, int worker)
{
  const struct round *round = argument;
  struct tile tile = tile_at (round->contraction, index);

  visit_tile (round, &tile, worker, carry_positions);
}

static void
touch_task (void *result, int64_t index, int worker)
{
  (void)worker;
  ((char *)result)[index * HUGE_PAGE] = 0;
}

/* A tall tile of a wide result lies in many huge pages, which the system clears
   when they are first written.  That would keep one task from its end for too
   long, so bring them in beforehand, a task for each.  */
static enum morph_answer
touch_result (const struct round *round, struct morph_run *run)
{
  const struct contraction *contraction = round->contraction;
  int64_t size = contraction->method.size;

  if (contraction->tiling.rows * contraction->product.n * size <= MOST_SPAN)
    return MORPH_DONE;
  return parallel_for (run, round->results * size / HUGE_PAGE, touch_task,
                       round->data->c);
}

static enum morph_answer
run_rounds (struct round *round, struct morph_run *run)
{
  const struct tiling *tiling = &round->contraction->tiling;

  if (touch_result (round, run) != MORPH_DONE)
    return MORPH_REFUSED;
  for (; round->first_slab < tiling->slabs; round->first_slab += round->slabs)
    {
      if (round->first_slab > 0)
        morph_run_poll (run);
      round->slabs = min64 (max64 (tiling->partials, 1),
                            tiling->slabs - round->first_slab);
      if (parallel_for_any_order (run, tiling->tiles * round->slabs,
                                  multiply_task, round)
              != MORPH_DONE
          || (round->partials
              && parallel_for (run, tiling->tiles, carry_task, round)
                     != MORPH_DONE))
        return MORPH_REFUSED;
    }
  return MORPH_DONE;
}

enum morph_answer
contraction_run (const struct contraction *contraction,
                 const struct contraction_data *data, struct morph_run *run)
{
  const struct tiling *tiling = &contraction->tiling;
  struct run_mark mark = run_mark (run);
  struct round round
      = { .contraction = contraction,
          .data = data,
          .workspace = morph_run_allocate (
              run, contraction_workers (contraction, run) * tiling->workspace),
          .results = contraction->matrices * contraction->product.m
                     * contraction->product.n };

  if (tiling->row_tiles > 1 && contraction->rank == 0
      && method_is_plain (&contraction->method))
    {
      size_t bytes
          = contraction_workers (contraction, run) * sizeof *round.memos;
      if ((round.memos = morph_run_allocate (run, bytes)))
        memset (round.memos, 0, bytes);
    }
  if (tiling->partials > 0)
    {
      round.partials = morph_run_allocate (run, tiling->partials * round.results
                                                    * contraction->method.size);
      round.totals = morph_run_allocate (
          run, round.results * (contraction->method.is_complex ? 16 : 8));
    }
  enum morph_answer answer
      = run_failed (run) ? MORPH_REFUSED : run_rounds (&round, run);
  run_release_to (run, mark);
  return answer;
}
