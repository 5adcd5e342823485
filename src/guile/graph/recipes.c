/* The table of recipes; see (morph graph recipes).  It needs no lock: a recipe
   never changes, and an update that is lost only costs making it again.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "guile/graph/graph.h"

#include <string.h>

enum
{
  /* Powers of two.  Every garbage collection marks the recipes.  */
  TABLE_SIZE = 512,
  MISSES_KEPT = 1024,
  /* A call beyond either limit has no recipe.  */
  LONGEST_KEY = 128,
  MOST_NODES = 64,
  MOST_VARIABLES = 4,
  MOST_REALS = 8
};

/* The parts of a key that are not Scheme values, which are all even.  */
enum token
{
  TOKEN_PAIR = 1,
  TOKEN_VECTOR = 3,
  TOKEN_REAL = 5,
  TOKEN_REPEATED = 7,
  TOKEN_ABSTRACT = 9,
  TOKEN_CONCRETE = 11,
  TOKEN_SIZE = 13,
  TOKEN_TRACED = 15,
  TOKEN_ANY_REAL = 17
};

struct call
{
  int length;
  /* The distinct morphisms among the arguments, and then those that are made.
   */
  int node_count;
  int variable_count;
  SCM variables[MOST_VARIABLES]; /* The distinct run-time lengths.  */
  /* The inexact reals, which the key leaves out; unless the count is -1.  */
  int real_count;
  SCM reals[MOST_REALS];
  bool traced;
  scm_t_bits key[LONGEST_KEY];
  SCM nodes[MOST_NODES];
};

/* Each of the list MODELS is like the node that is made from it, but its
   operands, or its buffer's storage, are places among the call's nodes, and its
   offset counts from that node's.  */
struct recipe
{
  SCM models;
  /* A place, or a list of places and #f; or #f if such calls must be made in
     full.  */
  SCM result;
  SCM reals[MOST_REALS]; /* Each is the argument of the constants made of it. */
  /* The run-time lengths in the models, and the values that they may have.  */
  SCM variables[MOST_VARIABLES];
  int64_t least[MOST_VARIABLES], greatest[MOST_VARIABLES];
  uint64_t sized[3]; /* For each of sized_fields, a bit for each model.  */
  int length;
  uint32_t hash;
  scm_t_bits key[];
};

/* The fields of a node that may hold sizes.  */
static const int sized_fields[] = { SHAPE, PARAMS, ARGUMENT };

/* The procedure that writes a node down in its operands' traces.  */
static SCM record_node;

PRIMITIVE ("%declare-recorder!", 1, declare_recorder, (SCM procedure))
{
  return record_node = scm_gc_protect_object (procedure);
}

/* The fluid that is true while guards are being collected.  */
static SCM guards;

PRIMITIVE ("%declare-guards!", 1, declare_guards, (SCM fluid))
{
  return guards = scm_gc_protect_object (fluid);
}

static struct recipe *table[TABLE_SIZE];
/* The hashes of keys that were not found.  */
static uint32_t misses[MISSES_KEPT];

static inline int
place_of (const struct call *call, SCM node)
{
  for (int i = 0; i < call->node_count; i++)
    if (scm_is_eq (call->nodes[i], node))
      return i;
  return -1;
}

/* Keys.  Each procedure adds to CALL's, and returns false if there is none.  */

/* Return the word for SIZE, or 0 unless it is a variable that is not traced. */
static scm_t_bits
size_word (struct call *call, SCM size)
{
  int place = 0;

  while (place < call->variable_count
         && !scm_is_eq (call->variables[place], size))
    place++;
  if (place == MOST_VARIABLES || survey_sizes (size) != FOUND_SIZE)
    return 0;
  call->variables[place] = size;
  call->variable_count += place == call->variable_count;
  return TOKEN_SIZE | place << 8;
}

static inline bool
add_morphism (struct call *call, SCM node)
{
  SCM shape = field (node, SHAPE), buffer = field (node, BUFFER);
  int rank = (int)SCM_SIMPLE_VECTOR_LENGTH (shape);
  int place = place_of (call, node);
  scm_t_bits *word = call->key + call->length;

  if (call->length + 5 + 2 * rank > LONGEST_KEY
      || call->node_count == MOST_NODES || is_irregular (node))
    return false;
  if (place >= 0)
    {
      *word = TOKEN_REPEATED | place << 8;
      call->length++;
      return true;
    }

  call->nodes[call->node_count++] = node;
  /* No operation goes to the storage of what is traced.  */
  if (is_traced (node))
    call->traced = true, buffer = SCM_BOOL_F;
  *word++ = (is_traced (node)       ? TOKEN_TRACED
             : scm_is_true (buffer) ? TOKEN_CONCRETE
                                    : TOKEN_ABSTRACT)
            | rank << 8;
  *word++ = SCM_UNPACK (field (node, DTYPE));
  *word++ = SCM_UNPACK (field (node, PLACEMENT));
  *word++ = is_made_by (node, symbols.weak);
  for (int axis = 0; axis < rank; axis++)
    {
      SCM extent = SCM_SIMPLE_VECTOR_REF (shape, axis);
      *word = SCM_IMP (extent) ? SCM_UNPACK (extent) : size_word (call, extent);
      if (!*word++)
        return false;
      if (scm_is_true (buffer))
        *word++ = SCM_UNPACK (
            SCM_SIMPLE_VECTOR_REF (field (buffer, BUFFER_STRIDES), axis));
    }
  call->length = (int)(word - call->key);
  return true;
}

static bool add_compound (struct call *call, SCM object);

static inline bool
add_argument (struct call *call, SCM object)
{
  if (call->length + 2 > LONGEST_KEY)
    return false;
  if (is_record (object, MORPHISM_RECORD))
    return add_morphism (call, object);
  if (!SCM_IMP (object) && !scm_is_symbol (object)
      && (scm_is_pair (object) || !scm_is_keyword (object)))
    return add_compound (call, object);
  call->key[call->length++] = SCM_UNPACK (object);
  return true;
}

static bool
add_compound (struct call *call, SCM object)
{
  if (scm_is_pair (object))
    {
      call->key[call->length++] = TOKEN_PAIR;
      return add_argument (call, SCM_CAR (object))
             && add_argument (call, SCM_CDR (object));
    }
  if (SCM_REALP (object) && call->real_count >= 0)
    {
      int place = 0;
      while (place < call->real_count
             && !scm_is_eq (call->reals[place], object))
        place++;
      if (place == MOST_REALS)
        return false;
      call->reals[place] = object;
      call->real_count += place == call->real_count;
      call->key[call->length++] = TOKEN_ANY_REAL | place << 8;
      return true;
    }
  if (is_record (object, PRIMITIVE_RECORD) || is_record (object, OP_RECORD))
    {
      call->key[call->length++] = SCM_UNPACK (object);
      return true;
    }
  if (SCM_REALP (object))
    {
      call->key[call->length++] = TOKEN_REAL;
      memcpy (&call->key[call->length++], &SCM_REAL_VALUE (object),
              sizeof (double));
      return true;
    }
  if (is_record (object, SIZE_RECORD))
    {
      /* An operation that is given a length may look at its extent.  */
      call->key[call->length++]
          = SCM_UNPACK (SCM_CADR (field (object, SIZE_FORM)));
      return (call->key[call->length++] = size_word (call, object)) != 0;
    }
  if (!is_vector (object))
    return false;
  call->key[call->length++]
      = TOKEN_VECTOR | SCM_SIMPLE_VECTOR_LENGTH (object) << 8;
  for (size_t i = 0; i < SCM_SIMPLE_VECTOR_LENGTH (object); i++)
    if (!add_argument (call, SCM_SIMPLE_VECTOR_REF (object, i)))
      return false;
  return true;
}

/* Describe a call in CALL, and return the hash of its key, or 0 for none.  */
static inline uint32_t
describe (struct call *call, SCM name, SCM a, SCM b, SCM c)
{
  uint64_t hash = 0;

  call->key[0] = SCM_UNPACK (name);
  call->length = 1;
  call->node_count = call->variable_count = 0;
  call->real_count = scm_is_eq (c, symbols.any_reals) ? 0 : -1;
  call->traced = false;
  if (!add_argument (call, a) || !add_argument (call, b)
      || !add_argument (call, c))
    return 0;
  for (int i = 0; i < call->length; i++)
    hash = (hash << 7 | hash >> 57) + call->key[i];
  hash = (hash ^ hash >> 29) * UINT64_C (0x9e3779b97f4a7c15);
  return (uint32_t)(hash >> 32) | UINT32_C (1) << 31;
}

/* A key's recipe is in one of two places, for WAY 0 or 1.  */
static inline struct recipe **
table_place (uint32_t hash, uint32_t way)
{
  return &table[(hash ^ way) % TABLE_SIZE];
}

static inline const struct recipe *
look_up (const struct call *call, uint32_t hash)
{
  for (uint32_t way = 0; way < 2; way++)
    {
      const struct recipe *recipe
          = __atomic_load_n (table_place (hash, way), __ATOMIC_ACQUIRE);
      if (!recipe || recipe->hash != hash || recipe->length != call->length)
        continue;

      scm_t_bits differences = 0;
      for (int i = 0; i < call->length; i++)
        differences |= recipe->key[i] ^ call->key[i];
      for (int i = 0; !differences && i < call->variable_count; i++)
        {
          int64_t value = fixnum_value (present_value (call->variables[i]));
          differences = value < recipe->least[i] || value > recipe->greatest[i];
        }
      if (!differences)
        return recipe;
    }
  return NULL;
}

/* Following a recipe.  */

static inline SCM
copy_node (SCM node)
{
  return make_record (MORPHISM_RECORD, fields_of (node), MORPHISM_FIELDS);
}

static inline SCM
copy_buffer (SCM buffer)
{
  return make_record (BUFFER_RECORD, fields_of (buffer), BUFFER_FIELDS);
}

static inline SCM
nodes_at (const struct call *call, SCM places)
{
  SCM list = SCM_EOL;

  for (SCM *end = &list; scm_is_pair (places);
       end = SCM_CDRLOC (*end), places = SCM_CDR (places))
    *end = scm_cons (is_fixnum (SCM_CAR (places))
                         ? call->nodes[fixnum_value (SCM_CAR (places))]
                         : SCM_BOOL_F,
                     SCM_EOL);
  return list;
}

/* Return DATUM with CALL's run-time lengths in place of RECIPE's.  */
static SCM
with_own_sizes (const struct recipe *recipe, const struct call *call, SCM datum)
{
  if (SCM_IMP (datum))
    return datum;
  if (scm_is_pair (datum))
    {
      SCM car = with_own_sizes (recipe, call, SCM_CAR (datum));
      SCM cdr = with_own_sizes (recipe, call, SCM_CDR (datum));
      return scm_is_eq (car, SCM_CAR (datum))
                     && scm_is_eq (cdr, SCM_CDR (datum))
                 ? datum
                 : scm_cons (car, cdr);
    }
  if (is_vector (datum))
    {
      SCM copy = datum;
      for (size_t i = 0; i < SCM_SIMPLE_VECTOR_LENGTH (datum); i++)
        {
          SCM item = SCM_SIMPLE_VECTOR_REF (datum, i);
          SCM own = with_own_sizes (recipe, call, item);
          if (scm_is_eq (own, item))
            continue;
          if (scm_is_eq (copy, datum))
            copy = scm_vector_copy (datum);
          SCM_SIMPLE_VECTOR_SET (copy, i, own);
        }
      return copy;
    }
  for (int i = 0; i < call->variable_count; i++)
    if (scm_is_eq (datum, recipe->variables[i]))
      return call->variables[i];
  return datum;
}

/* Return the node for MODEL, or #f if another thread has donated its storage.
 */
static inline SCM
make_from_model (const struct call *call, SCM model, SCM origin)
{
  SCM node = copy_node (model);
  SCM *fields = fields_of (node);

  if (scm_is_false (fields[BUFFER]))
    {
      fields[OPERANDS] = nodes_at (call, fields[OPERANDS]);
      fields[ORIGIN] = origin;
      fields[BIRTH] = clock_now ();
      summarize_operands (fields);
      return node;
    }

  fields[BUFFER] = copy_buffer (fields[BUFFER]);
  SCM *view = fields_of (fields[BUFFER]);
  SCM source = call->nodes[fixnum_value (view[BUFFER_STORAGE])];
  SCM whole = field (source, BUFFER);
  if (scm_is_false (whole))
    return SCM_BOOL_F;
  if (scm_is_eq (field (whole, BUFFER_ACCESS), symbols.private))
    set_field (whole, BUFFER_ACCESS, symbols.own);
  view[BUFFER_BASE] = base_of (source);
  view[BUFFER_STORAGE] = field (whole, BUFFER_STORAGE);
  view[BUFFER_OFFSET] = make_fixnum (fixnum_value (field (whole, BUFFER_OFFSET))
                                     + fixnum_value (view[BUFFER_OFFSET]));
  return node;
}

static inline SCM
follow (const struct recipe *recipe, struct call *call, SCM origin)
{
  bool other_sizes = memcmp (recipe->variables, call->variables,
                             call->variable_count * sizeof (SCM))
                     != 0;
  int first = call->node_count;

  for (SCM rest = recipe->models; scm_is_pair (rest); rest = SCM_CDR (rest))
    {
      SCM node = make_from_model (call, SCM_CAR (rest), origin);
      if (scm_is_false (node))
        return SCM_BOOL_F;
      for (int i = 0; other_sizes && i < 3; i++)
        if (recipe->sized[i] >> (call->node_count - first) & 1)
          set_field (
              node, sized_fields[i],
              with_own_sizes (recipe, call, field (node, sized_fields[i])));
      for (int i = 0; i < call->real_count; i++)
        if (scm_is_eq (field (SCM_CAR (rest), ARGUMENT), recipe->reals[i]))
          set_field (node, ARGUMENT, call->reals[i]);
      call->nodes[call->node_count++] = node;
    }
  for (int i = first; i < call->node_count; i++)
    for (SCM rest = field (call->nodes[i], OPERANDS); scm_is_pair (rest);
         rest = SCM_CDR (rest))
      add_readers (SCM_CAR (rest), 1);
  for (int i = first; call->traced && i < call->node_count; i++)
    if (scm_is_pair (field (call->nodes[i], OPERANDS)))
      scm_call_1 (record_node, call->nodes[i]);
  for (int i = first; i < call->node_count; i++)
    if (scm_is_pair (field (call->nodes[i], OPERANDS)))
      consider_node (call->nodes[i]);
  return is_fixnum (recipe->result) ? call->nodes[fixnum_value (recipe->result)]
                                    : nodes_at (call, recipe->result);
}

/* Return the result of the operation NAME on the arguments A, B and C; or if
   it has no recipe, #f; or the hash of its key, if it is time to make one.
   ORIGIN is that of the operation in progress, or #f.  */
PRIMITIVE ("%follow-recipe", 5, follow_recipe,
           (SCM name, SCM origin, SCM a, SCM b, SCM c))
{
  struct call call;
  uint32_t hash = describe (&call, name, a, b, c);
  /* A plan, or an outer recipe, must hear every comparison of sizes.  */
  if (!hash || open_branches
      || (call.variable_count && scm_is_true (scm_fluid_ref (guards))))
    return SCM_BOOL_F;

  const struct recipe *recipe = look_up (&call, hash);
  if (recipe)
    return scm_is_false (recipe->result)
               ? SCM_BOOL_F
               : follow (recipe, &call, scm_is_true (origin) ? origin : name);
  /* A key with a loop's counter in it may never come again.  */
  return __atomic_exchange_n (&misses[hash % MISSES_KEPT], hash,
                              __ATOMIC_RELAXED)
                 == hash
             ? make_fixnum (hash)
             : SCM_BOOL_F;
}

/* Making a recipe.  */

struct draft
{
  struct call call;
  int argument_count;
  SCM models; /* The latest first.  */
  int found;  /* About their sizes.  */
  uint64_t sized[3];
  int reals_found; /* A bit for each that is the argument of a model.  */
};

/* Return the model of VIEW, a buffer, or #f unless just one of the arguments
   has its storage.  */
static SCM
view_model (const struct draft *draft, SCM view)
{
  SCM model = SCM_BOOL_F;

  for (int i = 0; i < draft->argument_count; i++)
    {
      SCM whole = field (draft->call.nodes[i], BUFFER);
      if (scm_is_false (whole)
          || !scm_is_eq (field (whole, BUFFER_STORAGE),
                         field (view, BUFFER_STORAGE)))
        continue;
      if (scm_is_true (model))
        return SCM_BOOL_F;
      model = copy_buffer (view);
      set_field (model, BUFFER_STORAGE, make_fixnum (i));
      set_field (model, BUFFER_BASE, SCM_BOOL_F);
      set_field (model, BUFFER_OFFSET,
                 scm_difference (field (view, BUFFER_OFFSET),
                                 field (whole, BUFFER_OFFSET)));
    }
  return model;
}

/* Add the models of NODE and of what it is made from to DRAFT, and return its
   place; or -1 if copying cannot make it.  */
static int
add_models (struct draft *draft, SCM node, int depth)
{
  int place = place_of (&draft->call, node);
  if (place >= 0)
    return place;
  if (depth > MOST_NODES || scm_is_true (field (node, RESULTS))
      || scm_is_true (field (node, REUSE)))
    return -1;

  SCM model = copy_node (node), places = SCM_EOL;
  if (scm_is_true (field (model, BUFFER)))
    {
      SCM view = view_model (draft, field (model, BUFFER));
      /* The offset of an empty view is always 0.  */
      if (scm_is_false (view) || scm_is_eq (field (model, WEIGHT), SCM_INUM0))
        return -1;
      set_field (model, BUFFER, view);
    }
  for (SCM rest = field (model, OPERANDS); scm_is_pair (rest);
       rest = SCM_CDR (rest))
    {
      place = add_models (draft, SCM_CAR (rest), depth + 1);
      if (place < 0)
        return -1;
      places = scm_cons (make_fixnum (place), places);
    }
  if (draft->call.node_count == MOST_NODES)
    return -1;

  for (int i = 0; i < 3; i++)
    {
      int found = survey_sizes (field (model, sized_fields[i]));
      draft->found |= found;
      draft->sized[i] |= (uint64_t)(found != 0)
                         << (draft->call.node_count - draft->argument_count);
    }
  set_field (model, OPERANDS, scm_reverse_x (places, SCM_EOL));
  set_field (model, READERS, SCM_INUM0);
  set_field (model, TRACES, SCM_EOL);
  for (int i = 0; i < draft->call.real_count; i++)
    if (scm_is_eq (field (model, ARGUMENT), draft->call.reals[i]))
      draft->reals_found |= 1 << i;
  draft->models = scm_cons (model, draft->models);
  draft->call.nodes[draft->call.node_count] = node;
  return draft->call.node_count++;
}

/* Like add_models, for a call's RESULT; but return it as a recipe has it.  */
static SCM
add_result (struct draft *draft, SCM result)
{
  SCM places = SCM_EOL;

  if (is_record (result, MORPHISM_RECORD))
    {
      int place = add_models (draft, result, 0);
      return place < 0 ? SCM_BOOL_F : make_fixnum (place);
    }
  for (; scm_is_pair (result); result = SCM_CDR (result))
    {
      SCM item = SCM_CAR (result);
      places = scm_cons (scm_is_true (item) ? add_result (draft, item) : item,
                         places);
      if (scm_is_true (item) && !is_fixnum (SCM_CAR (places)))
        return SCM_BOOL_F;
    }
  return scm_is_pair (places) && scm_is_null (result)
             ? scm_reverse_x (places, SCM_EOL)
             : SCM_BOOL_F;
}

/* Keep the recipe for the RESULT of a call, or #f if it must have none.  HASH
   is that of its key before the call, which may have realized an argument.
   (RANGE variable) is the pair of the least and greatest values to serve.  */
PRIMITIVE ("%keep-recipe!", 7, keep_recipe,
           (SCM hash, SCM name, SCM a, SCM b, SCM c, SCM result, SCM range))
{
  struct draft draft = { .models = SCM_EOL };
  uint32_t now = describe (&draft.call, name, a, b, c);
  if (!scm_is_eq (hash, make_fixnum (now)))
    return SCM_UNSPECIFIED;

  size_t size = (size_t)draft.call.length * sizeof (scm_t_bits);
  struct recipe *recipe = scm_gc_malloc (sizeof *recipe + size, "recipe");
  memcpy (recipe->key, draft.call.key, size);
  recipe->length = draft.call.length;
  recipe->hash = now;
  draft.argument_count = draft.call.node_count;
  recipe->result = add_result (&draft, result);
  for (int i = 0; i < draft.call.real_count; i++)
    {
      recipe->reals[i] = draft.call.reals[i];
      if (!(draft.reals_found >> i & 1))
        recipe->result = SCM_BOOL_F;
    }
  recipe->models = scm_reverse_x (draft.models, SCM_EOL);
  memcpy (recipe->sized, draft.sized, sizeof draft.sized);
  for (int i = 0; i < draft.call.variable_count; i++)
    {
      SCM variable = recipe->variables[i] = draft.call.variables[i];
      /* Only Scheme can make what follows from a variable.  */
      SCM ends
          = draft.found & FOUND_COMPOUND_SIZE
                ? scm_cons (present_value (variable), present_value (variable))
                : scm_call_1 (range, variable);
      recipe->least[i] = scm_to_int64 (scm_car (ends));
      recipe->greatest[i] = scm_to_int64 (scm_cdr (ends));
    }

  struct recipe *older
      = __atomic_exchange_n (table_place (now, 0), recipe, __ATOMIC_ACQ_REL);
  if (older)
    __atomic_store_n (table_place (now, 1), older, __ATOMIC_RELEASE);
  return SCM_UNSPECIFIED;
}
