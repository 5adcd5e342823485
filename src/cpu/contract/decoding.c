/* Products whose factors are narrow, or have a scale for each block.  They are
   decoded a block at a time, and multiplied while that is in the cache.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/contract/decoding.h"

#include "core/dtype.h"
#include "core/layout.h"
#include "cpu/contract/scaling.h"
#include "cpu/elementwise/loops.h"
#include "cpu/packed/packed.h"
#include "cpu/tiles/tiles.h"

#include <stdlib.h>

enum
{
  /* Beside a factor this thin, the other's elements are hardly reused, so its
     blocks are small enough for the first-level cache.  */
  THIN = 8,
  THIN_BLOCK_BYTES = 32 * 1024,
  /* The fewest lines of such a block, along the terms and across them.  */
  LINES_ALONG = 4,
  LINES_ACROSS = 16
};

const struct ruler ruler_at_rest = { 1, { { 1, 1, 0 } } };

void
ruler_add_axis (struct ruler *ruler, int64_t extent, int64_t blocks,
                int64_t stride)
{
  if (extent <= 1)
    return;
  if (ruler->axes[0].extent > 1)
    ruler->rank++;
  ruler->axes[ruler->rank - 1].extent = extent;
  ruler->axes[ruler->rank - 1].block = stride ? extent / blocks : extent;
  ruler->axes[ruler->rank - 1].stride = stride;
}

static int64_t
ruler_offset (const struct ruler *ruler, int64_t position)
{
  int64_t offset = 0;

  for (int axis = ruler->rank - 1; axis > 0; axis--)
    {
      offset += position % ruler->axes[axis].extent / ruler->axes[axis].block
                * ruler->axes[axis].stride;
      position /= ruler->axes[axis].extent;
    }
  return offset + position / ruler->axes[0].block * ruler->axes[0].stride;
}

/* One axis of a factor: its terms, or else A's rows or B's columns.  */
struct side
{
  int64_t stride;
  const struct ruler *ruler;
  int64_t origin; /* The ruler's position at the part's first element.  */
};

/* A factor of one part of a product.  */
struct source
{
  struct factor factor;
  enum morph_dtype dtype;
  struct side outer, terms;
  int64_t extent; /* Of OUTER.  */
  /* Its blocks have their terms next to each other.  */
  bool by_terms;
  bool in_place;
  char *room;
};

struct decoder
{
  const struct method *method;
  char *temporary, *scales;
};

/* Write FROM's LINES by LENGTH elements, of DTYPE, to TO in the method's.  */
static void
decode_tile (const struct decoder *decoder, char *to, struct packed_tile from,
             enum morph_dtype dtype, int64_t lines, int64_t length)
{
  enum morph_dtype wanted = decoder->method->dtype;
  loop_function cast = dtype == wanted ? NULL : loop_for_cast (wanted, dtype);
  int64_t size = (int64_t)dtype_size (dtype);

  if (dtype_is_packed (dtype))
    SELECT_VARIANT (packers)->unpack ((uint8_t *)decoder->temporary, &from,
                                      lines, length);
  else if (cast && from.column == 1 && length % LOOP_PADDING == 0)
    {
      for (int64_t i = 0; i < lines; i++)
        cast (length, to + i * length * decoder->method->size,
              (char *)from.memory + (from.offset + i * from.row) * size, NULL,
              NULL, 0);
      return;
    }
  else
    tile_copy_for (size) (cast ? decoder->temporary : to, length, 1,
                          (char *)from.memory + from.offset * size, from.row,
                          from.column, lines, length);
  if (cast)
    cast (lines * length, to, decoder->temporary, NULL, NULL, 0);
}

/* A range of positions along a side.  */
struct span
{
  const struct side *side;
  int64_t first, count;
};

/* Scale SOURCE's decoded block of LINES, each of which runs along RUN.  */
static void
scale_block (const struct decoder *decoder, const struct source *source,
             struct span lines, struct span run)
{
  const struct method *method = decoder->method;
  const struct factor *factor = &source->factor;
  scale_function scale = SELECT_VARIANT (scalers)->of[method->kernels->dtype];
  int64_t block = run.side->ruler->axes[0].block;
  int64_t start = run.side->origin + run.first, phase = start % block;
  int64_t count = ceiling_quotient (phase + run.count, block);
  int64_t base = factor->scale.offset + ruler_offset (run.side->ruler, start);
  struct packed_tile scales
      = { factor->scale.memory, dtype_bits (factor->scaling->dtype), -1, 0,
          run.side->ruler->axes[0].stride };

  for (int64_t i = 0; i < lines.count; i++)
    {
      int64_t offset = base
                       + ruler_offset (lines.side->ruler,
                                       lines.side->origin + lines.first + i);
      if (offset != scales.offset)
        {
          scales.offset = offset;
          decode_tile (decoder, decoder->scales, scales, factor->scaling->dtype,
                       1, count);
        }
      scale (source->room + i * run.count * method->size, run.count,
             decoder->scales, phase, block);
    }
}

/* Return WIDTH of SOURCE's rows or columns from FIRST, with DEPTH terms from P,
   as a WIDTH by DEPTH matrix of the method's dtype.  */
static struct gemm_matrix
decode_block (const struct decoder *decoder, const struct source *source,
              int64_t first, int64_t width, int64_t p, int64_t depth)
{
  const struct factor *factor = &source->factor;
  struct span outer = { &source->outer, first, width };
  struct span terms = { &source->terms, p, depth };
  struct span lines = source->by_terms ? outer : terms;
  struct span run = source->by_terms ? terms : outer;
  int64_t offset = factor->offset + first * source->outer.stride
                   + p * source->terms.stride;

  if (source->in_place)
    return (struct gemm_matrix){ (char *)factor->memory
                                     + offset * decoder->method->size,
                                 source->outer.stride, source->terms.stride };

  decode_tile (decoder, source->room,
               (struct packed_tile){ factor->memory, dtype_bits (source->dtype),
                                     offset, lines.side->stride,
                                     run.side->stride },
               source->dtype, lines.count, run.count);
  if (factor->scaling)
    scale_block (decoder, source, lines, run);
  return source->by_terms ? (struct gemm_matrix){ source->room, depth, 1 }
                          : (struct gemm_matrix){ source->room, 1, width };
}

/* The first factor of PART, or the second, whose blocks will be at ROOM.  */
static struct source
make_source (const struct method *method, const struct gemm *part,
             const struct factor *factor, bool is_first, struct corner corner,
             char *room)
{
  const struct scaling *scaling = factor->scaling;
  struct source source
      = { .factor = *factor,
          .dtype = is_first ? method->a_dtype : method->b_dtype,
          .outer = { is_first ? part->a.row : part->b.column, &ruler_at_rest,
                     is_first ? corner.first_row + corner.row : corner.column },
          .terms = { is_first ? part->a.column : part->b.row, &ruler_at_rest,
                     corner.term },
          .extent = is_first ? part->m : part->n,
          .room = room };
  bool needs_terms = is_first && method->is_complex;

  source.factor.offset
      += (is_first ? corner.row : corner.column) * source.outer.stride
         + corner.term * source.terms.stride;
  if (scaling)
    {
      source.outer.ruler = is_first ? &scaling->rows : &scaling->columns;
      source.terms.ruler = &scaling->terms;
      if (!is_first)
        source.factor.scale.offset
            += ruler_offset (&scaling->rows, corner.first_row);
      /* A line's scales must have one stride.  */
      needs_terms = source.outer.ruler->rank > 1;
    }
  source.by_terms
      = needs_terms || source.extent == 1
        || (part->k > 1
            && llabs (source.terms.stride) <= llabs (source.outer.stride));
  source.in_place = source.dtype == method->dtype && !scaling
                    && (!needs_terms || source.terms.stride == 1);
  return source;
}

/* How many terms a block has, and how many rows or columns: of the KEPT factor,
   whose blocks are decoded once, and of the one that passes by them.  */
struct blocking
{
  int64_t depth, kept, passing;
};

static struct blocking
choose_blocking (const struct method *method, const struct source *kept,
                 const struct source *passing, int64_t k)
{
  int64_t area = THIN_BLOCK_BYTES / method_widest_size (method);

  if (kept->extent > THIN)
    {
      int64_t depth = method_block_depth (method, passing->extent, k);
      int64_t width = METHOD_BLOCK_BYTES / method_widest_size (method) / depth;
      return (struct blocking){ depth, width, width };
    }

  int64_t width = passing->by_terms ? LINES_ALONG : area / LINES_ACROSS;
  int64_t depth = min64 (k, area / min64 (width, passing->extent));
  return (struct blocking){ depth, THIN, area / depth };
}

static struct gemm_matrix
flipped (struct gemm_matrix matrix)
{
  return (struct gemm_matrix){ matrix.data, matrix.column, matrix.row };
}

void
multiply_decoding (const struct method *method, const struct gemm *part,
                   const struct factor *a, const struct factor *b,
                   struct corner corner, void *workspace)
{
  int64_t room = method_block_room (method, part->m, part->n, part->k);
  char *rooms = workspace;
  struct decoder decoder = { method, rooms + 2 * room, rooms + 3 * room };
  struct source first = make_source (method, part, a, true, corner, rooms);
  struct source second
      = make_source (method, part, b, false, corner, rooms + room);
  bool keeps_a = part->m < part->n;
  const struct source *kept = keeps_a ? &first : &second;
  const struct source *passing = keeps_a ? &second : &first;
  struct blocking blocking = choose_blocking (method, kept, passing, part->k);

  for (int64_t u = 0; u < kept->extent; u += blocking.kept)
    for (int64_t p = 0; p < part->k; p += blocking.depth)
      {
        int64_t depth = min64 (blocking.depth, part->k - p);
        int64_t us = min64 (blocking.kept, kept->extent - u);
        struct gemm_matrix x = decode_block (&decoder, kept, u, us, p, depth);

        for (int64_t v = 0; v < passing->extent; v += blocking.passing)
          {
            int64_t vs = min64 (blocking.passing, passing->extent - v);
            struct gemm_matrix y
                = decode_block (&decoder, passing, v, vs, p, depth);
            int64_t place = keeps_a ? u * part->c_row + v : v * part->c_row + u;
            struct gemm block = { .m = keeps_a ? us : vs,
                                  .n = keeps_a ? vs : us,
                                  .k = depth,
                                  .a = keeps_a ? x : y,
                                  .b = flipped (keeps_a ? y : x),
                                  .c = (char *)part->c + place * method->size,
                                  .c_row = part->c_row,
                                  .accumulate = part->accumulate || p > 0 };
            method_multiply_block (method, &block, decoder.temporary,
                                   rooms + 4 * room);
          }
      }
}
