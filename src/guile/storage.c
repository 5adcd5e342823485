/* Storage: SRFI-4 vectors.  Small ones are the collector's own.  The others lie
   over pool memory, which goes back to the pool when the collector has found
   that nothing, not even a guardian, can reach the vector again.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "core/dtype.h"
#include "core/layout.h"
#include "core/pool.h"
#include "guile/extension.h"

#include <gc/gc.h>
#include <gc/gc_mark.h>
#include <stdlib.h>

enum
{
  POOLED_FROM = 256,
  LEAST_HEAP = 40 << 20,
  LARGE_HEAP = 20 << 20,
  /* Bytes lent between collections.  */
  LEAST_BUDGET = 256 << 20,
  /* At most this many for each byte of a large heap.  */
  BUDGET_A_BYTE = 8
};

/* The budget grows to what can be filled, at this many bytes a second, in the
   time that a collection takes.  */
static const double fill_rate = 40e9;

/* Memory under a vector: the pool's or another's.  The collector does not look
   in here, so this keeps OWNER no more alive than a weak reference would.  */
struct loan
{
  void *owner;
  void (*release) (void *memory);
  void *memory;
  size_t young_size; /* 0 once it has survived a collection.  */
  struct loan *next;
};

/* Those that run, and those whose memory has yet to be released.  A lock would
   be taken both inside the collector's and, at a fork, outside it.  */
static struct loan *_Atomic loans, *_Atomic ended;
static _Atomic size_t lent; /* Bytes since the last collection.  */
static _Atomic size_t budget;
static GC_on_collection_event_proc earlier_listener;
static SCM vector_types[MORPH_DTYPE_COUNT];
static scm_t_bits element_types[MORPH_DTYPE_COUNT];

/* Put the loans from FIRST to the one whose link is at END in front of LIST. */
static void
push_loans (struct loan *_Atomic *list, struct loan *first, struct loan **end)
{
  *end = atomic_load (list);
  while (!atomic_compare_exchange_weak (list, end, first))
    ;
}

/* End the loans whose owners the collector has left unmarked.  That is quicker
   than its long links, which are entries of a hash table.  */
static void
review_loans (void)
{
  struct loan *kept = NULL, **kept_end = &kept, *dead = NULL,
              **dead_end = &dead;
  size_t survived = 0;

  for (struct loan *loan = atomic_exchange (&loans, NULL); loan;
       loan = loan->next)
    /* A block with no marked object is free by now, and has no marks.  */
    if (GC_base (loan->owner) && GC_is_marked (loan->owner))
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
  /* The newest vectors often survive only through a stale word on a stack.  */
  lent = survived < budget / 3 ? survived : budget / 3;
}

/* At the end of a collection, what guardians and finalizers revive has been
   marked too, and nothing has been allocated again.  */
static void GC_CALLBACK
on_collection_event (GC_EventType event)
{
  if (event == GC_EVENT_RECLAIM_END)
    review_loans ();
  if (earlier_listener)
    earlier_listener (event);
}

/* Take back the memory of the vectors that have died.  */
static void
sweep (void)
{
  for (struct loan *loan = ended ? atomic_exchange (&ended, NULL) : NULL, *next;
       loan; loan = next)
    {
      next = loan->next;
      loan->release (loan->memory);
      free (loan);
    }
}

/* A small container has no room for the usual budget.  */
static int64_t
least_budget (void)
{
  return min64 (LEAST_BUDGET, (int64_t)(pool_capacity () / 4));
}

static void
collect (void)
{
  double start = seconds_now ();
  GC_gcollect ();
  double wanted = (seconds_now () - start) * fill_rate;
  /* A collection can be slow by chance, so the heap must be large too.  */
  size_t heap = GC_get_heap_size () - GC_get_free_bytes ();
  int64_t most = min64 ((int64_t)(pool_capacity () / 16),
                        heap < LARGE_HEAP ? 0 : (int64_t)heap * BUDGET_A_BYTE);

  budget = (size_t)max64 (min64 ((int64_t)wanted, most), least_budget ());
  sweep ();
}

static void *
after_collection (void *hook_data, void *function_data, void *data)
{
  (void)hook_data, (void)function_data, (void)data;
  sweep ();
  pool_trim (SIZE_MAX);
  return NULL;
}

static void *
obtain (size_t size)
{
  void *memory = pool_reuse_storage (size);
  if (memory || size > pool_capacity ())
    return memory;

  sweep ();
  if (lent > 0 && lent + size > budget)
    collect ();
  memory = pool_allocate_storage (
      size, lent + size < budget ? budget - lent - size : 0);
  if (!memory)
    {
      collect ();
      memory = pool_allocate_storage (size, 0);
    }
  return memory;
}

/* Return a pointer object for MEMORY, of SIZE bytes, and note in LOAN to call
   RELEASE on it when that object has died.  */
static SCM
lend (struct loan *loan, void *memory, size_t size, void (*release) (void *))
{
  SCM pointer = scm_from_pointer (memory, NULL);

  *loan = (struct loan){ .owner = SCM_UNPACK_POINTER (pointer),
                         .release = release,
                         .memory = memory,
                         .young_size = size };
  push_loans (&loans, loan, &loan->next);
  lent += size;
  return pointer;
}

static SCM
pooled_vector (enum morph_dtype dtype, int64_t count)
{
  size_t size = (size_t)count * dtype_size (dtype);
  struct loan *loan = malloc (sizeof *loan);
  void *memory = loan ? obtain (size) : NULL;

  if (!memory)
    {
      free (loan);
      return SCM_BOOL_F;
    }
  /* The vector refers to the pointer, and so keeps the loan running.  */
  return scm_pointer_to_bytevector (lend (loan, memory, size, pool_release),
                                    scm_from_int64 (count), SCM_INUM0,
                                    vector_types[dtype]);
}

SCM
storage_owner (void *handle, size_t size, void (*release) (void *handle))
{
  struct loan *loan = malloc (sizeof *loan);

  if (!loan)
    {
      release (handle);
      raise_error (MORPH_ERROR_MEMORY, "there is no memory left");
    }
  if (lent > 0 && lent + size > budget)
    collect ();
  return lend (loan, handle, size, release);
}

SCM
storage_foreign (SCM owner, void *memory, size_t size, bool writable)
{
  if (size == 0)
    return scm_c_make_bytevector (0);

  SCM storage = scm_pointer_to_bytevector (scm_from_pointer (memory, NULL),
                                           scm_from_size_t (size), SCM_INUM0,
                                           SCM_UNDEFINED);
  /* This word is SCM_BYTEVECTOR_PARENT.  */
  SCM_SET_CELL_OBJECT_3 (storage, owner);
  if (!writable)
    SCM_SET_BYTEVECTOR_FLAGS (storage, SCM_BYTEVECTOR_FLAGS (storage)
                                           | SCM_F_BYTEVECTOR_IMMUTABLE);
  return storage;
}

/* Storage for a narrow dtype is bytes, and the bits after its last element are
   clear.  */
static SCM
narrow_storage (enum morph_dtype dtype, int64_t count)
{
  int64_t bytes = dtype_bytes (dtype, count);
  SCM storage = storage_try (MORPH_u8, bytes);

  if (scm_is_true (storage) && bytes > 0)
    SCM_BYTEVECTOR_CONTENTS (storage)[bytes - 1] = 0;
  return storage;
}

SCM
storage_try (enum morph_dtype dtype, int64_t count)
{
  size_t size = dtype_size (dtype);

  if (count < 0 || count > INT64_MAX / 32)
    return SCM_BOOL_F;
  if (dtype_is_narrow (dtype))
    return narrow_storage (dtype, count);
  size *= (size_t)count;
  if (size >= POOLED_FROM || (size > 0 && pool_is_plain ()))
    return pooled_vector (dtype, count);
  if (size == 0)
    return scm_make_srfi_4_vector (vector_types[dtype], SCM_INUM0,
                                   SCM_UNDEFINED);

  SCM vector = scm_c_make_bytevector (size);
  SCM_SET_BYTEVECTOR_FLAGS (vector, (SCM_BYTEVECTOR_FLAGS (vector) & ~0xffUL)
                                        | element_types[dtype]);
  return vector;
}

SCM
storage_make (enum morph_dtype dtype, int64_t count)
{
  SCM storage = storage_try (dtype, count);

  if (scm_is_false (storage))
    raise_error (MORPH_ERROR_MEMORY,
                 "cannot allocate %.4g GB for %lld elements of %s",
                 (double)count * dtype_bits (dtype) / 8e9, (long long)count,
                 dtype_table[dtype].name);
  return storage;
}

void
storage_init (void)
{
  if (vector_types[0])
    return;

  budget = (size_t)least_budget ();
  for (enum morph_dtype dtype = 0; !dtype_is_narrow (dtype); dtype++)
    {
      enum dtype_kind kind = dtype_table[dtype].kind;
      vector_types[dtype] = scm_from_dtype (kind == KIND_BOOLEAN ? MORPH_u8
                                            : kind == KIND_HALF  ? MORPH_u16
                                                                 : dtype);
      element_types[dtype]
          = SCM_BYTEVECTOR_ELEMENT_TYPE (scm_make_srfi_4_vector (
              vector_types[dtype], SCM_I_MAKINUM (1), SCM_UNDEFINED));
    }
  /* Every operation allocates a few small objects.  On Guile's initial heap,
     collecting them would take longer than all the rest.  */
  if (GC_get_heap_size () < LEAST_HEAP)
    GC_expand_hp (LEAST_HEAP - GC_get_heap_size ());
  scm_c_hook_add (&scm_after_gc_c_hook, after_collection, NULL, 0);
  earlier_listener = GC_get_on_collection_event ();
  GC_set_on_collection_event (on_collection_event);
}

PRIMITIVE ("%make-storage", 2, make_storage, (SCM dtype, SCM count))
{
  return storage_make (scm_to_dtype (dtype), scm_to_int64 (count));
}

/* False for a literal in compiled code, which lies in read-only memory.  */
PRIMITIVE ("%storage-writable?", 1, storage_writable, (SCM storage))
{
  return scm_from_bool (SCM_MUTABLE_BYTEVECTOR_P (storage));
}

/* Whether two bytevectors have a byte in common.  */
PRIMITIVE ("%storage-overlaps?", 2, storage_overlaps, (SCM a, SCM b))
{
  size_t a_size = scm_c_bytevector_length (a);
  size_t b_size = scm_c_bytevector_length (b);
  uintptr_t a_start = (uintptr_t)SCM_BYTEVECTOR_CONTENTS (a);
  uintptr_t b_start = (uintptr_t)SCM_BYTEVECTOR_CONTENTS (b);

  return scm_from_bool (a_start < b_start + b_size
                        && b_start < a_start + a_size);
}

/* The list (live pooled peak), in bytes.  */
PRIMITIVE ("%memory-stats", 0, memory_stats, (void))
{
  sweep ();
  struct pool_stats stats = pool_stats ();
  return scm_list_3 (scm_from_size_t (stats.live),
                     scm_from_size_t (stats.pooled),
                     scm_from_size_t (stats.peak));
}
