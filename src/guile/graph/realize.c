/* Running a known plan without returning to Scheme, and giving nodes their
   results.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "guile/graph/graph.h"

enum
{
  /* A frame with more slots is not put on the stack.  */
  SMALL_FRAME = 512,
  SHALLOW = 32,
  /* The runs for which a plan keeps a value, once another has needed that.  */
  REGRET = 1000,
  /* It stops keeping more at this many bytes.  */
  REGRETTED_BYTES = 512 << 20
};

/* Return the row-major strides of NODE, and set *BYTES to what it takes.  */
static SCM
present_layout (SCM node, SCM *bytes)
{
  SCM shape = field (node, SHAPE);
  size_t rank = SCM_SIMPLE_VECTOR_LENGTH (shape);
  SCM strides = scm_c_make_vector (rank, SCM_INUM0);
  int64_t stride = 1;

  while (rank-- > 0)
    {
      int64_t extent
          = fixnum_value (present_value (SCM_SIMPLE_VECTOR_REF (shape, rank)));
      SCM_SIMPLE_VECTOR_SET (strides, rank, make_fixnum (stride));
      stride *= extent > 0 ? extent : 1;
    }
  *bytes
      = make_fixnum (layout_bytes (field (node, DTYPE), field (node, SHAPE)));
  return strides;
}

/* Make NODE concrete, with the storage that FRAME has for RESULT.  */
static inline void
give_storage (SCM node, SCM result, SCM *frame)
{
  SCM operands = field (node, OPERANDS);
  SCM strides = field (result, RESULT_STRIDES);
  SCM weight = field (result, RESULT_WEIGHT);

  if (scm_is_false (strides))
    strides = present_layout (node, &weight);

  SCM buffer[BUFFER_FIELDS]
      = { [BUFFER_STORAGE]
          = *slot_in (frame, field (result, RESULT_STORAGE_SLOT)),
          [BUFFER_OFFSET] = SCM_INUM0,
          [BUFFER_STRIDES] = strides,
          [BUFFER_BASE] = SCM_BOOL_F,
          [BUFFER_ACCESS] = scm_is_true (field (result, RESULT_PRIVATE))
                                ? symbols.private
                                : symbols.aliased,
          [BUFFER_LIVE] = SCM_BOOL_F };
  set_field (node, BUFFER, make_record (BUFFER_RECORD, buffer, BUFFER_FIELDS));
  set_field (node, OPERANDS, SCM_EOL);
  for (; scm_is_pair (operands); operands = SCM_CDR (operands))
    add_readers (SCM_CAR (operands), -1);
  if (was_computed (node)
      && scm_is_true (field (field (node, REUSE), OMISSION_REGRET)))
    set_field (field (node, REUSE), OMISSION_REGRET, make_fixnum (REGRET));
  set_field (node, ARGUMENT, SCM_BOOL_F);
  set_field (node, HASH, field (result, RESULT_HASH));
  set_field (node, DEPTH, SCM_INUM0);
  set_field (node, WEIGHT, weight);
}

/* Give FRAME's nodes their RESULTS, and tell the others of their omissions, the
   list DROPPED.  Returns #t.  */
static SCM
deliver (SCM results, SCM dropped, SCM *frame)
{
  for (; scm_is_pair (results); results = SCM_CDR (results))
    {
      SCM result = SCM_CAR (results), sibling = field (result, RESULT_SIBLING);
      SCM node = *slot_in (frame, field (result, RESULT_SLOT));
      if (scm_is_true (sibling))
        node = scm_list_ref (field (node, RESULTS), sibling);
      if (scm_is_false (field (node, BUFFER)))
        give_storage (node, result, frame);
    }
  for (; scm_is_pair (dropped); dropped = SCM_CDR (dropped))
    {
      SCM node = *slot_in (frame, field (SCM_CAR (dropped), OMISSION_SLOT));
      if (!scm_is_symbol (field (node, REUSE)))
        set_field (node, REUSE, SCM_CAR (dropped));
    }
  return SCM_BOOL_T;
}

/* Return the list ROOTS, with those nodes of FRAME in front whose omission from
   the list DROPPED has been regretted.  */
static SCM
with_regretted (SCM roots, SCM dropped, SCM *frame)
{
  for (int64_t bytes = 0; scm_is_pair (dropped) && bytes < REGRETTED_BYTES;
       dropped = SCM_CDR (dropped))
    {
      SCM omission = SCM_CAR (dropped),
          regret = field (omission, OMISSION_REGRET);
      if (!is_fixnum (regret) || fixnum_value (regret) <= 0
          || scm_is_symbol (
              field (*slot_in (frame, field (omission, OMISSION_SLOT)), REUSE)))
        continue;
      set_field (omission, OMISSION_REGRET,
                 make_fixnum (fixnum_value (regret) - 1));
      roots
          = scm_cons (*slot_in (frame, field (omission, OMISSION_SLOT)), roots);
      bytes += layout_bytes (field (SCM_CAR (roots), DTYPE),
                             field (SCM_CAR (roots), SHAPE));
    }
  return roots;
}

PRIMITIVE ("%with-regretted", 3, add_regretted,
           (SCM roots, SCM dropped, SCM frame))
{
  return with_regretted (roots, dropped, vector_slots (frame));
}

PRIMITIVE ("%deliver!", 3, deliver_results,
           (SCM results, SCM dropped, SCM frame))
{
  return deliver (results, dropped, vector_slots (frame));
}

/* Return the list of copies of MODELS that have the RESULTS in FRAME.  */
static SCM
make_outputs (SCM results, SCM models, SCM *frame)
{
  SCM outputs = SCM_EOL;

  for (SCM *end = &outputs; scm_is_pair (models); end = SCM_CDRLOC (*end),
           models = SCM_CDR (models), results = SCM_CDR (results))
    {
      SCM node = make_record (MORPHISM_RECORD, fields_of (SCM_CAR (models)),
                              MORPHISM_FIELDS);
      give_storage (node, SCM_CAR (results), frame);
      *end = scm_cons (node, SCM_EOL);
    }
  return outputs;
}

PRIMITIVE ("%make-outputs", 3, outputs_of, (SCM results, SCM models, SCM frame))
{
  return make_outputs (results, models, vector_slots (frame));
}

/* As plan-valid?.  */
static inline bool
is_valid (SCM plan)
{
  for (SCM rest = field (plan, PLAN_DEPENDENCIES); scm_is_pair (rest);
       rest = SCM_CDR (rest))
    if (!scm_is_eq (SCM_VARIABLE_REF (SCM_CAAR (rest)), SCM_CDAR (rest)))
      return false;
  return true;
}

/* Run PLAN on ROOTS.  Returns #f unless it serves them and overwrites nothing;
   the vector #(plan frame failure) if it fails; and else the outputs like
   MODELS.  Without MODELS, it returns #t once the roots have been realized, or
   a longer list of roots to realize instead.  */
static SCM
try_plan (SCM plan, SCM roots, SCM models, SCM threads)
{
  SCM template = field (plan, PLAN_TEMPLATE);
  struct slots frame = { NULL, frame_size (template), SCM_BOOL_F };

  if (scm_is_pair (field (plan, PLAN_OVERWRITES)) || !is_valid (plan))
    return SCM_BOOL_F;
  if (frame.count > SMALL_FRAME)
    frame.vector = scm_c_make_vector (frame.count, SCM_BOOL_F);
  /* A slot to spare might keep the storage of an earlier run alive.  */
  frame.slots = frame.count > SMALL_FRAME
                    ? vector_slots (frame.vector)
                    : __builtin_alloca (frame.count * sizeof (scm_t_bits) + 1);
  if (!fill_frame (template, roots, frame.slots))
    return SCM_BOOL_F;

  SCM more = with_regretted (roots, field (plan, PLAN_DROPPED), frame.slots);
  if (!scm_is_eq (more, roots))
    return more;

  SCM failure = run_plan_on (field (plan, PLAN_POINTER), &frame, threads,
                             field (plan, PLAN_HOST), SCM_BOOL_F);
  SCM results = field (plan, PLAN_RESULTS);
  SCM outcome
      = scm_is_true (failure)
            ? scm_vector (scm_list_3 (plan, slots_vector (&frame), failure))
        : scm_is_true (models)
            ? make_outputs (results, models, frame.slots)
            : deliver (results, field (plan, PLAN_DROPPED), frame.slots);
  scm_remember_upto_here_1 (frame.vector);
  return outcome;
}

/* Return the hash that the list ROOTS would have if they were built now.  */
PRIMITIVE ("%fresh-hash", 1, fresh_hash, (SCM roots))
{
  refresh_graph (roots);
  return make_fixnum (roots_hash (roots));
}

static SCM
try_bucket (SCM buckets, int64_t hash, SCM roots, SCM threads)
{
  SCM outcome = SCM_BOOL_F;

  for (SCM rest = SCM_SIMPLE_VECTOR_REF (
           buckets,
           (uint32_t)hash % (uint32_t)SCM_SIMPLE_VECTOR_LENGTH (buckets));
       scm_is_pair (rest) && scm_is_false (outcome); rest = SCM_CDR (rest))
    if (scm_is_eq (SCM_CAAR (rest), make_fixnum (hash)))
      outcome = try_plan (SCM_CDAR (rest), roots, SCM_BOOL_F, threads);
  return outcome;
}

/* Like try_bucket.  A hash may be stale, but in a large graph, finding that out
   is left to the caller, which has to survey it anyway.  */
static SCM
try_cache (SCM buckets, SCM roots, SCM threads, bool small)
{
  int64_t hash = roots_hash (roots);
  SCM outcome = try_bucket (buckets, hash, roots, threads);

  if (scm_is_false (outcome) && small
      && fixnum_value (fresh_hash (roots)) != hash)
    outcome = try_bucket (buckets, roots_hash (roots), roots, threads);
  return scm_is_pair (outcome) ? try_cache (buckets, outcome, threads, true)
                               : outcome;
}

/* Realize the list ROOTS by a plan in the BUCKETS of (morph run cache).
   Returns #t, a failure as try_plan does, or #f if it has no plan or a root is
   concrete; or unusual, unless the caller has CHECKED that.  */
PRIMITIVE ("%realize-cached", 4, realize_cached,
           (SCM buckets, SCM roots, SCM threads, SCM checked))
{
  for (SCM rest = roots; scm_is_pair (rest); rest = SCM_CDR (rest))
    if (scm_is_true (field (SCM_CAR (rest), BUFFER))
        || (scm_is_false (checked) && is_unusual (SCM_CAR (rest))))
      return SCM_BOOL_F;
  return try_cache (buckets, roots, threads,
                    scm_is_null (SCM_CDR (roots))
                        && fixnum_value (field (SCM_CAR (roots), DEPTH))
                               <= SHALLOW);
}

/* Run one of a function's PLANS on ARGUMENTS, its arrays and then its run-time
   integers.  Returns as try_plan; #f too if an array is unusual.  */
PRIMITIVE ("%replay", 4, replay,
           (SCM plans, SCM arguments, SCM models, SCM threads))
{
  SCM outcome = SCM_BOOL_F;

  for (SCM rest = arguments; scm_is_pair (rest); rest = SCM_CDR (rest))
    if (is_record (SCM_CAR (rest), MORPHISM_RECORD)
        && is_unusual (SCM_CAR (rest)))
      return SCM_BOOL_F;
  for (; scm_is_pair (plans) && scm_is_false (outcome); plans = SCM_CDR (plans))
    outcome = try_plan (SCM_CAR (plans), arguments, models, threads);
  return outcome;
}
