/* Windows, and the plainest indexing of concrete arrays.  A loop's indices are
   new at each step, so no recipe serves them.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "core/dtype.h"
#include "core/layout.h"
#include "cpu/tiles/tiles.h"
#include "guile/graph/revisions.h"

#include <string.h>

void
window_of (struct window *window, SCM node, SCM buffer)
{
  SCM shape = field (node, SHAPE), strides = field (buffer, BUFFER_STRIDES);

  window->rank = (int)SCM_SIMPLE_VECTOR_LENGTH (shape);
  window->offset = fixnum_value (field (buffer, BUFFER_OFFSET));
  for (int axis = 0; axis < window->rank; axis++)
    window->axes[axis] = (struct window_axis){
      fixnum_value (present_value (SCM_SIMPLE_VECTOR_REF (shape, axis))),
      fixnum_value (SCM_SIMPLE_VECTOR_REF (strides, axis))
    };
}

int64_t
window_span (const struct window *window, int64_t *low, int64_t *high)
{
  int64_t count = 1;

  *low = window->offset;
  *high = window->offset + 1;
  for (int i = 0; i < window->rank; i++)
    {
      int64_t reach = (window->axes[i].extent - 1) * window->axes[i].stride;
      *(reach < 0 ? low : high) += reach;
      count *= window->axes[i].extent;
    }
  if (count == 0)
    *low = *high = 0;
  return count;
}

void
window_pack (struct window *packed, const struct window *model)
{
  int64_t stride = 1;

  packed->rank = model->rank;
  packed->offset = 0;
  for (int axis = model->rank - 1; axis >= 0; axis--)
    {
      packed->axes[axis]
          = (struct window_axis){ model->axes[axis].extent, stride };
      stride *= model->axes[axis].extent;
    }
}

void
window_check (const struct window *window, SCM storage, size_t size)
{
  int64_t low, high;

  window_span (window, &low, &high);
  if (low < 0 || (size_t)high * size > scm_c_bytevector_length (storage))
    raise_error (MORPH_ERROR_INDEX, "an operand reaches outside its storage");
}

static void
copy_axes (char *to, const struct window_axis *target, const char *from,
           const struct window_axis *source, int rank, size_t size)
{
  if (rank <= 2)
    tile_copy_for (size) (to, target->stride, target[rank - 1].stride, from,
                          source->stride, source[rank - 1].stride,
                          rank == 2 ? target->extent : 1,
                          target[rank - 1].extent);
  else
    for (int64_t i = 0; i < target->extent; i++)
      copy_axes (to + i * target->stride * (int64_t)size, target + 1,
                 from + i * source->stride * (int64_t)size, source + 1,
                 rank - 1, size);
}

void
window_copy (void *to, const struct window *target, const void *from,
             const struct window *source, size_t size)
{
  for (int axis = 0; axis < target->rank; axis++)
    if (target->axes[axis].extent == 0)
      return;
  to = (char *)to + target->offset * (int64_t)size;
  from = (const char *)from + source->offset * (int64_t)size;
  if (target->rank > 0)
    copy_axes (to, target->axes, from, source->axes, target->rank, size);
  else if (size == sizeof (double))
    memcpy (to, from, sizeof (double));
  else
    memcpy (to, from, size);
}

/* Lengths that vary.  Both tables only guide a choice that changes no value, so
   threads may race on them.  */

enum
{
  SITES = 256,
  LENGTHS = 4096,
  /* Of slices at one site, before they become run-time lengths.  A stencil has
     only a few, and its plans are better for knowing them.  */
  MOST_FIXED = 6
};

/* The slices along one axis of the arrays of one shape.  */
static struct
{
  int64_t hash;
  uint64_t lengths; /* A bit for each.  */
} sites[SITES];

static SCM lengths[LENGTHS];

/* Return what a shape holds for a slice of LENGTH, along AXIS of SHAPE.  */
static SCM
slice_length (SCM shape, int axis, int64_t length)
{
  int64_t hash = hash_sizes (axis, shape);
  __auto_type site = &sites[hash % SITES];

  if (length < 2)
    return make_fixnum (length);
  if (site->hash != hash)
    site->hash = hash, site->lengths = 0;
  site->lengths |= UINT64_C (1) << length % 61;
  if (__builtin_popcountll (site->lengths) <= MOST_FIXED)
    return make_fixnum (length);

  SCM size = __atomic_load_n (&lengths[length % LENGTHS], __ATOMIC_ACQUIRE);
  if (!size || fixnum_value (field (size, SIZE_VALUE)) != length)
    {
      size = make_variable_size (make_fixnum (length));
      __atomic_store_n (&lengths[length % LENGTHS], size, __ATOMIC_RELEASE);
    }
  return size;
}

PRIMITIVE ("%slice-length", 3, slice_length_of,
           (SCM shape, SCM axis, SCM length))
{
  return slice_length (shape, scm_to_int (axis), scm_to_int64 (length));
}

/* Indexing.  */

enum
{
  LARGE_BYTES = 4096
};

static inline bool
read_bound (SCM bound, int64_t extent, int64_t *position)
{
  if (!is_fixnum (bound))
    return scm_is_eq (bound, SCM_BOOL_F);
  *position = fixnum_value (bound) + (fixnum_value (bound) < 0 ? extent : 0);
  *position = max64 (0, min64 (*position, extent));
  return true;
}

/* Narrow *START and *STOP by SPEC, unless it is more than a slice's bounds.  */
static inline bool
read_slice (SCM spec, int64_t *start, int64_t *stop)
{
  int64_t extent = *stop;

  return scm_is_pair (spec) && scm_is_eq (SCM_CAR (spec), symbols.slice)
         && scm_is_pair (SCM_CDR (spec)) && scm_is_pair (SCM_CDDR (spec))
         && scm_is_eq (SCM_CDDDR (spec), SCM_EOL)
         && read_bound (SCM_CADR (spec), extent, start)
         && read_bound (SCM_CADDR (spec), extent, stop);
}

static SCM
vector_of (const SCM *items, int count)
{
  static SCM empty;

  if (count == 0)
    return empty ? empty : (empty = scm_c_make_vector (0, SCM_BOOL_F));

  SCM vector = scm_c_make_vector (count, items[0]);
  if (count > 1)
    memcpy (vector_slots (vector), items, count * sizeof (scm_t_bits));
  return vector;
}

bool
window_select (struct window *window, SCM x, SCM specs, SCM host, int *axes)
{
  if (!is_record (x, MORPHISM_RECORD))
    return false;
  SCM buffer = field (x, BUFFER), placement = field (x, PLACEMENT);
  if (scm_is_false (buffer) || is_unusual (x)
      || (scm_is_true (placement) && !scm_is_eq (placement, host)))
    return false;

  int rank = 0;
  bool part = false;
  window_of (window, x, buffer);
  for (int axis = 0; axis < window->rank; axis++)
    {
      SCM spec = scm_is_pair (specs) ? SCM_CAR (specs) : SCM_BOOL_T;
      struct window_axis whole = window->axes[axis];
      int64_t start = 0, stop = whole.extent;
      if (!is_fixnum (SCM_SIMPLE_VECTOR_REF (field (x, SHAPE), axis)))
        return false;
      if (scm_is_pair (specs))
        specs = SCM_CDR (specs);
      if (is_fixnum (spec))
        {
          start = fixnum_value (spec) + (fixnum_value (spec) < 0 ? stop : 0);
          if (start < 0 || start >= stop)
            return false;
          part = true;
        }
      else if (scm_is_eq (spec, SCM_BOOL_T) || read_slice (spec, &start, &stop))
        {
          part |= stop - start < whole.extent;
          axes[rank] = axis;
          window->axes[rank++]
              = (struct window_axis){ max64 (stop - start, 0), whole.stride };
        }
      else
        return false;
      window->offset += start * whole.stride;
    }
  window->rank = rank;
  return part && !scm_is_pair (specs);
}

/* Return the element of X at WINDOW, in storage of its own.  */
static SCM
element_copy (SCM x, SCM storage, const struct window *window)
{
  enum morph_dtype dtype = scm_to_dtype (field (x, DTYPE));
  SCM copy = storage_make (dtype, 1), none = vector_of (NULL, 0);
  SCM fields[BUFFER_FIELDS]
      = { [BUFFER_STORAGE] = copy,       [BUFFER_OFFSET] = SCM_INUM0,
          [BUFFER_STRIDES] = none,       [BUFFER_BASE] = SCM_BOOL_F,
          [BUFFER_ACCESS] = symbols.own, [BUFFER_LIVE] = SCM_BOOL_F };
  struct window first;

  window_pack (&first, window);
  storage_copy_out (SCM_BYTEVECTOR_CONTENTS (copy), &first, storage, window,
                    dtype_size (dtype));
  return make_concrete (field (x, DTYPE), none, field (x, PLACEMENT),
                        make_record (BUFFER_RECORD, fields, BUFFER_FIELDS));
}

/* Return the view that morph-index gives, or #f where window_select fails.  */
PRIMITIVE ("%index", 3, index_plainly, (SCM x, SCM specs, SCM host))
{
  SCM extents[MORPH_MAX_RANK], strides[MORPH_MAX_RANK];
  int axes[MORPH_MAX_RANK];
  struct window window;

  if (!window_select (&window, x, specs, host, axes))
    return SCM_BOOL_F;
  SCM buffer = field (x, BUFFER), shape = field (x, SHAPE);
  for (int i = 0; i < window.rank; i++)
    {
      SCM length = make_fixnum (window.axes[i].extent);
      extents[i] = scm_is_eq (length, SCM_SIMPLE_VECTOR_REF (shape, axes[i]))
                       ? length
                       : slice_length (shape, axes[i], window.axes[i].extent);
      strides[i] = make_fixnum (window.axes[i].stride);
      /* An empty view has the strides of a new array, and no offset.  */
      if (window.axes[i].extent == 0 && window.rank > 1)
        return SCM_BOOL_F;
      if (window.axes[i].extent == 0)
        window.offset = 0, strides[i] = SCM_INUM1;
    }
  if (scm_is_false (buffer))
    return SCM_BOOL_F;

  /* A list of elements should not hold the arrays that they come from.  */
  SCM storage = field (buffer, BUFFER_STORAGE);
  if (window.rank == 0 && !dtype_is_narrow (scm_to_dtype (field (x, DTYPE)))
      && (!SCM_BYTEVECTOR_P (storage)
          || SCM_BYTEVECTOR_LENGTH (storage) >= LARGE_BYTES))
    return element_copy (x, storage, &window);

  if (scm_is_eq (field (buffer, BUFFER_ACCESS), symbols.private))
    set_field (buffer, BUFFER_ACCESS, symbols.own);
  SCM view[BUFFER_FIELDS]
      = { [BUFFER_STORAGE] = storage,
          [BUFFER_OFFSET] = make_fixnum (window.offset),
          [BUFFER_STRIDES] = vector_of (strides, window.rank),
          [BUFFER_BASE] = base_of (x),
          [BUFFER_ACCESS] = SCM_BOOL_F,
          [BUFFER_LIVE] = SCM_BOOL_F };
  return make_concrete (field (x, DTYPE), vector_of (extents, window.rank),
                        field (x, PLACEMENT),
                        make_record (BUFFER_RECORD, view, BUFFER_FIELDS));
}
