/* The kernel "quantized-product": a batch of products with quantized weights.

   Its inputs are a contiguous X of shape (B M K), in f32 or f64; the bytes of
   the weights; and for NF4 their scales.  Its integers are the quant_scheme,
   the elements of a block, and 1 if the terms run along the blocks.  The
   weights are then (B N K), and otherwise (B K N).  The output is (B M N).

   Along the blocks, X may also be the bytes of Q8_0, for an output in f32.

   A few f32 vectors multiply blocks as they are decoded, in registers.  For
   more, each task decodes one panel at a time, which stays in its cache; or
   if they are in Q8_0, multiplies the levels as integers.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/gemm/gemm.h"
#include "cpu/kernel.h"
#include "cpu/quantized/bytes.h"
#include "cpu/simd/vnni.h"
#include "cpu/tiles/tiles.h"

#include <stdlib.h>
#include <string.h>

enum
{
  /* The most vectors for which no panel is decoded.  */
  FEW_ALONG_BLOCKS = 24,
  FEW_ACROSS_BLOCKS = 4,
  /* The most vectors in Q8_0 that are decoded.  */
  FEW_BYTES = 8,
  /* Sums in f32 are carried into f64 after so many terms.  */
  DOT_TERMS = 32 * QUANT_SPAN,
  COMBINE_TERMS = 256,
  /* Of the output: for one pass, and then for one task.  */
  DOT_COLUMNS = 64,
  COMBINE_COLUMNS = 4 * QUANT_SPAN,
  PANEL_COLUMNS = QUANT_SPAN,
  PANEL_ROWS = 1020,
  PANEL_TERMS = QUANT_SPAN,
  PANEL_SIZE = PANEL_COLUMNS * PANEL_TERMS,
  BAND_COLUMNS = 8 * BYTE_ROWS,
  BAND_ROWS = 256,
  /* Less work than this, in products, is not worth a second thread.  */
  SMALL_PRODUCT = 48 * 1024,
  /* The most products in a task of inner products.  */
  DOT_WORK = 2 * 1024 * 1024
};

struct product;

/* The M by N elements of one matrix of the output from (I, J).  */
struct tile
{
  int64_t i, m, j, n;
  struct quant_matrix weights;
  int64_t batch;
  const char *x; /* Row I.  */
  char *out;     /* Element (I, J).  */
  void *workspace;
};

struct product
{
  const struct cpu_call *call;
  const struct quant_kernels *kernels;
  const struct gemm_kernels *gemm;
  enum quant_scheme scheme;
  bool along_blocks;
  /* X, in the output's dtype; or else BYTES is not null, and X is in BANDS.  */
  const char *x;
  const struct byte_kernels *bytes;
  struct byte_bands bands; /* Their count is for one matrix.  */
  int64_t m, n, k;
  void (*method) (const struct product *job, const struct tile *tile);
  int64_t tile_m, tile_n, tiles, tiles_per_task;
  char *workspaces;
  size_t workspace_size;
};

static struct quant_vectors
vectors_from (const struct product *job, const struct tile *tile, int64_t i,
              int64_t term)
{
  return (struct quant_vectors){ (const float *)tile->x + i * job->k + term,
                                 job->k,
                                 (int)min64 (QUANT_VECTORS, tile->m - i) };
}

static void
store_sums (const struct product *job, const struct tile *tile,
            const double *sums)
{
  float *out = (float *)tile->out;

  for (int64_t i = 0; i < tile->m; i++)
    for (int64_t j = 0; j < tile->n; j++)
      out[i * job->n + j] = (float)sums[i * tile->n + j];
}

/* Do TILE, which is at most DOT_COLUMNS wide.  */
static void
dot_columns (const struct product *job, const struct tile *tile)
{
  double sums[FEW_ALONG_BLOCKS * DOT_COLUMNS];

  memset (sums, 0, (size_t)(tile->m * tile->n) * sizeof *sums);
  for (int64_t p = 0; p < job->k; p += DOT_TERMS)
    {
      struct quant_window window
          = { tile->j, tile->n, p, min64 (DOT_TERMS, job->k - p) };
      for (int64_t i = 0; i < tile->m; i += QUANT_VECTORS)
        job->kernels->dots (&tile->weights, window,
                            vectors_from (job, tile, i, p), sums + i * tile->n);
    }
  store_sums (job, tile, sums);
}

static void
by_dots (const struct product *job, const struct tile *tile)
{
  struct tile part = *tile;

  for (int64_t j = 0; j < tile->n; j += DOT_COLUMNS)
    {
      part.j = tile->j + j;
      part.n = min64 (DOT_COLUMNS, tile->n - j);
      part.out = tile->out + j * sizeof (float);
      dot_columns (job, &part);
    }
}

static void
by_combining (const struct product *job, const struct tile *tile)
{
  size_t size = (size_t)(tile->m * tile->n);
  double *sums = tile->workspace;
  float *part = (float *)(sums + size);

  memset (sums, 0, size * sizeof *sums);
  for (int64_t p = 0; p < job->k; p += COMBINE_TERMS)
    {
      struct quant_window window
          = { p, min64 (COMBINE_TERMS, job->k - p), tile->j, tile->n };
      memset (part, 0, size * sizeof *part);
      job->kernels->combine (&tile->weights, window,
                             vectors_from (job, tile, 0, p), part);
      for (size_t at = 0; at < size; at++)
        sums[at] += (double)part[at];
    }
  store_sums (job, tile, sums);
}

static void
by_panels (const struct product *job, const struct tile *tile)
{
  float *panel = tile->workspace;
  double *wide = (double *)(panel + PANEL_SIZE);
  bool widen = job->gemm->dtype == MORPH_f64;

  for (int64_t p = 0; p < job->k; p += PANEL_TERMS)
    {
      int64_t k = min64 (PANEL_TERMS, job->k - p);
      struct gemm part = { .m = tile->m,
                           .n = tile->n,
                           .k = k,
                           .a = { tile->x + p * job->gemm->size, job->k, 1 },
                           .b = { widen ? (void *)wide : (void *)panel,
                                  job->along_blocks ? 1 : tile->n,
                                  job->along_blocks ? k : 1 },
                           .c = tile->out,
                           .c_row = job->n,
                           .accumulate = p > 0 };

      job->kernels->decode (
          &tile->weights,
          job->along_blocks ? (struct quant_window){ tile->j, tile->n, p, k }
                            : (struct quant_window){ p, k, tile->j, tile->n },
          panel);
      for (int64_t at = 0; widen && at < k * tile->n; at++)
        wide[at] = (double)panel[at];
      gemm_run (job->gemm, &part, wide + PANEL_SIZE);
    }
}

static void
by_bands (const struct product *job, const struct tile *tile)
{
  const struct byte_kernels *bytes = job->bytes;
  struct byte_bands x = job->bands;
  struct quant_run runs[BYTE_ROWS];
  float *sums = tile->workspace; /* Transposed.  */
  int64_t pitch = round_up (tile->m, bytes->band);

  x.data += (tile->batch * x.count + tile->i / bytes->band) * x.step;
  x.count = pitch / bytes->band;
  memset (sums, 0, round_up (tile->n, BYTE_ROWS) * pitch * sizeof *sums);
  for (int64_t p = 0; p < job->k; p += QUANT_RUN)
    {
      int64_t k = min64 (QUANT_RUN, job->k - p), groups = k / QUANT_GROUP;
      for (int64_t j = 0; j < tile->n; j += BYTE_ROWS)
        {
          int64_t rows = min64 (BYTE_ROWS, tile->n - j);
          job->kernels->open (&tile->weights,
                              (struct quant_window){ tile->j + j, rows, p, k },
                              runs);
          bytes->multiply (job->scheme, runs, rows, groups, x,
                           sums + j * pitch);
        }
      x.data += groups * bytes->group_bytes;
    }
  tile_copy_for (sizeof *sums) (tile->out, job->n, 1, sums, 1, pitch, tile->m,
                                tile->n);
}

static void
pack_band (void *data, int64_t index, int worker)
{
  const struct product *job = data;
  int64_t band = job->bytes->band, groups = job->k / QUANT_GROUP;
  int64_t i = index % job->bands.count * band;
  int64_t row = index / job->bands.count * job->m + i;

  (void)worker;
  job->bytes->pack (job->scheme, job->bands.data + index * job->bands.step,
                    (const uint8_t *)cpu_operand (job->call, 0)
                        + row * groups * Q8_0_BYTES,
                    min64 (band, job->m - i), groups);
}

/* Pack JOB's X, of MATRICES in Q8_0; or decode it, if it has few rows.  */
static enum morph_answer
read_bytes (struct product *job, int64_t matrices)
{
  struct morph_run *run = job->call->run;
  const struct byte_table *table = SELECT_VARIANT (byte_table);

  job->k = job->k / Q8_0_BYTES * QUANT_GROUP;
  if (job->m <= FEW_BYTES || job->scheme == QUANT_NF4)
    {
      int64_t size = matrices * job->m * job->k;
      struct quant_matrix blocks = { .bytes = cpu_operand (job->call, 0) };
      float *values = morph_run_allocate (run, size * sizeof *values);

      if (!values)
        return MORPH_REFUSED;
      quant_kernels_for (QUANT_Q8_0)
          ->decode (&blocks, (struct quant_window){ 0, 1, 0, size }, values);
      job->x = (const char *)values;
      return MORPH_DONE;
    }
  job->bytes = cpu_has_vnni ? &table->quads : &table->pairs;
  job->bands.count = ceiling_quotient (job->m, job->bytes->band);
  job->bands.step = job->k / QUANT_GROUP * job->bytes->group_bytes;
  job->bands.data
      = morph_run_allocate (run, matrices * job->bands.count * job->bands.step);
  if (!job->bands.data)
    return MORPH_REFUSED;
  return parallel_for (run, matrices * job->bands.count, pack_band, job);
}

static struct quant_matrix
weights_of (const struct cpu_call *call, int64_t batch)
{
  const struct morph_layout *layouts = call->kernel->layouts;
  struct quant_matrix weights
      = { .bytes = (const uint8_t *)cpu_operand (call, 1)
                   + batch * layouts[1].strides[0],
          .row = layouts[1].strides[1],
          .scale_span = call->kernel->integers[1] };
  int64_t step = QUANT_ROWS * weights.row;

  weights.ahead = step * (1 + QUANT_AHEAD / max64 (llabs (step), 1));
  if (call->kernel->input_count > 2)
    {
      weights.scales = (const float *)cpu_operand (call, 2)
                       + batch * layouts[2].strides[0];
      weights.scale_row = layouts[2].strides[1];
    }
  return weights;
}

static void
do_tile (const struct product *job, int64_t index, int worker)
{
  const struct cpu_call *call = job->call;
  int64_t across = ceiling_quotient (job->n, job->tile_n);
  int64_t down = ceiling_quotient (job->m, job->tile_m);
  int64_t batch = index / across / down;
  struct tile tile = { .i = index / across % down * job->tile_m,
                       .j = index % across * job->tile_n,
                       .weights = weights_of (call, batch),
                       .batch = batch };
  int64_t row = batch * job->m + tile.i;

  tile.m = min64 (job->tile_m, job->m - tile.i);
  tile.n = min64 (job->tile_n, job->n - tile.j);
  if (!job->bytes)
    tile.x = job->x + row * job->k * job->gemm->size;
  tile.out = (char *)cpu_operand (call, call->kernel->input_count)
             + (row * job->n + tile.j) * job->gemm->size;
  if (job->workspaces)
    tile.workspace = job->workspaces + (size_t)worker * job->workspace_size;
  job->method (job, &tile);
}

static void
do_task (void *data, int64_t index, int worker)
{
  const struct product *job = data;
  int64_t end = min64 ((index + 1) * job->tiles_per_task, job->tiles);

  for (int64_t tile = index * job->tiles_per_task; tile < end; tile++)
    do_tile (job, tile, worker);
}

/* The columns of a task of inner products.  A token's products take a few
   microseconds each, so the threads get few tasks, and equal ones.  No bit of
   the result depends on them.  */
static int64_t
dot_share (const struct product *job)
{
  int64_t threads = job->call->run->threads, work = job->m * job->k;
  int64_t rounds
      = ceiling_quotient (job->n, threads * ceiling_quotient (DOT_WORK, work));
  int64_t share = max64 (ceiling_quotient (job->n, threads * rounds),
                         ceiling_quotient (SMALL_PRODUCT, work));

  return round_up (share, 4 * (int64_t)QUANT_ROWS);
}

static void
choose_method (struct product *job)
{
  int64_t few = job->along_blocks ? FEW_ALONG_BLOCKS : FEW_ACROSS_BLOCKS;

  job->tile_m = job->m;
  if (job->bytes)
    {
      job->method = by_bands;
      job->tile_m = min64 (job->m, BAND_ROWS);
      job->tile_n = BAND_COLUMNS;
      job->workspace_size = sizeof (float) * BAND_ROWS * BAND_COLUMNS;
    }
  else if (job->m > few || job->gemm->dtype != MORPH_f32)
    {
      job->method = by_panels;
      job->tile_m = min64 (job->m, PANEL_ROWS);
      job->tile_n = PANEL_COLUMNS;
      job->workspace_size = PANEL_SIZE * (sizeof (float) + sizeof (double))
                            + gemm_workspace (job->gemm, job->tile_m,
                                              PANEL_COLUMNS, PANEL_TERMS);
    }
  else if (job->along_blocks)
    {
      job->method = by_dots;
      job->tile_n = dot_share (job);
    }
  else
    {
      job->method = by_combining;
      job->tile_n = COMBINE_COLUMNS;
      job->workspace_size = (size_t)job->m * COMBINE_COLUMNS
                            * (sizeof (float) + sizeof (double));
    }
}

static enum morph_answer
run_product (const struct cpu_call *call)
{
  const struct morph_kernel *kernel = call->kernel;
  const struct morph_layout *x = &kernel->layouts[0];
  const struct morph_layout *out = &kernel->layouts[kernel->input_count];
  struct product job = { .call = call,
                         .kernels = quant_kernels_for (kernel->integers[0]),
                         .gemm = gemm_kernels_for (out->dtype),
                         .scheme = kernel->integers[0],
                         .x = cpu_operand (call, 0),
                         .along_blocks = kernel->integers[2] != 0,
                         .m = x->shape[1],
                         .n = out->shape[2],
                         .k = x->shape[2] };

  if (x->dtype == MORPH_u8 && read_bytes (&job, x->shape[0]) != MORPH_DONE)
    return MORPH_REFUSED;
  choose_method (&job);
  job.tiles = x->shape[0] * ceiling_quotient (job.m, job.tile_m)
              * ceiling_quotient (job.n, job.tile_n);
  job.tiles_per_task
      = ceiling_quotient (SMALL_PRODUCT, job.tile_m * min64 (job.tile_n, job.n)
                                             * min64 (job.k, SMALL_PRODUCT));

  int64_t tasks = ceiling_quotient (job.tiles, job.tiles_per_task);
  if (job.workspace_size > 0)
    {
      job.workspaces = morph_run_allocate (
          call->run,
          (size_t)parallel_workers (call->run, tasks) * job.workspace_size);
      if (!job.workspaces)
        return MORPH_REFUSED;
    }
  return parallel_for_any_order (call->run, tasks, do_task, &job);
}

/* Decline blocks or scales that are not contiguous within a row.  */
static enum morph_answer
prepare_product (const struct morph_kernel *kernel, void **state,
                 struct morph_run *run)
{
  (void)state;
  (void)run;
  for (int i = 1; i < kernel->input_count; i++)
    if (kernel->layouts[i].shape[2] > 1 && kernel->layouts[i].strides[2] != 1)
      return MORPH_DECLINED;
  return MORPH_DONE;
}

CPU_KERNEL (quantized_product, .name = "quantized-product", .run = run_product,
            .prepare = prepare_product)
