/* Writing the small steps of a loop's body as C: fused programs, inner products
   and gathers.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "generate/host/steps.h"

#include "core/kernels.h"
#include "cpu/contract/contraction.h"

#include <stdlib.h>
#include <string.h>

enum
{
  /* A row whose length varies is one tile from 2 elements up to this many, and
     has the same actions as one of the typical length.  */
  LONGEST_ROW = 1024,
  TYPICAL_ROW = 64
};

static struct plan_number
extent_of (const struct morph_layout *layout, int axis)
{
  return number_at (layout->shape, layout->rank, axis);
}

static struct plan_number
stride_of (const struct morph_layout *layout, int axis)
{
  return number_at (layout->strides, layout->rank, axis);
}

static bool
is_fixed (const struct morph_layout *layout)
{
  for (int axis = 0; axis < layout->rank; axis++)
    if (extent_of (layout, axis).slot >= 0
        || stride_of (layout, axis).slot >= 0)
      return false;
  return true;
}

static void
write_operand (struct text *out, const struct plan_step *step, int k)
{
  const struct plan_operand *operand = &step->operands[k];
  const struct morph_layout *layout = &step->kernel.layouts[k];
  bool fixed = is_fixed (layout);

  text_add (out, "int64_t x%d = ", k);
  write_number (out, operand->offset);
  for (int i = 0; i < operand->term_count; i++)
    {
      text_add (out, ";\nx%1$d = plus (x%1$d, times (slot%2$d, ", k,
                operand->terms[i].slot);
      write_number (out, operand->terms[i].coefficient);
      text_add (out, ", &bad), &bad)");
    }
  text_add (out, ";\n");
  if (operand->buffer < 0)
    return;

  text_add (out, "struct reach r%d = { %" PRId64 ", %" PRId64 ", %d };\n", k,
            fixed ? operand->low : 0, fixed ? operand->high : 1,
            fixed && operand->high == 0);
  for (int axis = 0; !fixed && axis < layout->rank; axis++)
    {
      text_add (out, "add_axis (&r%d, ", k);
      write_number (out, extent_of (layout, axis));
      text_add (out, ", ");
      write_number (out, stride_of (layout, axis));
      text_add (out, ", &bad);\n");
    }
  text_add (out,
            "const struct span o%1$d = part (b%2$d, x%1$d, r%1$d, "
            "%3$zu, &bad);\nchar *p%1$d = o%1$d.start;\n",
            k, operand->buffer, dtype_size (layout->dtype));
}

void
write_operands (struct text *out, const struct plan_step *step)
{
  for (int k = 0; k < step->kernel.layout_count; k++)
    write_operand (out, step, k);
  text_add (out, "if (RARELY (bad)) goto slow;\n");
}

void
write_points (struct text *out, const struct morph_layout *layout)
{
  for (int axis = 0; axis < layout->rank; axis++)
    text_add (out, "times (");
  text_add (out, "1");
  for (int axis = 0; axis < layout->rank; axis++)
    {
      text_add (out, ", ");
      write_number (out, extent_of (layout, axis));
      text_add (out, ", &bad)");
    }
}

/* Leave the step if LAYOUT has fewer points than LEAST, or more than MOST.  */
static void
write_limits (struct text *out, const struct morph_layout *layout,
              int64_t least, int64_t most)
{
  text_add (out, "{ const int64_t points = ");
  write_points (out, layout);
  text_add (out,
            ";\nif (RARELY (bad || points < %" PRId64 " || points > %" PRId64
            ")) goto slow; }\n",
            least, most);
}

/* Programs.  */

/* A program, and the loops that it is written for.  */
struct small_program
{
  struct nest nest;
  struct plan_number extents[MORPH_MAX_LOOPS];
  int64_t least; /* Its fewest points; or 0 if their number is fixed.  */
  /* For a row whose length varies, the same of a typical one.  */
  struct morph_kernel kernel;
  struct morph_program program;
  int64_t shape[MORPH_MAX_LOOPS];
  struct fused *typical;
};

/* The layout of one of the operands of KERNEL's program.  */
static const struct morph_layout *
program_layout (const struct morph_kernel *kernel)
{
  return &kernel->layouts[kernel->layout_count - 1];
}

static bool
has_fixed_program (const struct morph_kernel *kernel)
{
  for (int k = kernel->input_count + kernel->output_count;
       k < kernel->layout_count; k++)
    if (!is_fixed (&kernel->layouts[k]))
      return false;
  return true;
}

/* All of a program of fixed sizes is one tile.  */
static bool
nest_of_fixed (struct small_program *small, const struct morph_kernel *kernel,
               const struct fused *fused)
{
  struct nest *nest = &small->nest;

  if (!is_small_program (fused) || !nest_of_tiles (nest, kernel, fused))
    return false;
  if (fused->passes == 0)
    {
      nest->has_tiles = is_one_tile (&fused->geometry);
      nest->parallel = nest->first;
      nest->first = nest->rows_first = 0;
      nest->rows = nest->points = fused_points (fused);
    }
  for (int axis = 0; axis < nest->rank; axis++)
    {
      small->extents[axis]
          = (struct plan_number){ fused->geometry.shape[axis], -1 };
      nest->is_single[axis] = false;
    }
  return true;
}

/* The order of a map's loops changes no bit, so they are the program's own.  */
static bool
nest_of_map (struct small_program *small, const struct morph_kernel *kernel,
             const struct fused *fused)
{
  struct nest *nest = &small->nest;
  int rank = kernel->program->rank;

  *nest = (struct nest){ .kernel = kernel,
                         .fused = fused,
                         .rank = rank,
                         .parallel = kernel->program->serial ? rank : 0,
                         .rows_end = rank,
                         .strides = calloc ((size_t)kernel->layout_count * rank,
                                            sizeof *nest->strides),
                         .rows = SMALL_POINTS,
                         .points = SMALL_POINTS };
  for (int axis = 0; nest->strides && axis < rank; axis++)
    {
      small->extents[axis] = extent_of (program_layout (kernel), axis);
      nest->is_single[axis] = is_number (small->extents[axis], 1);
      for (int k = kernel->input_count + kernel->output_count;
           k < kernel->layout_count; k++)
        nest->strides[k * rank + axis] = stride_of (&kernel->layouts[k], axis);
    }
  small->least = 1;
  /* Overlapping stores must come in the interpreter's order.  */
  return nest->strides
         && (kernel->program->serial & (kernel->program->serial + 1)) == 0;
}

/* A reduction of one row, whose length alone varies.  */
static bool
nest_of_row (struct small_program *small, const struct morph_kernel *kernel)
{
  const struct morph_program *program = kernel->program;
  struct morph_run run;
  int row = -1;

  for (int axis = 0; axis < program->rank; axis++)
    if (is_number (extent_of (program_layout (kernel), axis), 1))
      small->shape[axis] = 1;
    else if (row >= 0 || !(program->reduced >> axis & 1))
      return false;
    else
      small->shape[row = axis] = TYPICAL_ROW;
  for (int k = 0; k < kernel->layout_count; k++)
    if (row < 0 || stride_of (&kernel->layouts[k], row).slot >= 0)
      return false;

  small->kernel = *kernel;
  small->kernel.program = &small->program;
  small->program = *program;
  small->program.shape = small->shape;
  run_init (&run, 1, NULL);
  if (fused_prepare (&small->kernel, &small->typical, &run) != MORPH_DONE
      || !nest_of_tiles (&small->nest, &small->kernel, small->typical))
    return false;
  small->nest.points = LONGEST_ROW;
  small->extents[0] = extent_of (program_layout (kernel), row);
  small->least = 2;
  return small->typical->passes > 0;
}

/* Fill SMALL for STEP's program, or return false if that cannot be written.  */
static bool
lay_out_program (struct small_program *small, const struct plan_step *step)
{
  const struct morph_kernel *kernel = &step->kernel;
  const struct fused *fused = cpu_program (step->prepared);

  return (has_fixed_program (kernel) ? nest_of_fixed (small, kernel, fused)
          : kernel->program->reduced ? nest_of_row (small, kernel)
                                     : nest_of_map (small, kernel, fused))
         && !nest_schedule (&small->nest);
}

static int64_t
write_program (struct host_source *source, struct small_program *small)
{
  struct nest *nest = &small->nest;
  const struct fused *fused = nest->fused;
  struct text *out = &source->body;

  if (small->least > 0)
    write_limits (out, program_layout (nest->kernel), small->least,
                  nest->points);
  for (int axis = 0; axis < nest->rank; axis++)
    {
      text_add (out, "const int64_t n%d = ", axis);
      write_number (out, small->extents[axis]);
      text_add (out, ";\n");
    }
  if (fused->passes > 0)
    {
      text_add (out,
                "char *states = w + %zu;\n"
                "const int64_t seen = 0, column_tile = 0, length = ",
                nest->workspace);
      write_number (out, small->typical ? small->extents[0]
                                        : (struct plan_number){
                                            fused->geometry.columns.size, -1 });
      text_add (out, ";\n");
      nest->workspace += fused->states_size;
    }
  for (int section = 1; section <= 2 * fused->passes + 1; section++)
    write_section (source, nest, section);
  return nest->points * fused->cost / WORK_A_NANOSECOND;
}

/* Inner products.  */

static bool
is_dot (const struct morph_kernel *kernel)
{
  return strcmp (kernel->name, "contract") == 0 && contraction_dot (kernel);
}

static int64_t
write_dot (struct host_source *source, const struct morph_kernel *kernel)
{
  struct text *out = &source->body;

  write_limits (out, &kernel->layouts[0], 0, LONGEST_DOT);
  text_add (out, "((dot_function)f[%d]) (p2",
            source_function (source, contraction_dot (kernel)));
  for (int k = 0; k < 2; k++)
    {
      text_add (out, ", p%d, ", k);
      write_number (out, stride_of (&kernel->layouts[k], 0));
    }
  text_add (out, ", ");
  write_number (out, extent_of (&kernel->layouts[0], 0));
  text_add (out, ");\n");
  return LONGEST_DOT / 8;
}

/* Gathers.  */

static bool
is_gather (const struct morph_kernel *kernel)
{
  if (strcmp (kernel->name, "gather") != 0)
    return false;
  for (int k = 1; k < kernel->input_count; k++)
    if (dtype_table[kernel->layouts[k].dtype].kind != KIND_SIGNED
        && dtype_table[kernel->layouts[k].dtype].kind != KIND_UNSIGNED)
      return false;

  const struct morph_layout *slices = &kernel->layouts[kernel->input_count];
  return !is_fixed (slices)
         || extents_product (slices->shape, slices->rank) <= SMALL_POINTS;
}

/* The place of the counters' point in LAYOUT, which may be broadcast.  */
static void
write_place (struct text *out, const struct morph_layout *layout)
{
  text_add (out, "0");
  for (int axis = 0; axis < layout->rank; axis++)
    {
      text_add (out, " + (");
      write_number (out, extent_of (layout, axis));
      text_add (out, " == 1 ? 0 : i%d) * ", axis);
      write_number (out, stride_of (layout, axis));
    }
}

/* Move `at' along the table's AXIS by index array number K.  One that is out of
   range is left to the interpreter, which knows the mode.  */
static void
write_index (struct text *out, const struct morph_kernel *kernel, int k,
             int axis)
{
  const struct morph_layout *table = &kernel->layouts[0];
  const struct morph_layout *slices = &kernel->layouts[kernel->input_count];
  const int64_t *along
      = kernel->integers + INTEGER_AXES + kernel->input_count - 1;
  struct plan_number window = { 1, -1 };

  for (int i = 0; i < slices->rank; i++)
    if (along[i] == axis)
      window = extent_of (slices, i);
  text_add (out, "{ const int64_t index = get_%s (p%d, ",
            stored_type (kernel->layouts[k].dtype), k);
  write_place (out, &kernel->layouts[k]);
  text_add (out, ");\nif (RARELY (index < 0 || index > ");
  write_number (out, extent_of (table, axis));
  text_add (out, " - ");
  write_number (out, window);
  text_add (out, ")) goto slow;\nat += index * ");
  write_number (out, stride_of (table, axis));
  text_add (out, "; }\n");
}

static int64_t
write_gather (struct text *out, const struct morph_kernel *kernel)
{
  int output = kernel->input_count;
  const struct morph_layout *table = &kernel->layouts[0];
  const struct morph_layout *slices = &kernel->layouts[output];
  const int64_t *axes = kernel->integers + INTEGER_AXES;
  const int64_t *along = axes + output - 1;

  write_limits (out, slices, 1, SMALL_POINTS);
  for (int axis = 0; axis < slices->rank; axis++)
    {
      text_add (out, "for (int64_t i%1$d = 0; i%1$d < ", axis);
      write_number (out, extent_of (slices, axis));
      text_add (out, "; i%d++)\n", axis);
    }
  text_add (out, "{ int64_t at = 0;\n");
  for (int k = 1; k < output; k++)
    write_index (out, kernel, k, (int)axes[k - 1]);
  for (int axis = 0; axis < slices->rank; axis++)
    if (along[axis] >= 0)
      {
        text_add (out, "at += i%d * ", axis);
        write_number (out, stride_of (table, (int)along[axis]));
        text_add (out, ";\n");
      }
  text_add (out, "put_%s (p%d, ", stored_type (table->dtype), output);
  write_place (out, slices);
  text_add (out, ", get_%s (p0, at)); }\n", stored_type (table->dtype));
  return SMALL_POINTS;
}

int64_t
write_step (struct host_source *source, const struct plan_step *step)
{
  const struct morph_kernel *kernel = &step->kernel;
  struct small_program small = { 0 };
  bool dot = is_dot (kernel), gather = is_gather (kernel);
  int64_t time = 0;

  if ((dot || gather || strcmp (kernel->name, "fused") == 0)
      && (!kernel->program || lay_out_program (&small, step)))
    {
      write_operands (&source->body, step);
      time = 1 + (dot ? write_dot (source, kernel) : 0);
      time += gather ? write_gather (&source->body, kernel) : 0;
      time += kernel->program ? write_program (source, &small) : 0;
    }
  nest_release (&small.nest);
  fused_discard (small.typical);
  return time;
}
