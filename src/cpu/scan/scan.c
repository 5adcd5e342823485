/* The kernel "scan": running totals along an axis.

   Inputs    the contiguous array, which a prologue may compute; and perhaps the
             contiguous carry, which lacks the axis.
   Integers  the scan_op, the axis, reverse?, exclusive?.

   The array is cut into tiles by its shape alone.  A task scans a tile by
   itself, takes the total of all earlier ones from the task before it, passes
   the new total on, and only then finishes its own results.  So threads share
   even one row, memory is read once, and no bit depends on their number.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/kernel.h"
#include "cpu/scan/scanners.h"
#include "cpu/tiles/tiles.h"

#include <sched.h>
#include <string.h>

enum
{
  TILE_SIZE = 1 << 14,
  /* The most columns of a tile.  */
  STRIP_WIDTH = 1024,
  /* Short planes are scanned about this many wide bytes at a time.  */
  BATCH_BYTES = 8192,
  /* Results are finished this many at a time.  */
  PIECE_SIZE = 512
};

/* The array is OUTER planes of LENGTH rows by INNER columns.  A tile is BATCH
   whole planes, or one segment of the rows of one strip of the columns.  */
struct scan
{
  const struct scanner *scanner;
  int64_t size, wide_size;
  bool reverse, exclusive, stream;
  int64_t outer, length, inner;
  int64_t batch, segments, height, strips, width;

  const char *in, *carry;
  char *out;
  struct attached *prologue;
  char *scratch;
  int64_t scratch_size; /* For each worker.  */

  /* With several segments: each column's wide total so far, and how many
     segments of each strip are in it.  */
  char *totals;
  _Atomic int64_t *progress;
};

struct tile
{
  struct scan_tile shape;
  int64_t planes;
  int64_t first;  /* Its first element in memory.  */
  int64_t column; /* Its first column, among those of all planes.  */
  int64_t segment;
  _Atomic int64_t *progress;

  char *wide;  /* With a spare row on each side.  */
  char *start; /* Wide: room for a row, repeated for a piece more.  */
};

static struct tile
tile_at (const struct scan *s, int64_t index, int worker)
{
  int64_t strip = index % s->strips, segment = index / s->strips % s->segments;
  int64_t plane = index / s->strips / s->segments * s->batch;
  int64_t rows = min64 (s->height, s->length - segment * s->height);
  int64_t width = min64 (s->width, s->inner - strip * s->width);
  int64_t row = s->reverse ? s->length - segment * s->height - rows
                           : segment * s->height;
  int64_t step = s->reverse ? -1 : 1;
  char *scratch = s->scratch + worker * s->scratch_size;

  return (struct tile){
    .shape = { 1, rows, width, step * s->inner, step * width },
    .planes = min64 (s->batch, s->outer - plane),
    .first = (plane * s->length + row) * s->inner + strip * s->width,
    .column = plane * s->inner + strip * s->width,
    .segment = segment,
    .progress = s->progress ? &s->progress[plane * s->strips + strip] : NULL,
    .wide = scratch + s->width * s->wide_size,
    .start = scratch + (s->batch * s->height + 2) * s->width * s->wide_size,
  };
}

/* Fill PATTERN, of which FILLED bytes are set, with copies up to SIZE bytes. */
static void
repeat (char *pattern, int64_t filled, int64_t size)
{
  for (; filled < size; filled *= 2)
    memcpy (pattern + filled, pattern, (size_t)min64 (filled, size - filled));
}

static void
run_prologue (const struct scan *s, const struct tile *tile, int worker)
{
  if (s->strips == 1)
    attached_run (s->prologue, worker, tile->first,
                  tile->planes * tile->shape.rows * s->inner);
  else
    for (int64_t row = 0; row < tile->shape.rows; row++)
      attached_run (s->prologue, worker, tile->first + row * s->inner,
                    tile->shape.width);
}

/* Scan one PLANE of TILE into its wide rows, going on from START unless that is
   null, and return the row of totals.  An exclusive scan is written one row
   later, so its totals land where the next plane begins.  */
static const char *
scan_plane (const struct scan *s, const struct tile *tile, int64_t plane,
            const char *start)
{
  const struct scan_tile *shape = &tile->shape;
  int64_t row = plane * shape->rows + (s->reverse ? shape->rows - 1 : 0);
  int64_t row_size = shape->width * s->wide_size;
  int64_t step = shape->wide_stride * s->wide_size;
  char *wide = tile->wide + row * row_size;

  if (s->exclusive)
    {
      /* NOLINTNEXTLINE(*NonNullParamChecker): only START may be null.  */
      memcpy (wide, start ? start : s->scanner->identity,
              (size_t)(start ? row_size : s->wide_size));
      if (!start)
        repeat (wide, s->wide_size, row_size);
      wide += step;
    }
  s->scanner->prefix (wide, s->in + (tile->first + row * s->inner) * s->size,
                      start, shape);
  return wide + (shape->rows - 1) * step;
}

/* Scan each plane of a tile that begins the axis.  If there is only one, return
   its totals.  */
static const char *
scan_planes (const struct scan *s, const struct tile *tile)
{
  const char *totals = NULL;

  if (tile->planes > 1 && !s->carry && !s->exclusive)
    {
      struct tile whole = *tile;
      whole.shape.planes = tile->planes;
      return scan_plane (s, &whole, 0, NULL);
    }
  for (int64_t i = 0; i < tile->planes; i++)
    {
      int64_t plane = s->reverse ? tile->planes - 1 - i : i;
      if (s->carry)
        s->scanner->widen (
            tile->start, s->carry + (tile->column + plane * s->inner) * s->size,
            tile->shape.width);
      totals = scan_plane (s, tile, plane, s->carry ? tile->start : NULL);
    }
  return totals;
}

/* Write the COUNT results at OUT from WIDE, which begins a row of WIDTH.  They
   go on from the repeated row START unless that is null.  */
static void
finish_run (const struct scan *s, char *out, const char *wide,
            const char *start, int64_t width, int64_t count)
{
  _Alignas(64) char piece[PIECE_SIZE * sizeof (double _Complex)];

  if (s->stream && !start && s->size == s->wide_size)
    {
      tile_stream (out, wide, (size_t)(count * s->size));
      return;
    }
  for (int64_t i = 0, length; i < count; i += length)
    {
      char *to = out + i * s->size;

      /* Pieces end where cache lines do.  */
      length = min64 (count - i,
                      PIECE_SIZE - (int64_t)((uintptr_t)to % 64) / s->size);
      s->scanner->finish (s->stream ? piece : to, wide + i * s->wide_size,
                          start ? start + i % width * s->wide_size : NULL,
                          length);
      if (s->stream)
        tile_stream (to, piece, (size_t)(length * s->size));
    }
}

/* Write TILE's results, going on from its start row if CONTINUING.  */
static void
finish_tile (const struct scan *s, const struct tile *tile, bool continuing)
{
  int64_t width = tile->shape.width, rows = tile->planes * tile->shape.rows;
  const char *start = continuing ? tile->start : NULL;
  char *out = s->out + tile->first * s->size;

  if (s->strips > 1)
    for (int64_t r = 0; r < rows; r++)
      finish_run (s, out + r * s->inner * s->size,
                  tile->wide + r * width * s->wide_size, start, width, width);
  else
    {
      if (continuing)
        repeat (tile->start, width * s->wide_size,
                (width + PIECE_SIZE) * s->wide_size);
      finish_run (s, out, tile->wide, start, width, rows * width);
    }
}

/* Scan and finish a tile of whole planes, a few at a time, so that they stay in
   the first-level cache and memory is busy while the next are scanned.  */
static void
scan_whole_planes (const struct scan *s, const struct tile *tile)
{
  int64_t size = tile->shape.rows * tile->shape.width;
  int64_t most = max64 (BATCH_BYTES / (size * s->wide_size), 1);
  struct tile part = *tile;

  for (int64_t done = 0; done < tile->planes; done += most)
    {
      part.planes = min64 (most, tile->planes - done);
      part.first = tile->first + done * size;
      part.column = tile->column + done * s->inner;
      scan_planes (s, &part);
      finish_tile (s, &part, false);
    }
}

/* Tasks start in order and each passes its totals on, so this wait ends.  */
static void
await_earlier_segments (const struct tile *tile)
{
  while (atomic_load_explicit (tile->progress, memory_order_acquire)
         < tile->segment)
    sched_yield ();
}

static void
scan_segment (const struct scan *s, const struct tile *tile)
{
  size_t row_size = (size_t)(tile->shape.width * s->wide_size);
  bool continuing = tile->segment > 0 && !s->scanner->in_order;
  char *totals = s->totals + tile->column * s->wide_size;

  if (tile->segment == 0)
    memcpy (totals, scan_planes (s, tile), row_size);
  else if (continuing)
    {
      const char *own = scan_plane (s, tile, 0, NULL);
      await_earlier_segments (tile);
      memcpy (tile->start, totals, row_size);
      s->scanner->combine (totals, own, tile->shape.width);
    }
  else
    {
      await_earlier_segments (tile);
      memcpy (totals, scan_plane (s, tile, 0, totals), row_size);
    }
  atomic_store_explicit (tile->progress, tile->segment + 1,
                         memory_order_release);
  finish_tile (s, tile, continuing);
}

static void
scan_tile (void *data, int64_t index, int worker)
{
  const struct scan *s = data;
  struct tile tile = tile_at (s, index, worker);

  if (s->prologue)
    run_prologue (s, &tile, worker);
  if (tile.progress)
    scan_segment (s, &tile);
  else
    scan_whole_planes (s, &tile);
  if (s->stream)
    tile_stream_fence ();
}

static void
cut_tiles (struct scan *s)
{
  s->strips = ceiling_quotient (s->inner, STRIP_WIDTH);
  s->width = s->strips == 1
                 ? s->inner
                 : round_up (ceiling_quotient (s->inner, s->strips), 16);
  s->strips = ceiling_quotient (s->inner, s->width);
  s->height = min64 (TILE_SIZE / s->width, s->length);
  s->segments = ceiling_quotient (s->length, s->height);
  s->batch = s->strips * s->segments > 1
                 ? 1
                 : min64 (TILE_SIZE / (s->length * s->inner), s->outer);
}

static bool
allocate_work (struct scan *s, struct morph_run *run, int workers)
{
  int64_t rows = s->batch * s->height + 2;

  s->scratch_size
      = round_up ((s->width + PIECE_SIZE + rows * s->width) * s->wide_size, 64);
  s->scratch = morph_run_allocate (run, (size_t)(workers * s->scratch_size));
  if (s->segments > 1)
    {
      size_t size = (size_t)(s->outer * s->strips) * sizeof *s->progress;
      s->totals = morph_run_allocate (
          run, (size_t)(s->outer * s->inner * s->wide_size));
      s->progress = morph_run_allocate (run, size);
      if (s->progress)
        memset (s->progress, 0, size);
    }
  return !run_failed (run);
}

static const struct scanner *
scanner_of (const struct morph_kernel *kernel)
{
  return (*SELECT_VARIANT (
      scanners))[kernel->integers[0]][kernel->layouts[0].dtype];
}

static enum morph_answer
prepare_scan (const struct morph_kernel *kernel, void **state,
              struct morph_run *run)
{
  (void)state;
  (void)run;
  return scanner_of (kernel) ? MORPH_DONE : MORPH_DECLINED;
}

static enum morph_answer
run_scan (const struct cpu_call *call)
{
  const struct morph_kernel *kernel = call->kernel;
  const struct morph_layout *out = &kernel->layouts[kernel->input_count];
  int axis = (int)kernel->integers[1];
  struct scan s = {
    .scanner = scanner_of (kernel),
    .size = (int64_t)dtype_size (out->dtype),
    .wide_size = (int64_t)scanner_of (kernel)->wide_size,
    .reverse = kernel->integers[2],
    .exclusive = kernel->integers[3],
    .outer = extents_product (out->shape, axis),
    .length = out->shape[axis],
    .inner = extents_product (out->shape + axis + 1, out->rank - axis - 1),
    .in = cpu_operand (call, 0),
    .carry = kernel->input_count > 1 ? cpu_operand (call, 1) : NULL,
    .out = cpu_operand (call, kernel->input_count),
  };

  s.stream = is_worth_streaming (out, s.outer * s.length * s.inner * s.size);
  cut_tiles (&s);
  int64_t tasks = ceiling_quotient (s.outer, s.batch) * s.segments * s.strips;
  int workers = parallel_workers (call->run, tasks);
  if (!allocate_work (&s, call->run, workers)
      || (call->program && !(s.prologue = attached_begin (call, workers))))
    return MORPH_REFUSED;
  return parallel_for (call->run, tasks, scan_tile, &s);
}

CPU_KERNEL (scan, .name = "scan", .run = run_scan, .prepare = prepare_scan)
