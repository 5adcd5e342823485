/* Learning from the collector's marks when a pointer object has died: when
   nothing, not even a guardian, can reach it again.  That is quicker than its
   long links, which are entries of a hash table; so are the weak queues here.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_GUILE_RUNTIME_COLLECTOR_H
#define MORPH_GUILE_RUNTIME_COLLECTOR_H

#include <libguile.h>
#include <stdbool.h>

/* Memory that is lent to a pointer object.  A loan must lie where the collector
   does not look, so that it keeps OWNER no more alive than a weak reference. */
struct loan
{
  void *owner;
  void (*release) (void *memory);
  void *memory;
  size_t young_size; /* 0 once it has survived a collection.  */
  struct loan *next;
};

/* Start listening to collections, and return whether this libgc's marks mean
   what is assumed here.  Within each later collection, REVIEWED is told how
   many bytes of the loans made since the last have survived; it must not call
   Guile. Call this once.  */
bool collector_start (void (*reviewed) (size_t survived));

/* Return a pointer object for MEMORY, of SIZE bytes.  LOAN comes from malloc,
   and is freed after RELEASE has been called on MEMORY.  */
SCM collector_lend (struct loan *loan, void *memory, size_t size,
                    void (*release) (void *memory));

/* Release the loans whose pointer objects have been found dead.  */
void collector_sweep (void);

/* There are this many weak queues.  Each has objects with a number, and loses
   those that die.  It may lose others, if memory is short or the application
   has taken over the collector's events.  */
enum
{
  WEAK_QUEUES = 2
};

void weak_queue_add (int queue, SCM object, int64_t number);

/* Empty QUEUE, and return its pairs (object . number), the oldest first.  */
SCM weak_queue_take (int queue);

/* Collect now, and find the dead.  */
void collector_collect (void);

#endif
