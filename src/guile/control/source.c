/* Writing a loop, with the loops and branches inside it, as C.  Each block is a
   function that does what control.c does, and tries its plans in turn.

   State K is in nowK, and is written to nextK.  The storage in slot K is mK.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "guile/control/source.h"

#include "core/dtype.h"
#include "generate/host/steps.h"

#include <inttypes.h>
#include <stdlib.h>

enum
{
  /* The compiler takes about a second for so much.  */
  MOST_SOURCE = 200 << 10
};

/* What a slot holds.  */
enum content
{
  CONTENT_OTHER,
  CONTENT_INTEGER,
  CONTENT_STORAGE
};

struct block
{
  struct signature signature;
  SCM nested;
};

struct writer
{
  struct loop_source *loop;
  struct text *out;
  int block_count;
  struct block blocks[MOST_BLOCKS];
  /* The block and the plan that are being written.  */
  const struct signature *signature;
  int rooms; /* The block's first: its scratch, and then its spare states.  */
  SCM variant, template;
  const struct plan *plan;
  enum content *contents;
};

/* Return the number of a new block, whose function is written later.  */
static int
add_block (struct writer *w, struct signature signature, SCM nested)
{
  w->blocks[w->block_count] = (struct block){ signature, nested };
  text_add (&w->loop->source.head,
            "INLINE enum outcome block_%d (BLOCK_PARAMETERS);\n",
            w->block_count);
  return w->block_count++;
}

/* Sizes and guards, as in templates.c.  */

static void
assign_integer (struct writer *w, SCM slot)
{
  enum content *content = &w->contents[fixnum_value (slot)];

  text_add (w->out,
            "%sslot%d = ", *content == CONTENT_INTEGER ? "" : "int64_t ",
            (int)fixnum_value (slot));
  *content = CONTENT_INTEGER;
}

static void
write_product (struct writer *w, SCM coefficient, SCM slots)
{
  if (scm_is_pair (slots))
    {
      text_add (w->out, "times (");
      write_product (w, coefficient, SCM_CDR (slots));
      text_add (w->out, ", slot%d, &bad)", (int)fixnum_value (SCM_CAR (slots)));
    }
  else if (is_fixnum (coefficient))
    text_add (w->out, "%" PRId64, (int64_t)fixnum_value (coefficient));
  else
    text_add (w->out, "(bad = true)");
}

/* Set the variable NAME to the sum of the list TERMS.  */
static void
write_sum (struct writer *w, char name, SCM terms)
{
  text_add (w->out, "%c = 0;\n", name);
  for (; scm_is_pair (terms); terms = SCM_CDR (terms))
    {
      text_add (w->out, "%1$c = plus (%1$c, ", name);
      write_product (w, SCM_CAAR (terms), SCM_CDAR (terms));
      text_add (w->out, ", &bad);\n");
    }
}

static void
write_formula (struct writer *w, SCM formula)
{
  static const char *const values[]
      = { [OPERATOR_SAME] = "a",
          [OPERATOR_QUOTIENT] = "b > 0 ? a / b : (bad = true)",
          [OPERATOR_MIN] = "a < b ? a : b",
          [OPERATOR_MAX] = "a < b ? b : a" };

  write_sum (w, 'a', SCM_CADDR (formula));
  write_sum (w, 'b', SCM_CDDDR (formula));
  assign_integer (w, SCM_CAR (formula));
  text_add (w->out, "fixnum (%s, &bad);\n",
            values[fixnum_value (SCM_CADR (formula))]);
}

static void
write_guard (struct writer *w, SCM guard)
{
  write_sum (w, 'a', SCM_CDR (guard));
  text_add (w->out, "bad |= a %s 0;\n",
            scm_is_eq (SCM_CAR (guard), symbols.zero)      ? "!="
            : scm_is_eq (SCM_CAR (guard), symbols.nonzero) ? "=="
                                                           : "<");
}

static void
write_tie (struct writer *w, SCM tie)
{
  int a = (int)fixnum_value (SCM_CAR (tie));
  int b = (int)fixnum_value (SCM_CDR (tie));

  /* Any other is a constant.  */
  if (w->contents[a] == CONTENT_INTEGER && w->contents[b] == CONTENT_INTEGER)
    text_add (w->out, "bad |= slot%d != slot%d;\n", a, b);
}

static void
write_each (struct writer *w, void (*write) (struct writer *, SCM), int index)
{
  for (SCM rest = field (w->template, index); scm_is_pair (rest);
       rest = SCM_CDR (rest))
    write (w, SCM_CAR (rest));
}

static SCM
initial_value (const struct writer *w, size_t slot)
{
  return SCM_SIMPLE_VECTOR_REF (field (w->template, TEMPLATE_INITIAL), slot);
}

/* Compute the plan's sizes, and set `bad' unless it serves them.  */
static void
write_template (struct writer *w)
{
  int value = 0;

  text_add (w->out, "bool bad = false;\nint64_t a, b;\n");
  for (size_t slot = 0; slot < frame_size (w->template); slot++)
    if (is_fixnum (initial_value (w, slot)))
      {
        assign_integer (w, make_fixnum ((int64_t)slot));
        text_add (w->out, "%" PRId64 ";\n",
                  (int64_t)fixnum_value (initial_value (w, slot)));
      }
  for (SCM rest = field (w->template, TEMPLATE_ROOTS); scm_is_pair (rest);
       rest = SCM_CDR (rest))
    {
      assign_integer (w, SCM_CAR (rest));
      text_add (w->out, "value%d;\n", value++);
    }
  write_each (w, write_formula, TEMPLATE_FORMULAS);
  write_each (w, write_guard, TEMPLATE_GUARDS);
  write_each (w, write_tie, TEMPLATE_TIES);
}

/* Storage.  */

static void
assign_storage (struct writer *w, int64_t slot)
{
  text_add (w->out, "%sm%" PRId64 " = ",
            w->contents[slot] == CONTENT_STORAGE ? "" : "struct span ", slot);
  w->contents[slot] = CONTENT_STORAGE;
}

static void
write_bytes (struct writer *w, const struct plan_buffer *buffer)
{
  text_add (w->out, "%zu * ", dtype_size (buffer->dtype));
  write_number (w->out, buffer->count);
}

static void
write_state (struct writer *w, int k)
{
  int64_t seed = slot_at (w->signature->control, CONTROL_SEEDS, k);
  int64_t output = slot_at (w->variant, VARIANT_OUTPUTS, k);
  int64_t input = seed < 0 ? -1 : slot_at (w->variant, VARIANT_INPUTS, seed);

  if (flag_at (w->variant, VARIANT_SPOILED, k))
    text_add (w->out,
              "if (RARELY (now%1$d.start != own%1$d.start\n"
              "            && now%1$d.start != spare%1$d.start))\n"
              "  move (own%1$d, now%1$d, bytes%1$d), now%1$d = own%1$d;\n",
              k);
  if (output == input)
    text_add (w->out, "const struct span next%1$d = now%1$d;\n", k);
  else
    text_add (
        w->out,
        "if (RARELY (now%1$d.start == own%1$d.start && !spare%1$d.start)\n"
        "    && !(spare%1$d = room (h, %2$d, bytes%1$d)).start)\n"
        "  return OUTCOME_FAILED;\n"
        "const struct span next%1$d\n"
        "  = now%1$d.start == own%1$d.start ? spare%1$d : own%1$d;\n",
        k, w->rooms + 1 + k);
  if (input >= 0)
    {
      assign_storage (w, input);
      text_add (w->out, "now%d;\n", k);
    }
  if (!flag_at (w->variant, VARIANT_REPEATED, k))
    {
      assign_storage (w, output);
      text_add (w->out, "next%d;\n", k);
    }
}

static void
write_buffers (struct writer *w)
{
  for (int i = 0; i < w->signature->input_count; i++)
    {
      assign_storage (w, slot_at (w->variant, VARIANT_INPUTS, i));
      text_add (w->out, "input%d;\n", i);
    }
  for (int k = w->signature->state_count - 1; k >= 0; k--)
    write_state (w, k);
  if (is_number (w->plan->scratch_sizes[0], 0))
    text_add (w->out, "const struct span scratch = { NULL, 0 };\n");
  else
    {
      text_add (w->out, "const struct span scratch = room (h, %d, ", w->rooms);
      write_number (w->out, w->plan->scratch_sizes[0]);
      text_add (w->out,
                ");\nif (RARELY (!scratch.start)) return OUTCOME_FAILED;\n");
    }

  for (int i = 0; i < w->plan->buffer_count; i++)
    {
      const struct plan_buffer *buffer = &w->plan->buffers[i];
      int64_t slot = buffer->place.value;

      if (buffer->kind == BUFFER_RESULT && w->contents[slot] != CONTENT_STORAGE)
        {
          assign_storage (w, slot);
          text_add (w->out, "room (h, %d, ", w->loop->room_count++);
          write_bytes (w, buffer);
          text_add (w->out,
                    ");\nif (RARELY (!m%" PRId64
                    ".start)) return OUTCOME_FAILED;\n",
                    slot);
        }
      text_add (w->out, "const struct span b%d = ", i);
      if (buffer->kind == BUFFER_SCRATCH)
        {
          text_add (w->out, "{ scratch.start + ");
          write_number (w->out, buffer->place);
          text_add (w->out, ", ");
          write_bytes (w, buffer);
          text_add (w->out, " };\n");
        }
      else
        text_add (w->out, "m%" PRId64 ";\n", slot);
    }
}

/* Steps.  */

/* Declare the constants of STEP's program, or return false if one is a size of
   a dtype that C cannot convert it to.  */
static bool
write_constants (struct writer *w, const struct plan_step *step)
{
  const struct morph_program *program = step->kernel.program;

  for (int i = 0; program && i < program->length; i++)
    if (program->instructions[i].code == MORPH_CONSTANT)
      {
        struct plan_scalar scalar
            = step->scalars[program->instructions[i].detail];
        enum dtype_kind kind = dtype_table[scalar.dtype].kind;
        const char *type = stored_type (scalar.dtype);
        SCM value = initial_value (w, (size_t)scalar.slot);
        uint64_t words[2] = { 0 };

        if (scm_is_true (value) || w->contents[scalar.slot] != CONTENT_INTEGER)
          {
            element_from_scm (words, scalar.dtype, value);
            text_add (
                w->out,
                "const %1$s constant%2$d = BITCAST (struct morph_scalar, %1$s, "
                "{ { %3$#" PRIx64 ", %4$#" PRIx64 " } });\n",
                type, i, words[0], words[1]);
          }
        else if (kind == KIND_SIGNED || kind == KIND_UNSIGNED
                 || kind == KIND_FLOAT)
          text_add (w->out, "const %s constant%d = %sslot%d;\n", type, i,
                    kind == KIND_FLOAT ? "(double)" : "", scalar.slot);
        else
          return false;
      }
  return true;
}

/* Write the operands of KERNEL from FIRST below END as an array of spans.  */
static void
write_spans (struct writer *w, int first, int end)
{
  text_add (w->out, "(struct span[]){ ");
  for (int k = first; k < end; k++)
    text_add (w->out, "o%d, ", k);
  text_add (w->out, "{ 0 } }, ");
}

static void
write_block_call (struct writer *w, const struct plan_step *step, SCM nested)
{
  const struct morph_kernel *kernel = &step->kernel;
  struct signature signature = signature_of (step);

  text_add (w->out, "block_%d (h, ", add_block (w, signature, nested));
  write_spans (w, signature.read, kernel->input_count);
  write_spans (w, kernel->input_count,
               kernel->input_count + kernel->output_count);
  text_add (w->out, "sizes, integers, first, end, &resume, inside)");
}

static bool
write_control (struct writer *w, const struct plan_step *step)
{
  const struct morph_kernel *kernel = &step->kernel;
  struct signature signature = signature_of (step);
  SCM blocks = field (signature.control, CONTROL_BLOCKS);

  if (w->block_count + 2 > MOST_BLOCKS)
    return false;
  write_operands (w->out, step);
  text_add (w->out, "const int64_t sizes[] = { ");
  for (int k = 0; k < kernel->output_count; k++)
    {
      const struct morph_layout *layout
          = &kernel->layouts[kernel->input_count + k];
      write_points (w->out, layout);
      text_add (w->out, " * %zu, ", dtype_size (layout->dtype));
    }
  text_add (w->out, "0 }, integers[] = { ");
  for (int i = 0; i < signature.own; i++)
    text_add (w->out, signature.bounds ? "0, " : "get_s64 (p%d, 0), ", i);
  for (int i = signature.bounds; i < kernel->integer_count; i++)
    {
      write_number (w->out,
                    number_at (kernel->integers, kernel->integer_count, i));
      text_add (w->out, ", ");
    }
  text_add (w->out, "0 }");
  for (int i = 0; i < 2; i++)
    {
      text_add (w->out, i ? ", end = " : ", first = ");
      write_number (w->out, signature.bounds ? number_at (
                                kernel->integers, kernel->integer_count, i)
                                             : (struct plan_number){ i, -1 });
    }
  text_add (w->out, ";\n");
  for (int i = 0; !signature.bounds && i < signature.own; i++)
    text_add (w->out,
              "if (RARELY (integers[%1$d] > %2$" PRId64
              " || integers[%1$d] < -%2$" PRId64 ")) goto slow;\n",
              i, GREATEST_READ);

  text_add (w->out, "resume = first;\nconst enum outcome inner = ");
  if (signature.form == FORM_IF)
    {
      text_add (w->out, "!*p0 ? ");
      write_block_call (w, step, SCM_CADR (blocks));
      text_add (w->out, "\n: ");
    }
  write_block_call (w, step, SCM_CAR (blocks));
  text_add (
      w->out,
      ";\nif (RARELY (inner == OUTCOME_FAILED)) return inner;\n"
      "if (RARELY (inner == OUTCOME_MISSED)) { resumes = %d; goto slow; }\n",
      signature.bounds > 0);
  return true;
}

/* Returns false if STEP, which is on the host, is no check.  */
static bool
write_check (struct writer *w, const struct plan_step *step)
{
  if (step->kernel.layout_count == 0)
    return false;
  write_operands (w->out, step);
  text_add (w->out, "if (RARELY (!*p0)) goto slow;\n");
  return true;
}

static bool
uses_buffer (const struct plan_step *step, int buffer)
{
  for (int k = 0; k < step->kernel.layout_count; k++)
    if (step->operands[k].buffer == buffer)
      return true;
  return step->on_host;
}

static void
write_handover (struct writer *w, int number)
{
  text_add (w->out,
            "if (!h->interpret (h, &(struct handover){ %d, %d, (int64_t[]){ ",
            w->loop->variant_count, number);
  for (int i = 0; i < w->signature->value_count; i++)
    text_add (w->out, "value%d, ", i);
  text_add (w->out, "0 }, scratch.start, (struct given_buffer[]){ ");
  for (int i = 0; i < w->plan->buffer_count; i++)
    if (w->plan->buffers[i].kind != BUFFER_SCRATCH
        && uses_buffer (&w->plan->steps[number], i))
      text_add (w->out, "{ %1$d, b%1$d }, ", i);
  text_add (w->out, "{ -1 } }, inside, resumes, resume, why, instruction }))\n"
                    "  return OUTCOME_FAILED;\n");
}

/* Returns about how many nanoseconds the step takes at most.  */
static int64_t
write_plan_step (struct writer *w, int number)
{
  const struct plan_step *step = &w->plan->steps[number];
  int64_t time = 0;

  text_add (w->out,
            "{ __label__ slow, done;\n"
            "const char *why = NULL;\nint instruction = 0;\n"
            "bool bad = false, resumes = false;\nint64_t resume = 0;\n{\n");
  if (step->control)
    time = write_control (w, step);
  else if (step->on_host)
    time = write_check (w, step);
  else if (!step->is_copy && write_constants (w, step))
    time = write_step (&w->loop->source, step);
  text_add (w->out, time > 0 ? "goto done; }\nslow:\n" : "}\nslow:\n");
  write_handover (w, number);
  text_add (w->out, "done:; }\n");
  return time;
}

static bool
is_writable (const struct plan *plan)
{
  for (int i = 0; i < plan->buffer_count; i++)
    if (dtype_is_packed (plan->buffers[i].dtype))
      return false;
  return plan->device_count == 1;
}

/* Write a turn by VARIANT, which goes to `taken' if that serves.  */
static void
write_variant (struct writer *w, SCM nested, SCM variant)
{
  int64_t time = 1;

  w->variant = variant;
  w->template = field (variant, VARIANT_TEMPLATE);
  w->plan = SCM_POINTER_VALUE (field (variant, VARIANT_POINTER));
  if (!is_writable (w->plan) || w->loop->variant_count == MOST_VARIANTS
      || w->out->length + (size_t)w->plan->step_count * 1000 > MOST_SOURCE
      || !(w->contents
           = calloc (frame_size (w->template) + 1, sizeof *w->contents)))
    return;

  text_add (w->out, "{\n");
  write_template (w);
  text_add (w->out, "if (!bad) {\n");
  write_buffers (w);
  for (int i = 0; i < w->plan->step_count; i++)
    time += write_plan_step (w, i);
  for (int k = 0; k < w->signature->state_count; k++)
    {
      if (flag_at (variant, VARIANT_REPEATED, k))
        text_add (w->out, "move (next%1$d, m%2$" PRId64 ", bytes%1$d);\n", k,
                  slot_at (variant, VARIANT_OUTPUTS, k));
      text_add (w->out, "now%1$d = next%1$d;\n", k);
    }
  text_add (w->out, "h->budget -= %" PRId64 ";\ngoto taken; } }\n", time);
  w->loop->variants[w->loop->variant_count++]
      = (struct written_variant){ nested, variant, w->signature->value_count };
  free (w->contents);
}

/* Blocks.  */

static void
write_arguments (struct writer *w)
{
  const struct signature *signature = w->signature;

  text_add (w->out,
            "void *const *f = h->functions;\nchar *w = h->workspace;\n");
  for (int i = 0; i < signature->input_count; i++)
    text_add (w->out, "const struct span input%1$d = inputs[%1$d];\n", i);
  for (int i = 0; i < signature->value_count; i++)
    text_add (w->out, "int64_t value%1$d = values[%1$d];\n", i);
  for (int k = 0; k < signature->state_count; k++)
    {
      int64_t seed = slot_at (signature->control, CONTROL_SEEDS, k);
      text_add (w->out,
                "const int64_t bytes%1$d = bytes[%1$d];\n"
                "const struct span own%1$d = outputs[%1$d];\n"
                "struct span spare%1$d = { NULL, 0 }, now%1$d = ",
                k);
      text_add (w->out, seed < 0 ? "{ NULL, 0 };\n" : "input%" PRId64 ";\n",
                seed);
    }
}

static void
write_block (struct writer *w, int number)
{
  const struct block *block = &w->blocks[number];
  enum form form = block->signature.form;

  w->signature = &block->signature;
  w->rooms = w->loop->room_count;
  w->loop->room_count += 1 + w->signature->state_count;
  text_add (w->out, "INLINE enum outcome block_%d (BLOCK_PARAMETERS) {\n",
            number);
  write_arguments (w);
  text_add (w->out,
            "enum outcome outcome = OUTCOME_DONE;\n"
            "struct turn here = { 0, outer };\n"
            "const struct turn *inside = %s;\nint64_t t = *turn;\n"
            "for (; %s; t++) {\n",
            form <= FORM_WHILE ? "&here" : "outer",
            form == FORM_WHILE ? "*now0.start" : "t < to");
  if (form <= FORM_WHILE)
    text_add (w->out, "here.number = value0 = %s;\n",
              form == FORM_REVERSE ? "from + to - 1 - t" : "t");
  for (SCM rest = variants_of (block->nested); scm_is_pair (rest);
       rest = SCM_CDR (rest))
    write_variant (w, block->nested, SCM_CAR (rest));

  text_add (w->out, "h->has_missed = true;\n%s\ntaken:;\n",
            form <= FORM_WHILE ? "outcome = OUTCOME_MISSED;\nbreak;"
                               : "return OUTCOME_MISSED;");
  if (form <= FORM_WHILE)
    text_add (w->out, "if (RARELY (h->budget < 0)) { h->poll (h);\n%s}\n",
              number > 0 ? ""
                         : "if (h->is_outdated)\n"
                           "  { t++; outcome = OUTCOME_MISSED; break; }\n");
  text_add (w->out, "}\n*turn = t;\n");
  for (int k = 0; k < w->signature->state_count; k++)
    text_add (w->out,
              "if (now%1$d.start) move (own%1$d, now%1$d, bytes%1$d);\n", k);
  text_add (w->out, "return outcome; }\n");
}

void
write_loop (struct loop_source *loop, const struct plan_step *step)
{
  struct writer w = { .loop = loop, .out = &loop->source.body };
  struct signature signature = signature_of (step);

  text_add (w.out, "#define FAIL(i, fault) "
                   "{ instruction = i; why = fault; goto slow; }\n");
  add_block (&w, signature,
             SCM_CAR (field (signature.control, CONTROL_BLOCKS)));
  for (int number = 0; number < w.block_count; number++)
    write_block (&w, number);
  text_add (w.out,
            "enum outcome entry (BLOCK_PARAMETERS) {\n"
            "return block_0 (h, inputs, outputs, bytes, values, from, to, "
            "turn, outer); }\n");
}
