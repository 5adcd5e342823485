/* The kernels "scan" and "nonzero".
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "core/kernels.h"
#include "gpu/kernel.h"

enum
{
  /* A segment's lanes add up the totals of all those before it.  */
  MOST_SEGMENTS_A_LANE = 16,
  /* This many lines side by side fill a transaction with memory.  */
  COALESCED = 16,
  TOTAL_SIZE = 32
};

struct scan
{
  struct morph_binding in, carry, out; /* The carry's memory may be null.  */
  enum morph_dtype dtype;
  int64_t lines, length, inner;
  bool reverse, exclusive;
  /* A product of floats can overflow in a part though the whole does not.  */
  bool in_order;
};

/* The neighbours that a work-item scans by itself.  Local memory holds them. */
static int
stride_for (enum morph_dtype dtype)
{
  return dtype == MORPH_c64 ? 2 : 8;
}

static bool
is_inexact (enum morph_dtype dtype)
{
  return dtype_table[dtype].kind == KIND_FLOAT
         || dtype_table[dtype].kind == KIND_COMPLEX;
}

static const char *
total_of_nothing (enum scan_op op, enum morph_dtype dtype)
{
  if (op == SCAN_SUM)
    return "0";
  if (op == SCAN_PROD)
    return dtype_table[dtype].kind == KIND_COMPLEX ? "PAIR (T, 1, 0)" : "1";
  if (is_inexact (dtype))
    return op == SCAN_MIN ? "INFINITY" : "-INFINITY";
  if (dtype == MORPH_bool)
    return op == SCAN_MIN ? "1" : "0";
  return op == SCAN_MIN ? "GREATEST (T)" : "LEAST (T)";
}

static void
write_source (struct text *source, enum scan_op op, enum morph_dtype dtype,
              enum morph_dtype in)
{
  static const char *const names[]
      = { "SUM", "PROD", "MAX", "MIN", "LOGSUMEXP" };

  define_type (source, "T", dtype);
  define_type (source, "IN", in);
  text_add (
      source,
      "#define READ(x) (x%s)\n#define SCAN_%s\n#define NOTHING ((T)(%s))\n"
      "#define IS_INEXACT %d\n#define IS_COMPLEX %d\n#define STRIDE %d\n"
      "#include \"gpu/kernels/scan.cl\"\n",
      in == MORPH_bool ? " != 0" : "", names[op], total_of_nothing (op, dtype),
      is_inexact (dtype), dtype_table[dtype].kind == KIND_COMPLEX,
      stride_for (dtype));
}

/* The work-items that share a line.  */
static int64_t
lanes_for (const struct gpu_device *device, const struct scan *s)
{
  int64_t lanes = 1, columns = min64 (s->inner, COALESCED);

  if (s->in_order
      || (s->inner >= COALESCED
          && s->lines >= device->target.busy_groups * device->target.group))
    return 1;
  while (2 * lanes * columns <= device->target.group
         && lanes * stride_for (s->dtype) < s->length)
    lanes *= 2;
  return lanes;
}

static enum morph_answer
enqueue_scan (const struct gpu_call *call, const struct scan *s)
{
  const struct gpu_device *device = call->device;
  int64_t lanes = lanes_for (device, s);
  int64_t groups = ceiling_quotient (s->lines, device->target.group / lanes);
  int64_t wanted
      = s->in_order
            ? 1
            : min64 (ceiling_quotient (device->target.busy_groups, groups),
                     MOST_SEGMENTS_A_LANE * max64 (lanes, COALESCED));
  int64_t segment_length = round_up (ceiling_quotient (s->length, wanted),
                                     lanes * stride_for (s->dtype));
  int64_t segments = ceiling_quotient (s->length, segment_length);
  void *totals = NULL;

  if (segments > 1
      && !(totals = morph_run_allocate_device (
               call->run, (size_t)(segments * s->lines * TOTAL_SIZE))))
    return MORPH_REFUSED;
  for (int is_last = segments == 1; is_last < 2; is_last++)
    {
      struct gpu_launch launch = { .call = call };
      const int64_t integers[]
          = { s->lines, s->length,      s->inner,   lanes,
              segments, segment_length, s->reverse, s->exclusive };

      gpu_pass_binding (&launch, s->in);
      gpu_pass_binding (&launch, s->carry);
      gpu_pass_binding (&launch,
                        is_last ? s->out : (struct morph_binding){ 0 });
      gpu_pass_memory (&launch, totals);
      gpu_pass_integers (&launch, integers, sizeof integers / sizeof *integers);
      if (gpu_enqueue (&launch, "scan", groups * segments) != MORPH_DONE)
        return MORPH_REFUSED;
    }
  return MORPH_DONE;
}

static enum morph_answer
prepare_scan (const struct gpu_device *device,
              const struct morph_kernel *kernel, struct text *source,
              void **state)
{
  enum morph_dtype dtype = kernel->layouts[0].dtype;

  (void)device, (void)state;
  write_source (source, (enum scan_op)kernel->integers[0], dtype, dtype);
  return MORPH_DONE;
}

static enum morph_answer
run_scan (const struct gpu_call *call)
{
  const struct morph_kernel *kernel = call->kernel;
  const struct morph_layout *x = &kernel->layouts[0];
  int axis = (int)kernel->integers[1];
  struct scan s
      = { .in = call->bindings[0],
          .out = call->bindings[kernel->input_count],
          .dtype = x->dtype,
          .length = x->shape[axis],
          .inner = extents_product (x->shape + axis + 1, x->rank - axis - 1),
          .reverse = kernel->integers[2],
          .exclusive = kernel->integers[3],
          .in_order
          = kernel->integers[0] == SCAN_PROD && is_inexact (x->dtype) };

  s.lines = extents_product (x->shape, axis) * s.inner;
  if (kernel->input_count > 1)
    s.carry = call->bindings[1];
  return enqueue_scan (call, &s);
}

GPU_KERNEL (scan, .name = "scan", .prepare = prepare_scan, .run = run_scan)

static enum morph_answer
prepare_nonzero (const struct gpu_device *device,
                 const struct morph_kernel *kernel, struct text *source,
                 void **state)
{
  (void)device, (void)kernel, (void)state;
  text_add (source, "#define LISTS_TRUE\n");
  write_source (source, SCAN_SUM, MORPH_s64, MORPH_bool);
  return MORPH_DONE;
}

static void
report_count (struct morph_run *run, int position,
              const struct morph_kernel *kernel, const int64_t *values)
{
  (void)kernel, (void)values;
  morph_refuse_at (run, position, -1, MORPH_ERROR_VALUE,
                   "a mask has changed since it was counted");
}

static enum morph_answer
run_nonzero (const struct gpu_call *call)
{
  struct gpu_launch launch = { .call = call };
  struct scan s = { .in = call->bindings[0],
                    .dtype = MORPH_s64,
                    .lines = 1,
                    .length = call->kernel->layouts[0].shape[0],
                    .inner = 1 };

  s.out.memory = morph_run_allocate_device (call->run, (size_t)s.length
                                                           * sizeof (int64_t));
  if (!s.out.memory || enqueue_scan (call, &s) != MORPH_DONE)
    return MORPH_REFUSED;
  gpu_pass_operand (&launch, 0);
  gpu_pass_memory (&launch, s.out.memory);
  gpu_pass_operand (&launch, 1);
  gpu_pass_integer (&launch, s.length);
  gpu_pass_integer (&launch, call->kernel->layouts[1].shape[0]);
  gpu_pass_faults (&launch, report_count);
  return gpu_enqueue_items (&launch, "list_true", s.length);
}

GPU_KERNEL (nonzero, .name = "nonzero", .prepare = prepare_nonzero,
            .run = run_nonzero)
