/* Picking, in constant time, the new nodes that the engine should look at; see
   (morph run growth) and (morph run lingering).
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "core/layout.h"
#include "guile/graph/graph.h"
#include "guile/runtime/collector.h"

#include <gc/gc.h>

enum
{
  /* A node lingers if it holds this many bytes, and this many times its own. */
  LEAST_HELD = 2048,
  LEAST_SHRINKAGE = 16,
  TINY_BYTES = 128, /* As in (morph run lingering).  */
  /* After this many with no new storage, they only hold what others do.  */
  MOST_IDLE = 32,
  /* That does not go for a deeper one, which a cut may leave holding more.  */
  DEEP = 16,
  /* A graph this small is quicker to walk than to show to Scheme.  */
  FEW_STEPS = 96,
  /* A reader of this much of a revision is computed before that is replaced. */
  MUCH_OF_REVISION = 32 << 10
};

struct graph_limits limits = { .depth = INT64_MAX, .weight = INT64_MAX };
_Atomic int64_t graph_clock, storage_loans;

/* Threads may lose updates of these.  */
static unsigned idle;
static int64_t last_loans, last_birth;
static GC_word last_collection;

PRIMITIVE ("%set-limits!", 7, set_limits,
           (SCM depth, SCM weight, SCM tend, SCM hasten, SCM review,
            SCM lacks_value, SCM planning))
{
  limits.planning = planning;
  limits.tend = tend;
  limits.hasten = hasten;
  limits.review = review;
  limits.lacks_value = lacks_value;
  limits.present_depth = depth;
  limits.depth = scm_to_int64 (scm_fluid_ref (depth));
  limits.weight = scm_to_int64 (weight);
  return SCM_UNSPECIFIED;
}

/* The limit on the depth of NODE.  The fluid is read only if it matters.  */
static inline int64_t
depth_limit (SCM node)
{
  return fixnum_value (field (node, DEPTH)) <= limits.depth
             ? limits.depth
             : fixnum_value (scm_fluid_ref (limits.present_depth));
}

/* Whether OPERAND is deep, and has other readers than NODE.  */
static bool
is_read_again (SCM operand, SCM node)
{
  int64_t others = fixnum_value (field (operand, READERS));

  if (fixnum_value (field (operand, DEPTH)) <= depth_limit (operand))
    return false;
  for (SCM rest = field (node, OPERANDS); scm_is_pair (rest);
       rest = SCM_CDR (rest))
    others -= scm_is_eq (SCM_CAR (rest), operand)
              * (1 + scm_ilength (field (node, TRACES)));
  return others > 0;
}

PRIMITIVE ("%read-again?", 2, read_again, (SCM operand, SCM node))
{
  return scm_from_bool (is_read_again (operand, node));
}

static bool
is_overgrown (SCM node, int64_t limit)
{
  int64_t depth = fixnum_value (field (node, DEPTH));
  int64_t birth = fixnum_value (field (node, BIRTH));

  if (depth <= limit && fixnum_value (field (node, WEIGHT)) <= limits.weight)
    return false;
  /* A weight counts shared terms many times over, but a graph cannot have
     gained more than has been allocated since it was last looked at.  */
  if (depth > 2 * limit
      || (depth > limit + DEEP && birth >= 0 && birth < limits.doubt)
      || (fixnum_value (field (node, WEIGHT)) > limits.weight
          && (birth < 0
                  ? depth % 4 == 0
                  : fixnum_value (clock_now ()) - birth > limits.weight / 4)))
    return true;
  for (SCM rest = field (node, OPERANDS); depth > limit && scm_is_pair (rest);
       rest = SCM_CDR (rest))
    if (is_read_again (SCM_CAR (rest), node))
      return true;
  return false;
}

/* Summarize the graph of NODE again, unless that takes more than *STEPS.  */
static bool
refresh_within (SCM node, int *steps)
{
  SCM operands = field (node, OPERANDS);

  for (SCM rest = operands; scm_is_pair (rest); rest = SCM_CDR (rest))
    if (--*steps < 0 || !refresh_within (SCM_CAR (rest), steps))
      return false;
  if (scm_is_pair (operands) && scm_is_false (field (node, BUFFER)))
    summarize_operands (fields_of (node));
  return true;
}

/* Whether NODE only seemed overgrown, by summaries from before a cut.  A
   gradient builds many such nodes on the values of its way forward.  */
static bool
was_stale (SCM node, int64_t limit)
{
  int steps = FEW_STEPS;
  bool was_deep = fixnum_value (field (node, DEPTH)) > limit;

  if (!refresh_within (node, &steps))
    return false;
  if (was_deep)
    limits.doubt = ++graph_clock;
  return !is_overgrown (node, limit);
}

/* Whether NODE is past the limit on depth, and not by stale summaries.  */
PRIMITIVE ("%too-deep?", 1, too_deep, (SCM node))
{
  if (fixnum_value (field (node, DEPTH)) > depth_limit (node))
    refresh_within (node, &(int){ FEW_STEPS });
  return scm_from_bool (fixnum_value (field (node, DEPTH))
                        > depth_limit (node));
}

static inline bool
shrinks (SCM node, int64_t most_bytes)
{
  int64_t weight = fixnum_value (field (node, WEIGHT));
  SCM operands = field (node, OPERANDS),
      cost = field (field (node, OPERATION), PRIMITIVE_COST);

  return weight >= LEAST_HELD && scm_is_pair (operands) && is_fixnum (cost)
         && (fixnum_value (cost) > 0
             || (SCM_SIMPLE_VECTOR_LENGTH (field (node, SHAPE)) == 0
                 && SCM_SIMPLE_VECTOR_LENGTH (field (SCM_CAR (operands), SHAPE))
                        > 0))
         && scm_is_symbol (field (node, DTYPE))
         && layout_bytes (field (node, DTYPE), field (node, SHAPE))
                <= min64 (weight / LEAST_SHRINKAGE, most_bytes);
}

/* Whether NODE reads much of a revision, within a number of LEVELS.  */
static bool
reads_revision (SCM node, int levels)
{
  SCM buffer = field (node, BUFFER);

  if (fixnum_value (field (node, WEIGHT)) < MUCH_OF_REVISION)
    return false;
  if (scm_is_true (buffer))
    return is_record (field (buffer, BUFFER_STORAGE), REVISION_RECORD);
  for (SCM rest = field (node, OPERANDS); levels > 0 && scm_is_pair (rest);
       rest = SCM_CDR (rest))
    if (reads_revision (SCM_CAR (rest), levels - 1))
      return true;
  return false;
}

static bool
lacks_value (SCM node)
{
  return is_traced (node)
         && scm_is_true (scm_call_1 (limits.lacks_value, node));
}

/* Watch NODE.  After a collection, have the survivors reviewed.  */
static void
watch (SCM node, int64_t birth)
{
  int64_t before = last_birth;

  weak_queue_add (0, node, last_birth = birth);
  if (last_collection != GC_get_gc_no ())
    {
      last_collection = GC_get_gc_no ();
      scm_call_1 (limits.review, scm_from_int64 (before));
    }
}

/* One queue has the new nodes, and the other the OLD.  */
PRIMITIVE ("%watch!", 3, watch_again, (SCM old, SCM node, SCM birth))
{
  weak_queue_add (scm_is_true (old), node, scm_to_int64 (birth));
  return SCM_UNSPECIFIED;
}

PRIMITIVE ("%take-watched!", 1, take_watched, (SCM old))
{
  return weak_queue_take (scm_is_true (old));
}

void
consider_node (SCM node)
{
  int64_t limit = depth_limit (node);

  if (is_overgrown (node, limit) && !was_stale (node, limit))
    scm_call_1 (limits.tend, node);
  /* The results of a deep gradient are realized when it ends.  */
  if (scm_is_true (field (node, BUFFER))
      || !shrinks (node, limit > limits.depth ? TINY_BYTES : INT64_MAX)
      || !limits.review || scm_is_true (scm_fluid_ref (limits.planning))
      || lacks_value (node))
    return;

  bool deep = fixnum_value (field (node, DEPTH)) > DEEP;
  int64_t loans = storage_loans;
  if (!deep && reads_revision (node, 3))
    {
      scm_call_1 (limits.hasten, node);
      return;
    }
  idle = last_loans == loans ? idle + 1 : 0;
  last_loans = loans;
  if (deep || idle <= MOST_IDLE)
    watch (node, graph_clock);
}

PRIMITIVE ("%consider-node!", 1, consider, (SCM node))
{
  consider_node (node);
  return SCM_UNSPECIFIED;
}
