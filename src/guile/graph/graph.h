/* The nodes of graphs, as C sees them.  What is done to them on every
   realization is here and not in Scheme, where it took most of the time of an
   operation on small arrays.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_GUILE_GRAPH_GRAPH_H
#define MORPH_GUILE_GRAPH_GRAPH_H

#include "guile/extension.h"
#include "guile/runtime/records.h"

extern struct graph_symbols
{
  SCM assemble, quantized, weak, donation, private, own, aliased, zero, nonzero,
      slice, any_reals;
} symbols;

static inline bool
is_made_by (SCM node, SCM name)
{
  SCM primitive = field (node, OPERATION);

  return scm_is_true (primitive)
         && scm_is_eq (field (primitive, PRIMITIVE_NAME), name);
}

/* As present-value.  */
static inline SCM
present_value (SCM size)
{
  return is_record (size, SIZE_RECORD) ? field (size, SIZE_VALUE) : size;
}

/* What a new node's operands and data may have; (morph graph build) repeats
   these.  */
enum finding
{
  FOUND_DONATED = 1,
  FOUND_EXPOSED = 2,
  FOUND_TRACED = 4,
  FOUND_SIZE = 8,
  FOUND_TRACED_SIZE = 16, /* Or some other reason to look for traces.  */
  FOUND_COMPOUND_SIZE = 32
};

/* The findings about the sizes in the pairs and vectors of DATUM.  */
int survey_sizes (SCM datum);

/* The morphism that NODE is a view of, or else NODE.  */
static inline SCM
base_of (SCM node)
{
  SCM buffer = field (node, BUFFER);
  SCM base = scm_is_true (buffer) ? field (buffer, BUFFER_BASE) : SCM_BOOL_F;

  return scm_is_true (base) ? base : node;
}

static inline bool
is_traced (SCM node)
{
  return scm_is_pair (field (node, TRACES));
}

/* Whether NODE is donated, quantized or exposed.  */
static inline bool
is_irregular (SCM node)
{
  SCM buffer = field (base_of (node), BUFFER);

  return scm_is_true (field (node, DONATED))
         || (scm_is_true (buffer) ? scm_is_true (field (buffer, BUFFER_LIVE))
                                  : is_made_by (node, symbols.quantized));
}

/* Whether NODE needs Scheme's attention.  */
static inline bool
is_unusual (SCM node)
{
  return is_traced (node) || is_irregular (node);
}

/* Threads may lose an update.  That can only cost a copy, or give a pending
   reader a `donated' error.  */
static inline void
add_readers (SCM node, int count)
{
  node = base_of (node);
  set_field (node, READERS,
             make_fixnum (fixnum_value (field (node, READERS)) + count));
}

/* As mix-hash.  */
static inline int64_t
mix_hash (int64_t hash, SCM number)
{
  return (hash * 33 + (hash >> 19) + fixnum_value (number)) & 0xfffffff;
}

/* Mix the vector SIZES into HASH.  All run-time lengths hash alike.  */
static inline int64_t
hash_sizes (int64_t hash, SCM sizes)
{
  for (size_t i = 0; i < SCM_SIMPLE_VECTOR_LENGTH (sizes); i++)
    {
      SCM size = SCM_SIMPLE_VECTOR_REF (sizes, i);
      hash = mix_hash (hash, is_fixnum (size) ? size : SCM_INUM1);
    }
  return hash;
}

/* The present bytes of an array of DTYPE and SHAPE, up to HEAVIEST.  */
int64_t layout_bytes (SCM dtype, SCM shape);

/* Return a morphism over BUFFER.  */
SCM make_concrete (SCM dtype, SCM shape, SCM placement, SCM buffer);

/* As make-variable-size, with no name.  */
SCM make_variable_size (SCM value);

/* It moves on by the bytes of each storage that is made.  */
extern _Atomic int64_t graph_clock;

/* How many large storages have been made.  */
extern _Atomic int64_t storage_loans;

static inline SCM
clock_now (void)
{
  return make_fixnum (
      atomic_load_explicit (&graph_clock, memory_order_relaxed));
}

/* The hash of a concrete morphism that a plan has given DTYPE and SHAPE.  */
SCM result_hash (SCM dtype, SCM shape);

#define HEAVIEST ((int64_t)1 << 58)

/* Set the hash, depth, weight and birth among an abstract node's FIELDS, from
   its seed and its operands.  */
static inline void
summarize_operands (SCM *fields)
{
  int64_t hash = fixnum_value (fields[SEED]), depth = 0, weight = 0;
  int64_t birth = fixnum_value (fields[BIRTH]);

  for (SCM rest = fields[OPERANDS]; scm_is_pair (rest); rest = SCM_CDR (rest))
    {
      SCM operand = SCM_CAR (rest);
      int64_t below = fixnum_value (field (operand, DEPTH));
      hash = mix_hash (hash, field (operand, HASH));
      if (birth >= 0 && below > 0
          && (below > depth || fixnum_value (field (operand, BIRTH)) < 0))
        birth = fixnum_value (field (operand, BIRTH));
      if (below > depth)
        depth = below;
      weight += fixnum_value (field (operand, WEIGHT));
      if (weight > HEAVIEST)
        weight = HEAVIEST;
    }
  fields[HASH] = make_fixnum (hash);
  fields[DEPTH] = make_fixnum (depth + 1);
  fields[WEIGHT] = make_fixnum (weight);
  fields[BIRTH] = make_fixnum (birth);
}

static inline int64_t
roots_hash (SCM roots)
{
  int64_t hash = 0;

  for (; scm_is_pair (roots); roots = SCM_CDR (roots))
    hash = mix_hash (hash, field (SCM_CAR (roots), HASH));
  return hash;
}

/* Do that again for each node in the graph of the list ROOTS.  Summaries go
   stale where an operand is realized after its reader was built.  */
void refresh_graph (SCM roots);

extern struct graph_limits
{
  int64_t depth, weight;
  /* When a depth was last found to be too great.  Older ones may be too.  */
  _Atomic int64_t doubt;
  /* The procedures for a node that is overgrown, for one that should not wait,
     and for those that linger; and the test without-value?.  */
  SCM tend, hasten, review, lacks_value;
  SCM planning; /* The fluid that is true while nothing may be computed.  */
  /* The fluid with the depth that is in force, which is DEPTH or more.  */
  SCM present_depth;
} limits;

/* Have the engine look at the new, abstract NODE, if that is worth while.  */
void consider_node (SCM node);

static inline SCM *
slot_in (SCM *frame, SCM slot)
{
  return &frame[fixnum_value (slot)];
}

static inline size_t
frame_size (SCM template)
{
  return SCM_SIMPLE_VECTOR_LENGTH (field (template, TEMPLATE_INITIAL));
}

/* Those of formulas, in the order of (morph plan template).  */
enum operator
{
  OPERATOR_SAME,
  OPERATOR_QUOTIENT,
  OPERATOR_MIN,
  OPERATOR_MAX
};

/* Fill FRAME for the list ROOTS, and return whether they fit TEMPLATE.  */
bool fill_frame (SCM template, SCM roots, SCM *frame);

/* Give FRAME, which is a copy of the initial one, the integer VALUES for the
   roots of a TEMPLATE that has no entries, and return whether they fit.  */
bool refit_frame (SCM template, const SCM *values, SCM *frame);

/* How many branches are being traced, on any thread.  */
extern _Atomic int open_branches;

/* The arguments of a run: COUNT SLOTS, which are VECTOR's unless that is #f. */
struct slots
{
  SCM *slots;
  size_t count;
  SCM vector;
};

/* Return FRAME's vector, which is made now if there is none.  */
SCM slots_vector (struct slots *frame);

/* Whether a plan has computed NODE and dropped it.  */
static inline bool
was_computed (SCM node)
{
  return is_record (field (node, REUSE), OMISSION_RECORD);
}

/* As %run-plan.  */
SCM run_plan_on (SCM pointer, struct slots *slots, SCM threads, SCM host,
                 SCM seconds);

#endif
