/* The three things done to a graph's nodes on every realization: making them,
   matching them against a template, and giving them their results.  Written in
   Scheme, these took most of the time of an operation on small arrays.

   The enumerations follow the fields of the Scheme records that they name.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "guile/graphs.h"

/* (morph engine template) */
enum entry
{
  ENTRY_SLOT,
  ENTRY_OPERATION,
  ENTRY_PARAMS,
  ENTRY_COMPUTED,
  ENTRY_LINKS,
  ENTRY_ARGUMENTS,
  ENTRY_DTYPE,
  ENTRY_SHAPE,
  ENTRY_STRIDES,
  ENTRY_PLACEMENT
};

enum template
{
  TEMPLATE_ROOTS,
  TEMPLATE_ENTRIES,
  TEMPLATE_SIZE,
  TEMPLATE_LITERALS,
  TEMPLATE_PINS,
  TEMPLATE_TIES
};

/* (morph engine results) */
enum result
{
  RESULT_SLOT,
  RESULT_SIBLING,
  RESULT_STORAGE_SLOT,
  RESULT_STRIDES,
  RESULT_HASH,
  RESULT_WEIGHT,
  RESULT_PRIVATE
};

/* (morph engine plan) */
enum plan_field
{
  PLAN_TEMPLATE,
  PLAN_DEPENDENCIES,
  PLAN_RESULTS,
  PLAN_DROPPED,
  PLAN_OVERWRITES,
  PLAN_POINTER,
  PLAN_HOST
};

enum
{
  /* A frame with more slots is not put on the stack.  */
  SMALL_FRAME = 512
};

static inline SCM *
slot_in (SCM *frame, SCM slot)
{
  return &frame[SCM_I_INUM (slot)];
}

/* Return a node of the record TYPE, with the placement #t if those of its
   operands differ.  */
PRIMITIVE ("%make-node", 9, make_node,
           (SCM type, SCM primitive, SCM params, SCM operands, SCM argument,
            SCM dtype, SCM shape, SCM seed, SCM origin))
{
  SCM placement = SCM_BOOL_F, tag = SCM_BOOL_F;

  for (SCM rest = operands; scm_is_pair (rest); rest = SCM_CDR (rest))
    {
      SCM operand = SCM_CAR (rest);
      if (!SCM_STRUCTP (operand)
          || !scm_is_eq (SCM_STRUCT_VTABLE (operand), type))
        scm_wrong_type_arg ("make-node", 0, operand);

      SCM own = field (operand, PLACEMENT);
      if (scm_is_false (placement))
        placement = own;
      else if (scm_is_true (own) && !scm_is_eq (own, placement))
        placement = SCM_BOOL_T;
      add_readers (operand, 1);
      if (scm_is_true (field (operand, TAG)))
        tag = SCM_BOOL_T;
    }

  SCM fields[MORPHISM_FIELDS] = { [DTYPE] = dtype,
                                  [SHAPE] = shape,
                                  [PLACEMENT] = placement,
                                  [BUFFER] = SCM_BOOL_F,
                                  [OPERATION] = primitive,
                                  [PARAMS] = params,
                                  [OPERANDS] = operands,
                                  [ARGUMENT] = argument,
                                  [ORIGIN] = origin,
                                  [SEED] = seed,
                                  [MARK] = SCM_BOOL_F,
                                  [READERS] = SCM_INUM0,
                                  [TAG] = tag };
  summarize_operands (fields);
  return make_record (type, fields, MORPHISM_FIELDS);
}

bool
is_quantized (SCM node)
{
  static SCM name;

  if (!name)
    name = scm_from_utf8_symbol ("quantized");
  /* A primitive's first field is its name.  */
  return scm_is_eq (field (field (node, OPERATION), 0), name);
}

static inline SCM
computed_mark (void)
{
  static SCM mark;

  if (!mark)
    mark = scm_from_utf8_symbol ("computed");
  return mark;
}

static inline bool
same_extents (SCM a, SCM b)
{
  if (scm_is_eq (a, b))
    return true;
  if (SCM_SIMPLE_VECTOR_LENGTH (a) != SCM_SIMPLE_VECTOR_LENGTH (b))
    return false;
  for (size_t i = 0; i < SCM_SIMPLE_VECTOR_LENGTH (a); i++)
    if (!scm_is_eq (SCM_SIMPLE_VECTOR_REF (a, i), SCM_SIMPLE_VECTOR_REF (b, i)))
      return false;
  return true;
}

/* Put NODES in their SLOTS.  One that is already filled is of a shared node. */
static inline bool
link_nodes (SCM *frame, SCM nodes, SCM slots)
{
  for (; scm_is_pair (slots) && scm_is_pair (nodes);
       slots = SCM_CDR (slots), nodes = SCM_CDR (nodes))
    {
      SCM *slot = slot_in (frame, SCM_CAR (slots));
      if (scm_is_true (*slot) && !scm_is_eq (*slot, SCM_CAR (nodes)))
        return false;
      *slot = SCM_CAR (nodes);
    }
  return scm_is_eq (slots, nodes);
}

static bool
match_leaf (SCM entry, SCM *slot)
{
  SCM node = *slot, buffer = field (node, BUFFER);

  if (scm_is_false (buffer))
    return false;
  slot[1] = field (buffer, BUFFER_STORAGE);
  slot[2] = field (buffer, BUFFER_OFFSET);
  return scm_is_eq (field (node, DTYPE), field (entry, ENTRY_DTYPE))
         && same_extents (field (node, SHAPE), field (entry, ENTRY_SHAPE))
         && same_extents (field (buffer, BUFFER_STRIDES),
                          field (entry, ENTRY_STRIDES));
}

static inline bool
match_params (SCM entry, SCM params)
{
  if (scm_is_eq (params, field (entry, ENTRY_PARAMS)))
    return true;
  if (scm_is_false (scm_equal_p (params, field (entry, ENTRY_PARAMS))))
    return false;
  /* A recipe gives these very params to the next node too.  */
  set_field (entry, ENTRY_PARAMS, params);
  return true;
}

static bool
match_node (SCM entry, SCM *slot, SCM *frame)
{
  SCM node = *slot, operands = field (node, OPERANDS);
  SCM argument = field (node, ARGUMENT), params = field (node, PARAMS);
  SCM count = field (entry, ENTRY_ARGUMENTS);

  if (scm_is_true (field (node, BUFFER))
      || !scm_is_eq (field (node, OPERATION), field (entry, ENTRY_OPERATION))
      || scm_is_eq (field (node, MARK), computed_mark ())
             != scm_is_true (field (entry, ENTRY_COMPUTED))
      || !match_params (entry, params))
    return false;

  if (scm_is_false (count) && scm_is_true (argument))
    return false;
  if (scm_is_eq (count, SCM_BOOL_T))
    slot[1] = argument;
  else if (scm_is_true (count))
    for (int i = 1; i <= SCM_I_INUM (count) && scm_is_pair (argument);
         i++, argument = SCM_CDR (argument))
      slot[i] = SCM_CAR (argument);
  return link_nodes (frame, operands, field (entry, ENTRY_LINKS));
}

/* Fill FRAME, whose slots hold #f, for the list of morphisms ROOTS, and return
   whether they fit.  */
static bool
fill_frame (SCM template, SCM roots, SCM *frame)
{
  SCM rest;

  if (!link_nodes (frame, roots, field (template, TEMPLATE_ROOTS)))
    return false;
  for (rest = field (template, TEMPLATE_ENTRIES); scm_is_pair (rest);
       rest = SCM_CDR (rest))
    {
      SCM entry = SCM_CAR (rest);
      SCM *slot = slot_in (frame, field (entry, ENTRY_SLOT));
      if (!scm_is_eq (field (*slot, PLACEMENT), field (entry, ENTRY_PLACEMENT))
          || !(scm_is_false (field (entry, ENTRY_OPERATION))
                   ? match_leaf (entry, slot)
                   : match_node (entry, slot, frame)))
        return false;
    }

  for (rest = field (template, TEMPLATE_LITERALS); scm_is_pair (rest);
       rest = SCM_CDR (rest))
    *slot_in (frame, SCM_CAAR (rest)) = SCM_CDAR (rest);
  for (rest = field (template, TEMPLATE_PINS); scm_is_pair (rest);
       rest = SCM_CDR (rest))
    if (!scm_is_eq (*slot_in (frame, SCM_CAAR (rest)), SCM_CDAR (rest)))
      return false;
  for (rest = field (template, TEMPLATE_TIES); scm_is_pair (rest);
       rest = SCM_CDR (rest))
    if (scm_is_false (scm_eqv_p (*slot_in (frame, SCM_CAAR (rest)),
                                 *slot_in (frame, SCM_CDAR (rest)))))
      return false;
  return true;
}

static inline size_t
frame_size (SCM template)
{
  return (size_t)SCM_I_INUM (field (template, TEMPLATE_SIZE));
}

/* Return the frame for the list of morphisms ROOTS, or #f if they don't fit. */
PRIMITIVE ("%match-template", 2, match_template, (SCM template, SCM roots))
{
  SCM frame = scm_c_make_vector (frame_size (template), SCM_BOOL_F);

  return fill_frame (template, roots, SCM_I_VECTOR_WELTS (frame)) ? frame
                                                                  : SCM_BOOL_F;
}

/* Give FRAME's nodes their RESULTS, as records of BUFFER_TYPE, and mark those
   in the slots DROPPED as computed.  */
static void
deliver (SCM results, SCM dropped, SCM *frame, SCM buffer_type)
{
  for (; scm_is_pair (results); results = SCM_CDR (results))
    {
      SCM result = SCM_CAR (results);
      SCM node = *slot_in (frame, field (result, RESULT_SLOT));
      if (scm_is_true (field (result, RESULT_SIBLING)))
        node
            = scm_list_ref (field (node, MARK), field (result, RESULT_SIBLING));
      if (scm_is_true (field (node, BUFFER)))
        continue;

      SCM buffer[BUFFER_FIELDS]
          = { [BUFFER_STORAGE]
              = *slot_in (frame, field (result, RESULT_STORAGE_SLOT)),
              [BUFFER_OFFSET] = SCM_INUM0,
              [BUFFER_STRIDES] = field (result, RESULT_STRIDES),
              [BUFFER_PRIVATE] = field (result, RESULT_PRIVATE) };
      SCM operands = field (node, OPERANDS);
      set_field (node, BUFFER,
                 make_record (buffer_type, buffer, BUFFER_FIELDS));
      set_field (node, OPERANDS, SCM_EOL);
      for (; scm_is_pair (operands); operands = SCM_CDR (operands))
        add_readers (SCM_CAR (operands), -1);
      set_field (node, ARGUMENT, SCM_BOOL_F);
      set_field (node, HASH, field (result, RESULT_HASH));
      set_field (node, DEPTH, SCM_INUM0);
      set_field (node, WEIGHT, field (result, RESULT_WEIGHT));
    }
  for (; scm_is_pair (dropped); dropped = SCM_CDR (dropped))
    set_field (*slot_in (frame, SCM_CAR (dropped)), MARK, computed_mark ());
}

PRIMITIVE ("%deliver!", 4, deliver_results,
           (SCM results, SCM dropped, SCM frame, SCM buffer_type))
{
  deliver (results, dropped, SCM_I_VECTOR_WELTS (frame), buffer_type);
  return SCM_UNSPECIFIED;
}

/* As plan-valid?.  */
static inline bool
is_valid (SCM plan)
{
  for (SCM rest = field (plan, PLAN_DEPENDENCIES); scm_is_pair (rest);
       rest = SCM_CDR (rest))
    if (scm_is_false (
            scm_eqv_p (scm_call_0 (SCM_CAAR (rest)), SCM_CDAR (rest))))
      return false;
  return true;
}

/* Realize ROOTS by PLAN, if it serves them.  Returns as %realize-cached.  */
static SCM
try_plan (SCM plan, SCM roots, SCM threads, SCM buffer_type)
{
  SCM template = field (plan, PLAN_TEMPLATE);
  size_t count = frame_size (template);

  if (count > SMALL_FRAME || scm_is_pair (field (plan, PLAN_OVERWRITES))
      || !is_valid (plan))
    return SCM_BOOL_F;

  /* A slot to spare might keep the storage of an earlier run alive.  */
  SCM *slots = __builtin_alloca (count * sizeof (scm_t_bits));
  for (size_t i = 0; i < count; i++)
    slots[i] = SCM_BOOL_F;
  if (!fill_frame (template, roots, slots))
    return SCM_BOOL_F;

  struct slots frame = { slots, count, SCM_BOOL_F };
  SCM failure = run_plan_on (field (plan, PLAN_POINTER), &frame, threads,
                             field (plan, PLAN_HOST), SCM_BOOL_F, SCM_EOL);
  if (scm_is_true (failure))
    return scm_list_3 (plan, slots_vector (&frame), failure);
  deliver (field (plan, PLAN_RESULTS), field (plan, PLAN_DROPPED), frame.slots,
           buffer_type);
  return SCM_BOOL_T;
}

/* Find a plan for the list ROOTS in the BUCKETS of (morph engine cache), run it
   and deliver its results, all without returning to Scheme.  Returns #t; or the
   list (plan frame failure); or #f if nothing was done, because there is no
   such plan, or it is large, or it may overwrite an input, or a root is
   concrete, tagged or quantized.  */
PRIMITIVE ("%realize-cached", 4, realize_cached,
           (SCM buckets, SCM roots, SCM threads, SCM buffer_type))
{
  int64_t hash = 0;
  SCM outcome = SCM_BOOL_F;

  for (SCM rest = roots; scm_is_pair (rest); rest = SCM_CDR (rest))
    {
      SCM root = SCM_CAR (rest);
      if (scm_is_true (field (root, BUFFER)) || scm_is_true (field (root, TAG))
          || is_quantized (root))
        return SCM_BOOL_F;
      hash = mix_hash (hash, field (root, HASH));
    }
  for (SCM rest = SCM_SIMPLE_VECTOR_REF (
           buckets,
           (uint32_t)hash % (uint32_t)SCM_SIMPLE_VECTOR_LENGTH (buckets));
       scm_is_pair (rest) && scm_is_false (outcome); rest = SCM_CDR (rest))
    if (scm_is_eq (SCM_CAAR (rest), SCM_I_MAKINUM (hash)))
      outcome = try_plan (SCM_CDAR (rest), roots, threads, buffer_type);
  return outcome;
}
