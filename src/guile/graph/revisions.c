/* Revisions; see (morph graph revision).

   A revision's state is the number of its readers, while its storage has its
   elements.  An update takes it from 0 to UPDATING, and then to REPLACED.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "guile/graph/revisions.h"

#include "core/dtype.h"

#include <sched.h>
#include <string.h>

enum
{
  UPDATING = -1,
  REPLACED = -2,
  /* Readers that never end, which mark a revision that has a copy of its own.
   */
  FOR_GOOD = 1 << 30,
  /* The bytes that a revision and its undo record count as, beside elements. */
  OVERHEAD = 128,
  /* A copy of even the smallest array takes as long as some updates.  */
  LEAST_DEBT = 256 * OVERHEAD,
  /* A larger share of the array is cheaper to write into a copy.  */
  LEAST_RATIO = 8
};

static inline int64_t
number_at (SCM revision, int index)
{
  return fixnum_value (field (revision, index));
}

static inline bool
change_state (SCM revision, int64_t from, int64_t to)
{
  SCM expected = make_fixnum (from);

  return __atomic_compare_exchange_n (&fields_of (revision)[REVISION_STATE],
                                      &expected, make_fixnum (to), false,
                                      __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
}

/* The way from a revision to one that has its elements.  */
struct way
{
  int64_t low, high; /* Only the elements between these are wanted.  */
  SCM records;       /* Those that reach them, the latest first.  */
  int64_t length;
};

/* A record is a window, followed by the elements that it had.  */
static inline const struct window *
record_window (SCM record)
{
  return (const void *)SCM_BYTEVECTOR_CONTENTS (record);
}

/* Pin and return the first revision from REVISION on that has its elements, and
   fill in the rest of WAY.  */
static SCM
pin_successor (SCM revision, struct way *way)
{
  for (way->records = SCM_EOL;;)
    {
      SCM undo = field (revision, REVISION_UNDO);
      int64_t state = number_at (revision, REVISION_STATE);

      if (state >= 0 && change_state (revision, state, state + 1))
        return revision;
      if (state == UPDATING)
        sched_yield ();
      if (state == REPLACED && scm_is_pair (undo))
        {
          int64_t first, end;
          window_span (record_window (SCM_CAR (undo)), &first, &end);
          if (first < way->high && end > way->low)
            way->records = scm_cons (SCM_CAR (undo), way->records);
          way->length++;
          revision = SCM_CDR (undo);
        }
    }
}

static void
unpin (SCM revision)
{
  int64_t state;

  do
    state = number_at (revision, REVISION_STATE);
  while (!change_state (revision, state, state - 1));
}

/* Undo WAY's records in MEMORY, which has only the elements that it wants.  */
static void
undo (char *memory, const struct way *way, size_t size)
{
  for (SCM rest = way->records; scm_is_pair (rest); rest = SCM_CDR (rest))
    {
      const struct window *window = record_window (SCM_CAR (rest));
      const char *saved = (const char *)window + window_size (window);
      struct window packed;
      int64_t first, end, count = window_span (window, &first, &end);

      window_pack (&packed, window);
      if (first >= way->low && end <= way->high)
        {
          window_copy (memory, window, saved, &packed, size);
          continue;
        }
      for (int64_t i = 0; i < count; i++)
        {
          int64_t position = window->offset;
          for (int axis = 0; axis < window->rank; axis++)
            position += i / packed.axes[axis].stride % packed.axes[axis].extent
                        * window->axes[axis].stride;
          if (position >= way->low && position < way->high)
            memcpy (memory + position * (int64_t)size,
                    saved + i * (int64_t)size, size);
        }
    }
}

/* Return a bytevector with the elements of REVISION, which it keeps for good.
 */
PRIMITIVE ("%settle-revision!", 1, settle, (SCM revision))
{
  struct way way = { .high = INT64_MAX };
  SCM successor = pin_successor (revision, &way);
  SCM storage = field (successor, REVISION_STORAGE);

  if (scm_is_eq (successor, revision))
    return storage;

  enum morph_dtype dtype = scm_to_dtype (field (revision, REVISION_DTYPE));
  size_t bytes = SCM_BYTEVECTOR_LENGTH (storage), size = dtype_size (dtype);
  SCM copy = storage_make (dtype, (int64_t)(bytes / size));
  memcpy (SCM_BYTEVECTOR_CONTENTS (copy), SCM_BYTEVECTOR_CONTENTS (storage),
          bytes);
  unpin (successor);
  undo ((char *)SCM_BYTEVECTOR_CONTENTS (copy), &way, size);
  /* Of two threads that have come this far, the second takes the first's.  */
  if (!change_state (revision, REPLACED, UPDATING))
    return settle (revision);
  set_field (revision, REVISION_STORAGE, copy);
  set_field (revision, REVISION_UNDO, SCM_BOOL_F);
  change_state (revision, UPDATING, FOR_GOOD);
  return copy;
}

static void
read_directly (struct reading *reading, SCM storage, SCM pinned)
{
  *reading
      = (struct reading){ { .memory = SCM_BYTEVECTOR_CONTENTS (storage),
                            .size = (int64_t)SCM_BYTEVECTOR_LENGTH (storage) },
                          storage,
                          pinned };
}

void
reading_begin (struct reading *reading, SCM storage,
               const struct window *window, struct morph_run *run)
{
  SCM revision = storage;

  if (!is_record (revision, REVISION_RECORD))
    {
      read_directly (reading, storage, SCM_BOOL_F);
      return;
    }
  struct way way = { 0 };
  int64_t count = window_span (window, &way.low, &way.high);
  SCM successor = pin_successor (revision, &way);
  read_directly (reading, field (successor, REVISION_STORAGE), successor);
  if (scm_is_eq (successor, revision))
    return;

  /* Once its parts have cost as much as a copy would, it gets one.  */
  size_t size = dtype_size (scm_to_dtype (field (revision, REVISION_DTYPE)));
  int64_t spent = number_at (revision, REVISION_SPENT) + count * (int64_t)size
                  + way.length * OVERHEAD / 2;
  set_field (revision, REVISION_SPENT, make_fixnum (spent));
  if (spent >= reading->binding.size)
    {
      unpin (successor);
      read_directly (reading, settle (revision), SCM_BOOL_F);
      return;
    }

  char *copy = morph_run_allocate (run, (size_t)(way.high - way.low) * size);
  if (copy)
    {
      copy -= way.low * (int64_t)size;
      window_copy (copy, window, reading->binding.memory, window, size);
      undo (copy, &way, size);
    }
  unpin (successor);
  reading->binding.memory = copy;
  reading->binding.size = way.high * (int64_t)size;
  reading->pinned = SCM_BOOL_F;
}

void
reading_end (const struct reading *reading)
{
  if (scm_is_true (reading->pinned))
    unpin (reading->pinned);
}

void
storage_copy_out (void *to, const struct window *target, SCM storage,
                  const struct window *source, size_t size)
{
  struct reading reading;
  struct morph_run run;

  run_init (&run, 1, NULL);
  reading_begin (&reading, storage, source, &run);
  if (!reading.binding.memory)
    raise_refusal (&run);
  window_check (source, reading.storage, size);
  window_copy (to, target, reading.binding.memory, source, size);
  reading_end (&reading);
  run_release (&run);
}

PRIMITIVE ("%revision-ref", 2, revision_ref, (SCM revision, SCM position))
{
  enum morph_dtype dtype = scm_to_dtype (field (revision, REVISION_DTYPE));
  struct window source, target;
  struct morph_scalar element;

  source.rank = 0;
  source.offset = scm_to_int64 (position);
  window_pack (&target, &source);
  storage_copy_out (&element, &target, revision, &source, dtype_size (dtype));
  return element_to_scm (&element, dtype);
}

/* Write the concrete PIECES, one after another along AXIS, into the storage of
   WHOLE, which nothing else has seen.  A piece may lack that axis.  */
PRIMITIVE ("%join!", 3, join, (SCM whole, SCM along, SCM pieces))
{
  SCM storage = field (field (whole, BUFFER), BUFFER_STORAGE);
  size_t size = dtype_size (scm_to_dtype (field (whole, DTYPE)));
  int axis = scm_to_int (along);
  struct window target, source;

  window_of (&target, whole, field (whole, BUFFER));
  for (; scm_is_pair (pieces); pieces = SCM_CDR (pieces))
    {
      SCM buffer = field (SCM_CAR (pieces), BUFFER);
      if (scm_is_false (buffer))
        raise_error (MORPH_ERROR_VALUE, "another thread has donated an array");
      window_of (&source, SCM_CAR (pieces), buffer);
      if (source.rank < target.rank)
        {
          memmove (source.axes + axis + 1, source.axes + axis,
                   (size_t)(source.rank++ - axis) * sizeof *source.axes);
          source.axes[axis] = (struct window_axis){ 1, 0 };
        }
      target.axes[axis].extent = source.axes[axis].extent;
      window_check (&target, storage, size);
      storage_copy_out (SCM_BYTEVECTOR_CONTENTS (storage), &target,
                        field (buffer, BUFFER_STORAGE), &source, size);
      target.offset += target.axes[axis].extent * target.axes[axis].stride;
    }
  return whole;
}

/* Return an array like X, whose storage is a revision, but with VALUE in
   WINDOW: an element, or a concrete morphism of X's dtype.  Return #f unless
   that has the window's shape or rank 0, or if the update takes a copy.  */
static SCM
revise (SCM x, const struct window *part, SCM value)
{
  SCM buffer = field (x, BUFFER);
  SCM old = field (buffer, BUFFER_STORAGE);
  SCM storage = field (old, REVISION_STORAGE);
  enum morph_dtype dtype = scm_to_dtype (field (old, REVISION_DTYPE));
  size_t size = dtype_size (dtype);
  struct window source, packed;
  int64_t low, high, count = window_span (part, &low, &high);
  size_t bytes = (size_t)count * size;
  /* Whatever keeps an old revision keeps all the later ones that it needs, so
     those may take little more memory than the array.  */
  int64_t debt = number_at (old, REVISION_DEBT) + (int64_t)bytes + OVERHEAD;
  if (scm_is_false (storage) || count == 0
      || debt > (int64_t)SCM_BYTEVECTOR_LENGTH (storage) + LEAST_DEBT
      || (count > 1 && bytes * LEAST_RATIO > SCM_BYTEVECTOR_LENGTH (storage)))
    return SCM_BOOL_F;
  window_check (part, storage, size);

  /* VALUE may be a view of X, so it is read first.  */
  struct morph_scalar element;
  char *fresh = (char *)&element;
  SCM spare = SCM_BOOL_F;
  source.rank = 0;
  if (is_record (value, MORPHISM_RECORD))
    {
      SCM given = field (value, BUFFER);
      if (scm_is_false (given))
        return SCM_BOOL_F;
      window_of (&source, value, given);
      for (int i = 0; i < source.rank; i++)
        if (source.rank != part->rank
            || source.axes[i].extent != part->axes[i].extent)
          return SCM_BOOL_F;
      if (source.rank > 0)
        fresh = (char *)SCM_BYTEVECTOR_CONTENTS (spare
                                                 = storage_make (dtype, count));
      window_pack (&packed, &source);
      storage_copy_out (fresh, &packed, field (given, BUFFER_STORAGE), &source,
                        size);
    }
  else
    element_from_scm (fresh, dtype, value);
  bool repeated = source.rank == 0;
  window_pack (&packed, part);
  window_pack (&source, part);
  for (int i = 0; repeated && i < source.rank; i++)
    source.axes[i].stride = 0;

  SCM record = storage_make (MORPH_u8, (int64_t)(window_size (part) + bytes));
  char *saved = (char *)SCM_BYTEVECTOR_CONTENTS (record);
  SCM fields[REVISION_FIELDS] = { [REVISION_DTYPE] = scm_from_dtype (dtype),
                                  [REVISION_STORAGE] = storage,
                                  [REVISION_STATE] = SCM_INUM0,
                                  [REVISION_UNDO] = SCM_BOOL_F,
                                  [REVISION_DEBT] = make_fixnum (debt),
                                  [REVISION_SPENT] = SCM_INUM0 };
  SCM new = make_record (REVISION_RECORD, fields, REVISION_FIELDS);
  SCM link = scm_cons (record, new);
  memcpy (saved, part, window_size (part));

  if (!change_state (old, 0, UPDATING))
    return SCM_BOOL_F;
  window_copy (saved + window_size (part), &packed,
               SCM_BYTEVECTOR_CONTENTS (storage), part, size);
  window_copy (SCM_BYTEVECTOR_CONTENTS (storage), part, fresh, &source, size);
  set_field (old, REVISION_UNDO, link);
  set_field (old, REVISION_STORAGE, SCM_BOOL_F);
  set_field (old, REVISION_STATE, make_fixnum (REPLACED));
  scm_remember_upto_here_1 (spare);
  /* A pending reader may yet need a copy.  */
  if (fixnum_value (field (x, READERS)) > 0)
    graph_clock += (int64_t)SCM_BYTEVECTOR_LENGTH (storage);

  buffer = make_record (BUFFER_RECORD, fields_of (buffer), BUFFER_FIELDS);
  set_field (buffer, BUFFER_STORAGE, new);
  set_field (buffer, BUFFER_LIVE, SCM_BOOL_F);
  return make_concrete (field (x, DTYPE), field (x, SHAPE),
                        field (x, PLACEMENT), buffer);
}

PRIMITIVE ("%revise", 3, revise_view, (SCM x, SCM part, SCM value))
{
  struct window window;

  window_of (&window, part, field (part, BUFFER));
  return revise (x, &window, value);
}

/* Likewise, for the window that the list SPECS selects.  */
PRIMITIVE ("%revise-at", 4, revise_at, (SCM x, SCM specs, SCM value, SCM host))
{
  int axes[MORPH_MAX_RANK];
  struct window window;

  return window_select (&window, x, specs, host, axes)
             ? revise (x, &window, value)
             : SCM_BOOL_F;
}
