/* Making nodes, and what traces and sizes need from C.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "core/dtype.h"
#include "guile/graph/graph.h"

struct graph_symbols symbols;

static SCM nameless_form;

void
graph_init (void)
{
#define SYMBOL(name) .name = scm_from_utf8_symbol (#name)
  symbols = (struct graph_symbols){
    SYMBOL (slice),    .any_reals = scm_from_utf8_symbol ("any-reals"),
    SYMBOL (assemble), SYMBOL (quantized),
    SYMBOL (weak),     SYMBOL (donation),
    SYMBOL (private),  SYMBOL (own),
    SYMBOL (aliased),  SYMBOL (zero),
    SYMBOL (nonzero)
  };
  nameless_form = scm_list_2 (scm_from_utf8_symbol ("variable"), SCM_BOOL_F);
}

int64_t
layout_bytes (SCM dtype, SCM shape)
{
  int64_t count = 1;

  for (size_t i = 0; i < SCM_SIMPLE_VECTOR_LENGTH (shape); i++)
    if (__builtin_mul_overflow (
            count,
            fixnum_value (present_value (SCM_SIMPLE_VECTOR_REF (shape, i))),
            &count))
      count = HEAVIEST;
  return count >= HEAVIEST / 16 ? HEAVIEST
                                : dtype_bytes (scm_to_dtype (dtype), count);
}

/* Hash a leaf.  STRIDES is #f if they follow run-time lengths.  */
PRIMITIVE ("%layout-hash", 3, layout_hash, (SCM dtype, SCM shape, SCM strides))
{
  int64_t hash = hash_sizes (scm_to_dtype (dtype), shape), stride = 1;

  /* Row-major strides add nothing.  */
  for (size_t i = scm_is_true (strides) ? SCM_SIMPLE_VECTOR_LENGTH (shape) : 0;
       i-- > 0;)
    {
      SCM own = SCM_SIMPLE_VECTOR_REF (strides, i),
          extent = SCM_SIMPLE_VECTOR_REF (shape, i);
      if (!scm_is_eq (own, make_fixnum (stride)))
        return make_fixnum (hash_sizes (hash, strides));
      if (is_fixnum (extent) && fixnum_value (extent) > 0)
        stride = (int64_t)((uint64_t)stride * (uint64_t)fixnum_value (extent));
    }
  return make_fixnum (hash);
}

SCM
result_hash (SCM dtype, SCM shape)
{
  return layout_hash (dtype, shape, SCM_BOOL_F);
}

SCM
make_concrete (SCM dtype, SCM shape, SCM placement, SCM buffer)
{
  SCM base = field (buffer, BUFFER_BASE);
  bool sized = survey_sizes (scm_is_true (base) ? field (base, SHAPE) : shape);
  SCM fields[MORPHISM_FIELDS] = {
    [DTYPE] = dtype,        [SHAPE] = shape,          [PLACEMENT] = placement,
    [BUFFER] = buffer,      [OPERATION] = SCM_BOOL_F, [PARAMS] = SCM_BOOL_F,
    [OPERANDS] = SCM_EOL,   [ARGUMENT] = SCM_BOOL_F,  [ORIGIN] = SCM_BOOL_F,
    [SEED] = SCM_INUM0,     [DEPTH] = SCM_INUM0,      [BIRTH] = SCM_INUM0,
    [READERS] = SCM_INUM0,  [RESULTS] = SCM_BOOL_F,   [REUSE] = SCM_BOOL_F,
    [DONATED] = SCM_BOOL_F, [TRACES] = SCM_EOL
  };

  fields[HASH] = layout_hash (
      dtype, shape, sized ? SCM_BOOL_F : field (buffer, BUFFER_STRIDES));
  fields[WEIGHT] = make_fixnum (layout_bytes (dtype, shape));
  return make_record (MORPHISM_RECORD, fields, MORPHISM_FIELDS);
}

PRIMITIVE ("%make-concrete", 4, make_concrete_node,
           (SCM dtype, SCM shape, SCM placement, SCM buffer))
{
  return make_concrete (dtype, shape, placement, buffer);
}

/* Return a node, with the placement #t if those of its operands differ.  */
PRIMITIVE ("%make-node", 8, make_node,
           (SCM primitive, SCM params, SCM operands, SCM argument, SCM dtype,
            SCM shape, SCM seed, SCM origin))
{
  SCM placement = SCM_BOOL_F;

  for (SCM rest = operands; scm_is_pair (rest); rest = SCM_CDR (rest))
    {
      SCM operand = SCM_CAR (rest);
      SCM own = field (operand, PLACEMENT);
      if (scm_is_false (placement))
        placement = own;
      else if (scm_is_true (own) && !scm_is_eq (own, placement))
        placement = SCM_BOOL_T;
      add_readers (operand, 1);
    }

  SCM fields[MORPHISM_FIELDS] = {
    [DTYPE] = dtype,       [SHAPE] = shape,         [PLACEMENT] = placement,
    [BUFFER] = SCM_BOOL_F, [OPERATION] = primitive, [PARAMS] = params,
    [OPERANDS] = operands, [ARGUMENT] = argument,   [ORIGIN] = origin,
    [SEED] = seed,         [READERS] = SCM_INUM0,   [RESULTS] = SCM_BOOL_F,
    [REUSE] = SCM_BOOL_F,  [DONATED] = SCM_BOOL_F,  [TRACES] = SCM_EOL
  };
  fields[BIRTH] = clock_now ();
  summarize_operands (fields);
  return make_record (MORPHISM_RECORD, fields, MORPHISM_FIELDS);
}

/* Put ITEM in front of the list at INDEX of VECTOR, as other threads may.  */
PRIMITIVE ("%atomic-push!", 3, atomic_push, (SCM vector, SCM index, SCM item))
{
  SCM pair = scm_cons (item, scm_vector_ref (vector, index));

  while (!__atomic_compare_exchange_n (slot_in (vector_slots (vector), index),
                                       SCM_CDRLOC (pair), pair, true,
                                       __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
    continue;
  return SCM_UNSPECIFIED;
}

/* An integer that no thread has been given before.  */
PRIMITIVE ("%next-serial", 0, next_serial, (void))
{
  static _Atomic int64_t serial;

  return make_fixnum (++serial);
}

SCM
make_variable_size (SCM value)
{
  SCM fields[SIZE_FIELDS] = { [SIZE_NUMBER] = next_serial (),
                              [SIZE_FORM] = nameless_form,
                              [SIZE_VALUE] = value,
                              [SIZE_VARIABLES] = SCM_BOOL_F,
                              [SIZE_TRACE] = SCM_BOOL_F };

  return make_record (SIZE_RECORD, fields, SIZE_FIELDS);
}

static int
survey_size (SCM size)
{
  SCM variables = field (size, SIZE_VARIABLES);

  if (scm_is_true (variables))
    return FOUND_COMPOUND_SIZE | survey_sizes (variables);
  return FOUND_SIZE
         | (scm_is_true (field (size, SIZE_TRACE)) ? FOUND_TRACED_SIZE : 0);
}

int
survey_sizes (SCM datum)
{
  int found = 0;

  for (; scm_is_pair (datum); datum = SCM_CDR (datum))
    if (!SCM_IMP (SCM_CAR (datum)))
      found |= survey_sizes (SCM_CAR (datum));
  if (!is_vector (datum))
    return is_record (datum, SIZE_RECORD) ? found | survey_size (datum) : found;
  for (size_t i = 0; i < SCM_SIMPLE_VECTOR_LENGTH (datum); i++)
    if (!SCM_IMP (SCM_SIMPLE_VECTOR_REF (datum, i)))
      found |= survey_sizes (SCM_SIMPLE_VECTOR_REF (datum, i));
  return found;
}

PRIMITIVE ("%has-sizes?", 1, has_sizes, (SCM datum))
{
  return scm_from_bool (survey_sizes (datum));
}

static int
survey_operands (SCM operands)
{
  int found = 0;

  for (; scm_is_pair (operands); operands = SCM_CDR (operands))
    {
      SCM node = SCM_CAR (operands);
      if (!is_record (node, MORPHISM_RECORD))
        scm_wrong_type_arg ("make-node", 0, node);
      found |= survey_sizes (field (node, SHAPE)) & FOUND_SIZE;
      if (!is_unusual (node))
        continue;

      SCM buffer = field (base_of (node), BUFFER);
      if (scm_is_true (field (node, DONATED)))
        found |= FOUND_DONATED;
      if (scm_is_pair (field (node, TRACES)))
        found |= FOUND_TRACED;
      if (scm_is_true (buffer) && scm_is_true (field (buffer, BUFFER_LIVE)))
        found |= FOUND_EXPOSED;
      if (is_made_by (node, symbols.quantized))
        found |= survey_operands (field (node, OPERANDS)) & FOUND_EXPOSED;
    }
  return found;
}

_Atomic int open_branches;

PRIMITIVE ("%count-branches!", 1, count_branches, (SCM change))
{
  open_branches += scm_to_int (change);
  return SCM_UNSPECIFIED;
}

/* Return the findings about a node that is yet to be made.  */
PRIMITIVE ("%survey-node", 4, survey_node,
           (SCM operands, SCM shape, SCM params, SCM argument))
{
  return make_fixnum ((open_branches ? FOUND_TRACED_SIZE : 0)
                      | survey_operands (operands) | survey_sizes (shape)
                      | survey_sizes (params) | survey_sizes (argument));
}
