/* Matching a graph against a template; see (morph plan template).
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "guile/graph/graph.h"

#include <string.h>

enum
{
  AHEAD = 8
};

/* Put VALUE in SLOT, and return whether that had nothing else.  */
static inline bool
settle (SCM *frame, SCM slot, SCM value)
{
  SCM *place = slot_in (frame, slot);

  if (scm_is_false (*place))
    *place = value;
  return scm_is_eq (*place, value);
}

/* Put NODES in their SLOTS.  One that is already filled is of a shared node. */
static inline bool
link_nodes (SCM *frame, SCM nodes, SCM slots)
{
  for (; scm_is_pair (slots) && scm_is_pair (nodes);
       slots = SCM_CDR (slots), nodes = SCM_CDR (nodes))
    if (!settle (frame, SCM_CAR (slots), SCM_CAR (nodes)))
      return false;
  return scm_is_eq (slots, nodes);
}

/* Give BINDER the value of SIZE, and those of its variables.  If those do not
   play the same parts in both, the binder's formula fails.  */
static bool
bind_size (SCM binder, SCM size, SCM *frame)
{
  SCM slots = field (binder, BINDER_VARIABLES);
  SCM variables = is_record (size, SIZE_RECORD) ? field (size, SIZE_VARIABLES)
                                                : SCM_BOOL_F;

  size = present_value (size);
  if (!is_fixnum (size) || !settle (frame, field (binder, BINDER_SLOT), size))
    return false;
  for (; scm_is_pair (slots) && scm_is_pair (variables);
       slots = SCM_CDR (slots), variables = SCM_CDR (variables))
    if (scm_is_false (*slot_in (frame, SCM_CAR (slots))))
      *slot_in (frame, SCM_CAR (slots)) = present_value (SCM_CAR (variables));
  return true;
}

/* Like equal?, for a PATTERN with binders, and a DATUM with sizes.  */
static bool
match_datum (SCM pattern, SCM datum, SCM *frame)
{
  for (; scm_is_pair (pattern) && scm_is_pair (datum);
       pattern = SCM_CDR (pattern), datum = SCM_CDR (datum))
    if (!match_datum (SCM_CAR (pattern), SCM_CAR (datum), frame))
      return false;
  if (SCM_IMP (pattern))
    return scm_is_eq (pattern, present_value (datum));
  if (is_record (pattern, BINDER_RECORD))
    return bind_size (pattern, datum, frame);
  if (!is_vector (pattern) || !is_vector (datum))
    return scm_is_eq (pattern, datum)
           || scm_is_true (scm_equal_p (pattern, datum));

  size_t count = SCM_SIMPLE_VECTOR_LENGTH (pattern);
  if (count != SCM_SIMPLE_VECTOR_LENGTH (datum))
    return false;
  for (size_t i = 0; i < count; i++)
    if (!scm_is_eq (SCM_SIMPLE_VECTOR_REF (pattern, i),
                    SCM_SIMPLE_VECTOR_REF (datum, i))
        && !match_datum (SCM_SIMPLE_VECTOR_REF (pattern, i),
                         SCM_SIMPLE_VECTOR_REF (datum, i), frame))
      return false;
  return true;
}

static inline bool
match_field (SCM entry, int index, SCM datum, SCM *frame)
{
  SCM pattern = field (entry, index);

  if (scm_is_eq (pattern, datum))
    return true;
  if (!match_datum (pattern, datum, frame))
    return false;
  /* A recipe gives this very datum to the next node too.  */
  if (scm_is_false (field (entry, ENTRY_SIZED)) && !survey_sizes (datum))
    set_field (entry, index, datum);
  return true;
}

static bool
match_leaf (SCM entry, SCM *slot, SCM *frame)
{
  SCM node = *slot, buffer = field (node, BUFFER);

  if (scm_is_false (buffer))
    return false;
  slot[1] = field (buffer, BUFFER_STORAGE);
  slot[2] = field (buffer, BUFFER_OFFSET);
  return is_made_by (node, symbols.donation)
             == scm_is_true (field (entry, ENTRY_DONATION))
         && match_field (entry, ENTRY_STRIDES, field (buffer, BUFFER_STRIDES),
                         frame);
}

static bool
match_node (SCM entry, SCM *slot, SCM *frame)
{
  SCM node = *slot, operands = field (node, OPERANDS);
  SCM argument = field (node, ARGUMENT);
  SCM count = field (entry, ENTRY_ARGUMENTS);

  if (scm_is_true (field (node, BUFFER))
      || !scm_is_eq (field (node, OPERATION), field (entry, ENTRY_OPERATION))
      || was_computed (node) != scm_is_true (field (entry, ENTRY_COMPUTED))
      || !match_field (entry, ENTRY_PARAMS, field (node, PARAMS), frame))
    return false;

  if (scm_is_false (count) && scm_is_true (argument))
    return false;
  if (scm_is_eq (count, SCM_BOOL_T))
    slot[1] = present_value (argument);
  else if (scm_is_true (count))
    for (int i = 1; i <= fixnum_value (count) && scm_is_pair (argument);
         i++, argument = SCM_CDR (argument))
      slot[i] = present_value (SCM_CAR (argument));
  return link_nodes (frame, operands, field (entry, ENTRY_LINKS));
}

static inline bool
match_entry (SCM entry, SCM *frame)
{
  SCM *slot = slot_in (frame, field (entry, ENTRY_SLOT)), node = *slot;

  return is_record (node, MORPHISM_RECORD)
         && scm_is_eq (field (node, PLACEMENT), field (entry, ENTRY_PLACEMENT))
         && (scm_is_false (field (entry, ENTRY_OPERATION))
                 ? match_leaf (entry, slot, frame)
                 : match_node (entry, slot, frame))
         && match_field (entry, ENTRY_DTYPE, field (node, DTYPE), frame)
         && match_field (entry, ENTRY_SHAPE, field (node, SHAPE), frame);
}

/* A plan's kernels have usually pushed its template out of the cache, so each
   entry is fetched ahead, and then its links.  */
static inline bool
match_entries (SCM entries, SCM *frame)
{
  const SCM *slots = vector_slots (entries);

  for (size_t i = 0, count = SCM_SIMPLE_VECTOR_LENGTH (entries); i < count; i++)
    {
      if (i + 2 * AHEAD < count)
        {
          const SCM *fields = fields_of (slots[i + 2 * AHEAD]);
          __builtin_prefetch (fields - 1);
          __builtin_prefetch (fields + ENTRY_LINKS);
          __builtin_prefetch (fields + ENTRY_PARAMS);
          __builtin_prefetch (
              SCM_UNPACK_POINTER (field (slots[i + AHEAD], ENTRY_LINKS)));
        }
      if (!match_entry (slots[i], frame))
        return false;
    }
  return true;
}

/* Return the sum of the list TERMS, which is an integer unless a slot is empty.
 */
static inline SCM
evaluate (SCM terms, SCM *frame)
{
  SCM sum = SCM_INUM0;

  for (; scm_is_pair (terms); terms = SCM_CDR (terms))
    {
      SCM product = SCM_CAAR (terms);
      for (SCM rest = SCM_CDAR (terms); scm_is_pair (rest);
           rest = SCM_CDR (rest))
        {
          SCM factor = *slot_in (frame, SCM_CAR (rest));
          if (scm_is_false (factor))
            return factor;
          product = multiply_integers (product, factor);
        }
      sum = add_integers (sum, product);
    }
  return sum;
}

/* Return the value of FORMULA, or #f unless that is a fixnum.  */
static inline SCM
formula_value (SCM formula, SCM *frame)
{
  int64_t operator= fixnum_value (SCM_CADR (formula));
  SCM a = evaluate (SCM_CADDR (formula), frame);

  if (!is_fixnum (a) || operator== OPERATOR_SAME)
    return is_fixnum (a) ? a : SCM_BOOL_F;

  SCM b = evaluate (SCM_CDDDR (formula), frame);
  if (!is_fixnum (b))
    return SCM_BOOL_F;
  if (operator!= OPERATOR_QUOTIENT)
    return (fixnum_value (a) < fixnum_value (b)) == (operator== OPERATOR_MIN)
               ? a
               : b;
  return fixnum_value (b) > 0
             ? make_fixnum (fixnum_value (a) / fixnum_value (b))
             : SCM_BOOL_F;
}

static bool
apply_formula (SCM formula, SCM *frame)
{
  SCM value = formula_value (formula, frame);

  return scm_is_true (value) && settle (frame, SCM_CAR (formula), value);
}

static inline bool
apply_formula_anew (SCM formula, SCM *frame)
{
  return scm_is_true (*slot_in (frame, SCM_CAR (formula))
                      = formula_value (formula, frame));
}

static bool
guard_holds (SCM guard, SCM *frame)
{
  SCM value = evaluate (SCM_CDR (guard), frame);

  if (scm_is_false (value))
    return false;
  if (scm_is_eq (SCM_CAR (guard), symbols.zero))
    return scm_is_eq (value, SCM_INUM0);
  if (scm_is_eq (SCM_CAR (guard), symbols.nonzero))
    return !scm_is_eq (value, SCM_INUM0);
  return is_fixnum (value) ? fixnum_value (value) >= 0
                           : scm_is_true (scm_positive_p (value));
}

static inline bool
pin_holds (SCM pin, SCM *frame)
{
  return scm_is_eq (*slot_in (frame, SCM_CAR (pin)), SCM_CDR (pin));
}

static inline bool
tie_holds (SCM tie, SCM *frame)
{
  return scm_is_true (scm_eqv_p (*slot_in (frame, SCM_CAR (tie)),
                                 *slot_in (frame, SCM_CDR (tie))));
}

static inline bool
every (bool (*holds) (SCM item, SCM *frame), SCM list, SCM *frame)
{
  for (; scm_is_pair (list); list = SCM_CDR (list))
    if (!holds (SCM_CAR (list), frame))
      return false;
  return true;
}

bool
fill_frame (SCM template, SCM roots, SCM *frame)
{
  memcpy (frame, vector_slots (field (template, TEMPLATE_INITIAL)),
          frame_size (template) * sizeof (scm_t_bits));
  return link_nodes (frame, roots, field (template, TEMPLATE_ROOTS))
         && match_entries (field (template, TEMPLATE_ENTRIES), frame)
         && every (apply_formula, field (template, TEMPLATE_FORMULAS), frame)
         && every (guard_holds, field (template, TEMPLATE_GUARDS), frame)
         && every (pin_holds, field (template, TEMPLATE_PINS), frame)
         && every (tie_holds, field (template, TEMPLATE_TIES), frame);
}

bool
refit_frame (SCM template, const SCM *values, SCM *frame)
{
  for (SCM rest = field (template, TEMPLATE_ROOTS); scm_is_pair (rest);
       rest = SCM_CDR (rest))
    *slot_in (frame, SCM_CAR (rest)) = *values++;
  return every (apply_formula_anew, field (template, TEMPLATE_FORMULAS), frame)
         && every (guard_holds, field (template, TEMPLATE_GUARDS), frame)
         && every (tie_holds, field (template, TEMPLATE_TIES), frame);
}

/* Return the frame for the list ROOTS, or #f if they don't fit.  */
PRIMITIVE ("%match-template", 2, match_template, (SCM template, SCM roots))
{
  SCM frame = scm_c_make_vector (frame_size (template), SCM_BOOL_F);

  return fill_frame (template, roots, vector_slots (frame)) ? frame
                                                            : SCM_BOOL_F;
}

/* Whether the TEMPLATE of a block serves the vector of its variables' VALUES.
 */
PRIMITIVE ("%template-serves?", 2, template_serves, (SCM template, SCM values))
{
  SCM frame = scm_vector_copy (field (template, TEMPLATE_INITIAL));

  return scm_from_bool (
      refit_frame (template, vector_slots (values), vector_slots (frame)));
}
