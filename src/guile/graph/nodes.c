/* Making nodes, and what traces and sizes need from C.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "guile/graph/graph.h"

struct graph_symbols symbols;

void
graph_init (void)
{
#define SYMBOL(name) .name = scm_from_utf8_symbol (#name)
  symbols = (struct graph_symbols){ SYMBOL (computed), SYMBOL (quantized),
                                    SYMBOL (weak),     SYMBOL (offer),
                                    SYMBOL (private),  SYMBOL (own),
                                    SYMBOL (aliased),  SYMBOL (zero),
                                    SYMBOL (nonzero) };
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
      if (!is_record (operand, MORPHISM_RECORD))
        scm_wrong_type_arg ("make-node", 0, operand);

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

bool
has_sizes (SCM datum)
{
  for (; scm_is_pair (datum); datum = SCM_CDR (datum))
    if (!SCM_IMP (SCM_CAR (datum)) && has_sizes (SCM_CAR (datum)))
      return true;
  if (!is_vector (datum))
    return is_record (datum, SIZE_RECORD);
  for (size_t i = 0; i < SCM_SIMPLE_VECTOR_LENGTH (datum); i++)
    if (has_sizes (SCM_SIMPLE_VECTOR_REF (datum, i)))
      return true;
  return false;
}

PRIMITIVE ("%has-sizes?", 1, has_sizes_p, (SCM datum))
{
  return scm_from_bool (has_sizes (datum));
}
