/* Walks over whole graphs: bringing what nodes know of them up to date, and
   choosing the values to store.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "core/layout.h"
#include "guile/graph/graph.h"

#include <string.h>

enum
{
  FIRST_ROOM = 64,
  GREATEST_SPARE = 1 << 16,
  /* A node with more operands is not computed with them.  */
  MOST_OPERANDS = 8,
  /* Of an element, for a kernel that fuses with nothing.  */
  KERNEL_COST = 64
};

struct visit
{
  SCM node;
  SCM operands;    /* As they were: another thread may realize the node.  */
  int uses;        /* As an operand in this graph.  */
  int cost;        /* Of an element, from stored values.  */
  int count;       /* Of the operations that it then takes.  */
  int hash, depth; /* As its readers will see them.  */
  bool shared, root, recent, wanted;
  bool needed; /* By what no earlier plan has computed.  */
};

struct memory
{
  size_t room;
  int *places;
  struct visit visits[];
};

/* What the last large walk has left, without its nodes.  */
static struct memory *_Atomic spare;

/* Each node comes after its operands.  PLACES is a hash table with twice the
   room, of positions plus 1.  */
struct walk
{
  struct visit *visits;
  int *places;
  int count, room;
  struct memory *memory; /* Null while the first ones are enough.  */
  struct visit first_visits[FIRST_ROOM];
  int first_places[2 * FIRST_ROOM];
};

static inline int *
place_for (const struct walk *walk, SCM node)
{
  uint64_t mask = 2 * (uint64_t)walk->room - 1;
  uint64_t i = SCM_UNPACK (node) * UINT64_C (0x9e3779b97f4a7c15) >> 33 & mask;

  while (walk->places[i]
         && !scm_is_eq (walk->visits[walk->places[i] - 1].node, node))
    i = (i + 1) & mask;
  return &walk->places[i];
}

static inline struct visit *
visit_of (const struct walk *walk, SCM node)
{
  return &walk->visits[*place_for (walk, node) - 1];
}

static void
grow (struct walk *walk)
{
  size_t room = 4 * (size_t)walk->room;
  struct memory *memory
      = walk->memory ? walk->memory : atomic_exchange (&spare, NULL);

  if (!memory || memory->room < room)
    {
      memory = scm_gc_malloc (sizeof *memory + room * sizeof *walk->visits,
                              "walk");
      memory->room = room;
      memory->places
          = scm_gc_malloc_pointerless (2 * room * sizeof (int), "walk");
    }
  if (walk->visits != memory->visits)
    memcpy (memory->visits, walk->visits, walk->count * sizeof *walk->visits);
  walk->memory = memory;
  walk->visits = memory->visits;
  walk->places = memset (memory->places, 0, 2 * room * sizeof (int));
  walk->room = (int)room;
  for (int i = 0; i < walk->count; i++)
    *place_for (walk, walk->visits[i].node) = i + 1;
}

/* Add NODE, whose OPERANDS are in WALK already, and return its position.  */
static inline int
add_visit (struct walk *walk, SCM node, SCM operands)
{
  if (scm_is_pair (operands) && scm_is_false (field (node, BUFFER)))
    summarize_operands (fields_of (node));
  if (walk->count == walk->room)
    grow (walk);
  walk->visits[walk->count]
      = (struct visit){ .node = node, .operands = operands };
  *place_for (walk, node) = walk->count + 1;
  return walk->count++;
}

/* A node on the way down, which has yet to see the REST of its OPERANDS.  A
   gradient may be too deep for recursion.  */
struct descent
{
  SCM node, operands, rest, previous;
};

/* Add NODE and what is below it to WALK, and return its position.  */
static int
add_node (struct walk *walk, SCM node)
{
  struct descent first[FIRST_ROOM], *way = first;
  size_t depth = 0, room = FIRST_ROOM;

  for (;;)
    {
      int position = *place_for (walk, node) - 1;
      SCM operands = field (node, OPERANDS);

      if (position < 0 && scm_is_pair (operands))
        {
          if (depth == room)
            way = memcpy (scm_gc_malloc ((room *= 8) * sizeof *way, "walk"),
                          way, depth * sizeof *way);
          way[depth++]
              = (struct descent){ node, operands, operands, SCM_BOOL_F };
          node = SCM_CAR (operands);
          continue;
        }
      if (position < 0)
        position = add_visit (walk, node, operands);
      for (;; depth--)
        {
          if (depth == 0)
            return position;

          struct descent *reader = &way[depth - 1];
          struct visit *operand = &walk->visits[position];
          operand->shared |= operand->uses++
                             && !scm_is_eq (operand->node, reader->previous);
          reader->previous = operand->node;
          if (scm_is_pair (reader->rest = SCM_CDR (reader->rest)))
            break;
          position = add_visit (walk, reader->node, reader->operands);
        }
      node = SCM_CAR (way[depth - 1].rest);
    }
}

static void
walk_graph (struct walk *walk, SCM roots)
{
  walk->visits = walk->first_visits;
  walk->places = memset (walk->first_places, 0, sizeof walk->first_places);
  walk->memory = NULL;
  walk->count = 0;
  walk->room = FIRST_ROOM;
  for (; scm_is_pair (roots); roots = SCM_CDR (roots))
    {
      int position = add_node (walk, SCM_CAR (roots));
      walk->visits[position].root = true;
    }
}

static void
end_walk (const struct walk *walk)
{
  if (!walk->memory)
    return;
  memset (walk->visits, 0, walk->count * sizeof *walk->visits);
  if (walk->room <= GREATEST_SPARE)
    spare = walk->memory;
}

void
refresh_graph (SCM roots)
{
  struct walk walk;

  walk_graph (&walk, roots);
  end_walk (&walk);
}

static inline int
own_cost (SCM node)
{
  SCM cost = field (field (node, OPERATION), PRIMITIVE_COST);

  return (int)fixnum_value (
      is_fixnum (cost) ? cost : field (field (node, PARAMS), OP_COST));
}

static int64_t
present_bytes (SCM node)
{
  return scm_is_symbol (field (node, DTYPE))
             ? layout_bytes (field (node, DTYPE), field (node, SHAPE))
             : 0;
}

/* Bring the summaries in the graph of ROOTS up to date.  Return their hash; the
   number of its operations; the bytes of their results; the bytes and the
   number of the stored arrays, and the bytes of the largest; and whether all
   are on HOST or float, and none is a donation.  */
PRIMITIVE ("%survey-graph", 2, survey_graph, (SCM roots, SCM host))
{
  struct walk walk;
  int64_t operations = 0, arrays = 0, largest = 0;
  double made = 0, held = 0;
  bool plain = true;

  int64_t depth = fixnum_value (field (SCM_CAR (roots), DEPTH));
  walk_graph (&walk, roots);
  if (fixnum_value (field (SCM_CAR (roots), DEPTH)) < depth
      && depth > limits.depth)
    limits.doubt = ++graph_clock;
  for (int i = 0; i < walk.count; i++)
    {
      SCM node = walk.visits[i].node, placement = field (node, PLACEMENT);
      plain &= (scm_is_false (placement) || scm_is_eq (placement, host))
               && !is_made_by (node, symbols.donation);
      if (scm_is_false (field (node, BUFFER)))
        {
          operations++;
          made += own_cost (node) ? (double)present_bytes (node) : 0;
          if (fixnum_value (field (node, BIRTH)) >= 0)
            set_field (node, BIRTH, clock_now ());
          continue;
        }

      /* A view holds all of its base.  */
      int position = add_node (&walk, base_of (node));
      struct visit *base = &walk.visits[position];
      if (!base->wanted)
        {
          int64_t bytes = present_bytes (base->node);
          base->wanted = true;
          arrays++;
          held += (double)bytes;
          largest = max64 (largest, bytes);
        }
    }

  end_walk (&walk);
  SCM values[] = { make_fixnum (roots_hash (roots)),
                   make_fixnum (operations),
                   scm_from_double (made),
                   scm_from_double (held),
                   make_fixnum (arrays),
                   make_fixnum (largest),
                   scm_from_bool (plain) };
  return scm_c_values (values, sizeof values / sizeof (scm_t_bits));
}

static bool
is_storable (const struct visit *visit, SCM predicate)
{
  return scm_is_true (scm_call_1 (predicate, visit->node));
}

/* Mark the nodes that something else will need, as far as they are STORABLE;
   and else what they are made from.  */
static void
find_wanted (const struct walk *walk, SCM storable, int64_t recent, bool inside)
{
  for (int i = walk->count - 1; i >= 0; i--)
    {
      struct visit *visit = &walk->visits[i];
      if (!scm_is_pair (visit->operands))
        continue;

      /* An update that several read is stored anyway, like a kernel's result.
       */
      bool kernel = own_cost (visit->node) >= KERNEL_COST
                    || (visit->shared && !visit->root
                        && is_made_by (visit->node, symbols.assemble));
      bool wanted
          = !visit->root
            && (visit->wanted || (inside && visit->shared)
                || (kernel && visit->recent)
                || fixnum_value (field (visit->node, READERS)) > visit->uses);
      visit->wanted = wanted && is_storable (visit, storable);
      wanted = (wanted && !visit->wanted)
               || (inside && scm_ilength (visit->operands) > MOST_OPERANDS);

      bool near = !kernel && (visit->recent || visit->root);
      for (SCM rest = visit->operands; (wanted || near) && scm_is_pair (rest);
           rest = SCM_CDR (rest))
        {
          struct visit *operand = visit_of (walk, SCM_CAR (rest));
          operand->wanted |= wanted;
          operand->recent
              |= near && fixnum_value (field (operand->node, DEPTH)) > recent;
        }
    }
}

/* An earlier plan should regret having dropped the values that new work reads,
   but not those that are now stored only on the way to them.  */
static void
excuse_omissions (const struct walk *walk)
{
  for (int i = walk->count - 1; i >= 0; i--)
    {
      const struct visit *visit = &walk->visits[i];
      bool needed = visit->needed || visit->root;

      if (was_computed (visit->node))
        {
          if (!needed)
            set_field (visit->node, REUSE, SCM_BOOL_F);
          continue;
        }
      for (SCM rest = visit->operands; needed && scm_is_pair (rest);
           rest = SCM_CDR (rest))
        visit_of (walk, SCM_CAR (rest))->needed = true;
    }
}

/* Return the list of ROOTS and of the nodes below them that are worth storing,
   each after its operands.  Such a node satisfies STORABLE, costs LEAST, and
   has a reader outside the graph; or is one of the last kernels, deeper than
   RECENT, whose other readers may be yet to come.

   Unless LONGEST is #f, the nodes are to be computed one by one.  A second
   reader inside the graph then counts too, and about that many operations at
   most lie between them.  */
PRIMITIVE ("%values-to-store", 5, values_to_store,
           (SCM roots, SCM storable, SCM least, SCM recent, SCM longest))
{
  const int most = 1 << 20;
  bool inside = scm_is_true (longest);
  SCM chosen = SCM_EOL;
  struct walk walk;

  walk_graph (&walk, roots);
  find_wanted (&walk, storable, fixnum_value (recent), inside);
  if (inside)
    excuse_omissions (&walk);
  for (int i = 0; i < walk.count; i++)
    {
      struct visit *visit = &walk.visits[i];
      visit->hash = (int)fixnum_value (field (visit->node, HASH));
      if (scm_is_true (field (visit->node, BUFFER)))
        continue;

      int cost = 0, count = 1, depth = 0;
      int64_t hash = fixnum_value (field (visit->node, SEED));
      const struct visit *operand = NULL;
      for (SCM rest = visit->operands; scm_is_pair (rest);
           rest = SCM_CDR (rest))
        {
          if (!operand || !scm_is_eq (SCM_CAR (rest), operand->node))
            {
              operand = visit_of (&walk, SCM_CAR (rest));
              cost = (int)(inside ? min64 (cost + operand->cost, most)
                                  : max64 (cost, operand->cost));
              count = (int)min64 (count + operand->count, most);
              depth = (int)max64 (depth, operand->depth);
            }
          hash = mix_hash (hash, make_fixnum (operand->hash));
        }
      cost += own_cost (visit->node);
      /* What stays pending will not be taken for deep, and each piece finds its
         plan at the first try.  */
      set_field (visit->node, DEPTH, make_fixnum (depth + 1));
      if (inside)
        set_field (visit->node, HASH, make_fixnum (hash));
      if (visit->root || (visit->wanted && cost >= fixnum_value (least))
          || (inside && count >= fixnum_value (longest)
              && is_storable (visit, storable)))
        {
          chosen = scm_cons (visit->node, chosen);
          visit->hash = (int)fixnum_value (result_hash (
              field (visit->node, DTYPE), field (visit->node, SHAPE)));
        }
      else
        {
          visit->cost = cost;
          visit->count = count;
          visit->hash = (int)hash;
          visit->depth = depth + 1;
        }
    }
  end_walk (&walk);
  return scm_reverse_x (chosen, SCM_EOL);
}
