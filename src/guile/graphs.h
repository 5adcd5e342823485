/* The nodes of graphs, as C sees them.  The enumerations follow the fields of
   the Scheme records that they name.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_GUILE_GRAPHS_H
#define MORPH_GUILE_GRAPHS_H

#include "guile/extension.h"

/* (morph core morphism) */
enum morphism
{
  DTYPE,
  SHAPE,
  PLACEMENT,
  BUFFER,
  OPERATION,
  PARAMS,
  OPERANDS,
  ARGUMENT,
  ORIGIN,
  SEED,
  HASH,
  DEPTH,
  WEIGHT,
  MARK,
  READERS,
  TAG,
  MORPHISM_FIELDS
};

enum buffer
{
  BUFFER_STORAGE,
  BUFFER_OFFSET,
  BUFFER_STRIDES,
  BUFFER_PRIVATE,
  BUFFER_FIELDS
};

enum
{
  HASH_MASK = 0xfffffff
};

/* Other threads realize nodes meanwhile; see (morph core morphism).  */
static inline SCM
field (SCM record, int index)
{
  return __atomic_load_n (&SCM_STRUCT_SLOTS (record)[index], __ATOMIC_ACQUIRE);
}

static inline void
set_field (SCM record, int index, SCM value)
{
  __atomic_store_n (&SCM_STRUCT_SLOTS (record)[index], value, __ATOMIC_RELEASE);
}

static inline SCM
make_record (SCM type, const SCM *fields, int count)
{
  SCM record
      = scm_words (SCM_UNPACK (type) | scm_tc3_struct, (uint32_t)count + 1);
#pragma GCC unroll 16
  for (int i = 0; i < count; i++)
    SCM_STRUCT_SLOT_SET (record, i, fields[i]);
  return record;
}

/* Threads may lose an update.  That can only cost a copy, or give a pending
   reader a `donated' error.  */
static inline void
add_readers (SCM node, int count)
{
  set_field (node, READERS,
             SCM_I_MAKINUM (SCM_I_INUM (field (node, READERS)) + count));
}

/* As quantized?, for an abstract NODE.  */
bool is_quantized (SCM node);

/* As mix-hash.  */
static inline int64_t
mix_hash (int64_t hash, SCM number)
{
  return (hash * 33 + (hash >> 19) + SCM_I_INUM (number)) & HASH_MASK;
}

/* Set the hash, depth and weight among a new node's FIELDS, from its seed and
   its operands.  */
static inline void
summarize_operands (SCM *fields)
{
  const int64_t heaviest = (int64_t)1 << 58;
  int64_t hash = SCM_I_INUM (fields[SEED]), depth = 0, weight = 0;

  for (SCM rest = fields[OPERANDS]; scm_is_pair (rest); rest = SCM_CDR (rest))
    {
      SCM operand = SCM_CAR (rest), bytes = field (operand, WEIGHT);
      hash = mix_hash (hash, field (operand, HASH));
      if (SCM_I_INUM (field (operand, DEPTH)) > depth)
        depth = SCM_I_INUM (field (operand, DEPTH));
      weight += SCM_I_INUMP (bytes) ? SCM_I_INUM (bytes) : heaviest;
      if (weight > heaviest)
        weight = heaviest;
    }
  fields[HASH] = SCM_I_MAKINUM (hash);
  fields[DEPTH] = SCM_I_MAKINUM (depth + 1);
  fields[WEIGHT] = SCM_I_MAKINUM (weight);
}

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
                 SCM seconds, SCM values);

#endif
