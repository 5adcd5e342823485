/* The collector's marks.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "guile/runtime/collector.h"

#include <gc/gc.h>
#include <gc/gc_mark.h>
#include <stdatomic.h>
#include <stdlib.h>

/* Those that run, and those whose memory has yet to be released.  A lock would
   be taken both inside the collector's and, at a fork, outside it.  */
static struct loan *_Atomic loans, *_Atomic ended;
static void (*_Atomic on_review) (size_t survived);

struct weak_entry
{
  SCM object;
  int64_t number;
};

/* The collector's lock guards these.  It does not look at the entries.  */
static GC_word reviewed_collection;
static struct weak_queue
{
  struct weak_entry *entries;
  size_t count, room;
} queues[WEAK_QUEUES];

/* The application's listeners, from before ours and from after it.  */
static _Atomic GC_on_collection_event_proc earlier_listener, later_listener;

/* Put the loans from FIRST to the one whose link is at END in front of LIST. */
static void
push_loans (struct loan *_Atomic *list, struct loan *first, struct loan **end)
{
  *end = atomic_load (list);
  while (!atomic_compare_exchange_weak (list, end, first))
    ;
}

/* A block with no marked object is free by now, and has no marks.  */
static bool
is_marked (void *object)
{
  return GC_base (object) == object && GC_is_marked (object);
}

/* If a collection went unheard, a dead owner's cell may be another object's. */
static bool
is_alive (const struct loan *loan, bool missed_any)
{
  SCM owner = SCM_PACK_POINTER (loan->owner);

  return is_marked (loan->owner)
         && (!missed_any
             || (SCM_POINTER_P (owner)
                 && SCM_POINTER_VALUE (owner) == loan->memory));
}

static void
review_queue (struct weak_queue *queue, bool missed_any)
{
  size_t kept = 0;

  for (size_t i = 0; !missed_any && i < queue->count; i++)
    if (is_marked (SCM_UNPACK_POINTER (queue->entries[i].object)))
      queue->entries[kept++] = queue->entries[i];
  queue->count = kept;
}

/* At the end of a collection, what guardians and finalizers revive has been
   marked too, and nothing has been allocated again.  */
static void
review_loans (GC_EventType event)
{
  struct loan *kept = NULL, **kept_end = &kept, *dead = NULL,
              **dead_end = &dead;
  size_t survived = 0;

  if (event != GC_EVENT_RECLAIM_END || reviewed_collection == GC_get_gc_no ())
    return;
  bool missed_any = reviewed_collection + 1 != GC_get_gc_no ();
  reviewed_collection = GC_get_gc_no ();
  for (int i = 0; i < WEAK_QUEUES; i++)
    review_queue (&queues[i], missed_any);
  for (struct loan *loan = atomic_exchange (&loans, NULL); loan;
       loan = loan->next)
    if (is_alive (loan, missed_any))
      {
        survived += loan->young_size;
        loan->young_size = 0;
        *kept_end = loan;
        kept_end = &loan->next;
      }
    else
      {
        *dead_end = loan;
        dead_end = &loan->next;
      }
  if (kept)
    push_loans (&loans, kept, kept_end);
  if (dead)
    push_loans (&ended, dead, dead_end);
  on_review (survived);
}

/* The collector has one listener.  If the application replaces our first and
   does not call it, our second takes over and calls the application's.  They
   are two so that putting the first back undoes all that.  */

static void GC_CALLBACK
first_listener (GC_EventType event)
{
  review_loans (event);
  if (earlier_listener)
    earlier_listener (event);
}

static void GC_CALLBACK
second_listener (GC_EventType event)
{
  /* The application's may pass some events on to this very one.  */
  static bool inside;

  review_loans (event);
  if (later_listener && !inside)
    {
      inside = true;
      later_listener (event);
      inside = false;
    }
}

static void *
find_unheard (void *flag)
{
  return reviewed_collection == GC_get_gc_no () ? NULL : flag;
}

/* Return whether the last collection went unheard, and if so listen again.  */
static bool
listen_again (void)
{
  if (!GC_call_with_alloc_lock (find_unheard, &reviewed_collection))
    return false;

  GC_on_collection_event_proc current = GC_get_on_collection_event ();
  if (current != first_listener && current != second_listener)
    {
      later_listener = current;
      GC_set_on_collection_event (second_listener);
    }
  return true;
}

static void *
after_collection (void *hook_data, void *function_data, void *data)
{
  (void)hook_data, (void)function_data, (void)data;
  listen_again ();
  return NULL;
}

SCM
collector_lend (struct loan *loan, void *memory, size_t size,
                void (*release) (void *memory))
{
  SCM pointer = scm_from_pointer (memory, NULL);

  *loan = (struct loan){ .owner = SCM_UNPACK_POINTER (pointer),
                         .release = release,
                         .memory = memory,
                         .young_size = size };
  push_loans (&loans, loan, &loan->next);
  return pointer;
}

void
collector_sweep (void)
{
  for (struct loan *loan = ended ? atomic_exchange (&ended, NULL) : NULL, *next;
       loan; loan = next)
    {
      next = loan->next;
      loan->release (loan->memory);
      free (loan);
    }
}

/* Entries on their way to or from a queue.  */
struct transfer
{
  struct weak_queue *queue;
  struct weak_entry *entries;
  size_t count;
};

static void *
enqueue (void *data)
{
  const struct transfer *transfer = data;
  struct weak_queue *queue = transfer->queue;

  if (queue->count == queue->room)
    {
      size_t room = 2 * queue->room + 256;
      struct weak_entry *entries
          = realloc (queue->entries, room * sizeof *entries);
      if (!entries)
        return NULL;
      queue->entries = entries;
      queue->room = room;
    }
  queue->entries[queue->count++] = *transfer->entries;
  return NULL;
}

void
weak_queue_add (int queue, SCM object, int64_t number)
{
  struct weak_entry entry = { object, number };
  struct transfer transfer = { &queues[queue], &entry, 1 };

  GC_call_with_alloc_lock (enqueue, &transfer);
}

/* Set the transfer's count to the queue's, and return null unless it had room
   for the entries, which have then moved.  */
static void *
dequeue (void *data)
{
  struct transfer *transfer = data;
  struct weak_queue *queue = transfer->queue;
  size_t room = transfer->count;

  transfer->count = reviewed_collection == GC_get_gc_no () ? queue->count : 0;
  if (transfer->count > room)
    return NULL;
  for (size_t i = 0; i < transfer->count; i++)
    transfer->entries[i] = queue->entries[i];
  queue->count = 0;
  return transfer;
}

SCM
weak_queue_take (int queue)
{
  struct transfer transfer = { &queues[queue], NULL, 0 };
  SCM pairs = SCM_EOL;

  while (!GC_call_with_alloc_lock (dequeue, &transfer))
    transfer.entries
        = scm_gc_malloc (transfer.count * sizeof *transfer.entries, "entries");
  for (size_t i = transfer.count; i-- > 0;)
    pairs = scm_acons (transfer.entries[i].object,
                       scm_from_int64 (transfer.entries[i].number), pairs);
  return pairs;
}

void
collector_collect (void)
{
  GC_gcollect ();
  if (listen_again ())
    GC_gcollect ();
}

/* The trial at load.  Its loans have sizes by which their sum tells them apart.
 */

enum
{
  DROPPED_LOANS = 64,
  GUARDED_SIZE = 2 * DROPPED_LOANS,
  HELD_SIZE = 2 * GUARDED_SIZE
};

static _Atomic size_t trial_survivors;

static void
count_survivors (size_t survived)
{
  trial_survivors += survived;
}

static void
release_nothing (void *memory)
{
  (void)memory;
}

static SCM
trial_loan (size_t size)
{
  struct loan *loan = scm_malloc (sizeof *loan);
  return collector_lend (loan, loan, size, release_nothing);
}

/* Whether a collection spares an object in use and one that a guardian revives,
   but not all of the garbage.  A stale word may keep some of that.  */
static bool
passes_trial (void)
{
  SCM held = trial_loan (HELD_SIZE), guardian = scm_make_guardian ();

  scm_call_1 (guardian, trial_loan (GUARDED_SIZE));
  for (int i = 0; i < DROPPED_LOANS; i++)
    trial_loan (1);
  GC_word before = GC_get_gc_no ();
  collector_collect ();
  scm_remember_upto_here_2 (held, guardian);
  /* The application may have disabled collections.  */
  return GC_get_gc_no () == before
         || (trial_survivors >= HELD_SIZE + GUARDED_SIZE
             && trial_survivors < HELD_SIZE + GUARDED_SIZE + DROPPED_LOANS);
}

bool
collector_start (void (*reviewed) (size_t survived))
{
  on_review = count_survivors;
  earlier_listener = GC_get_on_collection_event ();
  GC_set_on_collection_event (first_listener);
  scm_c_hook_add (&scm_after_gc_c_hook, after_collection, NULL, 0);
  bool passed = passes_trial ();
  on_review = reviewed;
  return passed;
}
