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
  SCM computed, quantized, weak, donation, private, own, aliased, zero, nonzero;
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
  FOUND_TRACED_SIZE = 16, /* Or one of a trace that has ended.  */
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

/* Whether NODE is donated, traced, quantized or exposed, and so needs Scheme's
   attention.  */
static inline bool
is_unusual (SCM node)
{
  SCM buffer = field (base_of (node), BUFFER);

  return scm_is_true (field (node, DONATED))
         || scm_is_pair (field (node, TRACES))
         || (scm_is_true (buffer) ? scm_is_true (field (buffer, BUFFER_LIVE))
                                  : is_made_by (node, symbols.quantized));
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

/* Set the hash, depth and weight among a new node's FIELDS, from its seed and
   its operands.  */
static inline void
summarize_operands (SCM *fields)
{
  const int64_t heaviest = (int64_t)1 << 58;
  int64_t hash = fixnum_value (fields[SEED]), depth = 0, weight = 0;

  for (SCM rest = fields[OPERANDS]; scm_is_pair (rest); rest = SCM_CDR (rest))
    {
      SCM operand = SCM_CAR (rest), bytes = field (operand, WEIGHT);
      hash = mix_hash (hash, field (operand, HASH));
      if (fixnum_value (field (operand, DEPTH)) > depth)
        depth = fixnum_value (field (operand, DEPTH));
      weight += is_fixnum (bytes) ? fixnum_value (bytes) : heaviest;
      if (weight > heaviest)
        weight = heaviest;
    }
  fields[HASH] = make_fixnum (hash);
  fields[DEPTH] = make_fixnum (depth + 1);
  fields[WEIGHT] = make_fixnum (weight);
}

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

/* Fill FRAME for the list ROOTS, and return whether they fit TEMPLATE.  */
bool fill_frame (SCM template, SCM roots, SCM *frame);

/* The arguments of a run: COUNT SLOTS, which are VECTOR's unless that is #f. */
struct slots
{
  SCM *slots;
  size_t count;
  SCM vector;
};

/* Return FRAME's vector, which is made now if there is none.  */
SCM slots_vector (struct slots *frame);

/* As %run-plan.  */
SCM run_plan_on (SCM pointer, struct slots *slots, SCM threads, SCM host,
                 SCM seconds);

#endif
