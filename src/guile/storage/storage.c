/* Storage: SRFI-4 vectors.  Small ones are the collector's own.  The others lie
   over pool memory, which goes back to the pool when the collector has found
   that nothing, not even a guardian, can reach the vector again.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "core/dtype.h"
#include "core/layout.h"
#include "core/pool.h"
#include "guile/graph/graph.h"
#include "guile/runtime/cells.h"
#include "guile/runtime/collector.h"

#include <gc/gc.h>
#include <stdlib.h>
#include <sys/mman.h>

enum
{
  POOLED_FROM = 256,
  LEAST_HEAP = 40 << 20,
  LARGE_HEAP = 20 << 20,
  /* Bytes lent between collections: at first, and in a long run.  */
  FIRST_BUDGET = 32 << 20,
  USUAL_BUDGET = 256 << 20,
  /* Fresh pages are slow, and a short script should not need many.  So the
     budget starts with room for this many average arrays, and each collection
     earns it room for this many more, and for what is alive.  */
  ARRAYS_AT_FIRST = 16,
  ARRAYS_EARNED = 64,
  /* At most this many for each byte of a large heap.  */
  BUDGET_A_BYTE = 8
};

/* The budget grows to what can be filled, at this many bytes a second, in the
   time that a collection takes.  */
static const double fill_rate = 40e9;

static _Atomic size_t earned = FIRST_BUDGET;

static _Atomic size_t lent;   /* Bytes since the last collection.  */
static _Atomic int64_t loans; /* Their number.  */
static _Atomic size_t budget;
static SCM vector_types[MORPH_DTYPE_COUNT];
static SCM model_vectors[MORPH_DTYPE_COUNT];

static void
count_survivors (size_t survived)
{
  /* The newest vectors often survive only through a stale word on a stack.  */
  lent = survived < budget / 3 ? survived : budget / 3;
  loans = 0;
}

/* A small container has no room for the usual budget.  */
static int64_t
least_budget (void)
{
  return min64 (min64 ((int64_t)earned, USUAL_BUDGET),
                (int64_t)(pool_capacity () / 4));
}

static void
earn (int64_t bytes)
{
  if (bytes <= (int64_t)earned || earned >= USUAL_BUDGET)
    return;
  earned = (size_t)bytes;
  budget = (size_t)max64 ((int64_t)budget, least_budget ());
}

static void
collect (void)
{
  double start = seconds_now ();
  collector_collect ();
  double wanted = (seconds_now () - start) * fill_rate;
  /* A collection can be slow by chance, so the heap must be large too.  */
  size_t heap = GC_get_heap_size () - GC_get_free_bytes ();
  int64_t most = min64 ((int64_t)(pool_capacity () / 16),
                        heap < LARGE_HEAP ? 0 : (int64_t)heap * BUDGET_A_BYTE);

  budget = (size_t)max64 (min64 ((int64_t)wanted, most), least_budget ());
  collector_sweep ();
}

/* Collect, if lending SIZE more bytes would pass the budget.  */
static void
keep_to_budget (size_t size)
{
  if (lent == 0 || lent + size <= budget)
    return;

  int64_t array = min64 ((int64_t)(lent + size) / (loans + 1), USUAL_BUDGET);
  earn (ARRAYS_AT_FIRST * array);
  if (lent + size <= budget)
    return;
  collect ();
  earn (max64 ((int64_t)earned + ARRAYS_EARNED * array,
               (int64_t)pool_stats ().live));
}

static void *
after_collection (void *hook_data, void *function_data, void *data)
{
  (void)hook_data, (void)function_data, (void)data;
  collector_sweep ();
  pool_trim (SIZE_MAX);
  return NULL;
}

static void *
obtain (size_t size)
{
  void *memory = pool_reuse_storage (size);
  if (memory || size > pool_capacity ())
    return memory;

  collector_sweep ();
  keep_to_budget (size);
  memory = pool_allocate_storage (
      size, lent + size < budget ? budget - lent - size : 0);
  if (!memory)
    {
      collect ();
      memory = pool_allocate_storage (size, 0);
    }
  return memory;
}

static SCM
lend (struct loan *loan, void *memory, size_t size, void (*release) (void *))
{
  SCM pointer = collector_lend (loan, memory, size, release);

  lent += size;
  loans++;
  storage_loans++;
  graph_clock += (int64_t)size;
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
  keep_to_budget (size);
  return lend (loan, handle, size, release);
}

SCM
storage_foreign (SCM owner, void *memory, size_t size, bool writable)
{
  if (size == 0)
    return scm_c_make_bytevector (0);

  SCM storage = bytevector_over (owner, memory, (int64_t)size, SCM_UNDEFINED);
  return writable ? storage : bytevector_make_read_only (storage);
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
  return bytevector_like (model_vectors[dtype], size);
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

/* Add SIZE bytes to the heap, on huge pages, since a fault for each small one
   would be a third of a short script's time.  */
static void
grow_heap (size_t size)
{
  const size_t margin = 1 << 20;

  if (!GC_expand_hp (size) || size <= margin)
    return;
  /* libgc tells where the new part lies only by handing it out.  */
  void *part = GC_malloc_atomic_ignore_off_page (size - margin);
  madvise (part, size - margin, MADV_HUGEPAGE);
  GC_free (part);
}

const char *
storage_init (void)
{
  const char *fault = check_cells ();

  if (fault)
    return fault;
  budget = (size_t)least_budget ();
  if (!collector_start (count_survivors))
    return "libgc's marks and events";
  for (enum morph_dtype dtype = 0; !dtype_is_narrow (dtype); dtype++)
    {
      enum dtype_kind kind = dtype_table[dtype].kind;
      vector_types[dtype] = scm_from_dtype (kind == KIND_BOOLEAN ? MORPH_u8
                                            : kind == KIND_HALF  ? MORPH_u16
                                                                 : dtype);
      model_vectors[dtype] = scm_make_srfi_4_vector (vector_types[dtype],
                                                     SCM_INUM1, SCM_UNDEFINED);
    }
  /* Every operation allocates a few small objects.  On Guile's initial heap,
     collecting them would take longer than all the rest.  */
  if (GC_get_heap_size () < LEAST_HEAP)
    grow_heap (LEAST_HEAP - GC_get_heap_size ());
  scm_c_hook_add (&scm_after_gc_c_hook, after_collection, NULL, 0);
  return NULL;
}

PRIMITIVE ("%make-storage", 2, make_storage, (SCM dtype, SCM count))
{
  return storage_make (scm_to_dtype (dtype), scm_to_int64 (count));
}

/* False for a literal in compiled code, which lies in read-only memory.  */
PRIMITIVE ("%storage-writable?", 1, storage_writable, (SCM storage))
{
  return scm_from_bool (bytevector_is_writable (storage));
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
  collector_sweep ();
  struct pool_stats stats = pool_stats ();
  return scm_list_3 (scm_from_size_t (stats.live),
                     scm_from_size_t (stats.pooled),
                     scm_from_size_t (stats.peak));
}
