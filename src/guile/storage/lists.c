/* Nested lists and Scheme vectors, to and from storage.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "core/dtype.h"
#include "core/layout.h"
#include "guile/extension.h"
#include "guile/runtime/cells.h"

enum
{
  ITEMS_BETWEEN_TICKS = 1 << 16
};

/* Count an item in *ITEMS, and now and then let Guile handle a Ctrl-C.  */
static inline void
tick (uint64_t *items)
{
  if (++*items % ITEMS_BETWEEN_TICKS == 0)
    scm_async_tick ();
}

/* Copy the integers of VECTOR, one an axis, and return their number.  */
static int
read_axes (int64_t integers[MORPH_MAX_RANK], SCM vector)
{
  size_t rank = scm_c_vector_length (vector);

  if (rank > MORPH_MAX_RANK)
    raise_error (MORPH_ERROR_SHAPE, "the rank is above the limit");
  for (size_t axis = 0; axis < rank; axis++)
    integers[axis] = scm_to_int64 (scm_c_vector_ref (vector, axis));
  return (int)rank;
}

/* A walk over nested data, which stores its leaves.  */
struct reader
{
  int rank;
  int64_t shape[MORPH_MAX_RANK];
  uint64_t items;
  SCM obstacle, path; /* What did not fit the shape, and its indices.  */

  enum morph_dtype dtype;
  bool may_widen;
  void *memory; /* Null once a leaf has widened the dtype.  */
  int64_t next;
  int64_t least, greatest;
  SCM convert;
};

static enum morph_dtype
own_dtype (SCM leaf)
{
  if (is_fixnum (leaf))
    return MORPH_s64;
  if (SCM_REALP (leaf) || SCM_FRACTIONP (leaf))
    return MORPH_f64;
  if (SCM_BIGP (leaf))
    return scm_is_signed_integer (leaf, INT64_MIN, INT64_MAX) ? MORPH_s64
                                                              : MORPH_u64;
  return SCM_COMPLEXP (leaf) ? MORPH_c64 : MORPH_bool;
}

/* Whether LEAF is, on the face of it, ready for element_from_scm.  */
static inline bool
fits (const struct reader *reader, SCM leaf)
{
  enum dtype_kind kind = dtype_table[reader->dtype].kind;

  if (kind == KIND_NARROW)
    return SCM_REALP (leaf) && reader->dtype < MORPH_s4;
  if (kind == KIND_BOOLEAN)
    return scm_is_bool (leaf);
  if (is_fixnum (leaf))
    return fixnum_value (leaf) >= reader->least
           && fixnum_value (leaf) <= reader->greatest;
  if (SCM_REALP (leaf))
    return kind != KIND_SIGNED && kind != KIND_UNSIGNED;
  return SCM_COMPLEXP (leaf) && kind == KIND_COMPLEX;
}

static inline bool
read_leaf (struct reader *reader, SCM leaf)
{
  if (!SCM_NUMBERP (leaf) && !scm_is_eq (leaf, SCM_BOOL_T)
      && !scm_is_eq (leaf, SCM_BOOL_F))
    return false;

  /* dtypes.def has the dtypes of leaves in the order in which they promote. */
  if (reader->may_widen && own_dtype (leaf) > reader->dtype)
    {
      reader->dtype = own_dtype (leaf);
      reader->memory = NULL;
    }
  if (!reader->memory)
    return true;

  if (reader->dtype == MORPH_f64 && SCM_REALP (leaf))
    ((double *)reader->memory)[reader->next] = SCM_REAL_VALUE (leaf);
  else
    element_store (reader->memory, reader->dtype, reader->next,
                   fits (reader, leaf) ? leaf
                                       : scm_call_1 (reader->convert, leaf));
  reader->next++;
  return true;
}

static bool
stop_at (struct reader *reader, SCM obstacle)
{
  reader->obstacle = obstacle;
  reader->path = SCM_EOL;
  return false;
}

/* Read DATA, which should have the extents from AXIS on.  The extents bound
   the walk, so a circular list ends it too.  */
static bool
read_nesting (struct reader *reader, SCM data, int axis)
{
  int64_t extent = reader->shape[axis];
  bool in_vector = is_vector (data);
  SCM rest = data;

  if (in_vector && (int64_t)SCM_SIMPLE_VECTOR_LENGTH (data) != extent)
    return stop_at (reader, data);
  for (int64_t i = 0; i < extent; i++)
    {
      SCM item;
      if (in_vector)
        item = SCM_SIMPLE_VECTOR_REF (data, i);
      else if (scm_is_pair (rest))
        {
          item = SCM_CAR (rest);
          rest = SCM_CDR (rest);
        }
      else
        return stop_at (reader, data);

      tick (&reader->items);
      if (axis + 1 < reader->rank
              ? !read_nesting (reader, item, axis + 1)
              : !(read_leaf (reader, item) || stop_at (reader, item)))
        {
          reader->path = scm_cons (scm_from_int64 (i), reader->path);
          return false;
        }
    }
  return in_vector || scm_is_null (rest) || stop_at (reader, data);
}

/* The length of LIST, or -1 if it is circular or improper.  */
PRIMITIVE ("%list-length", 1, list_length, (SCM list))
{
  return scm_from_long (scm_ilength (list));
}

/* Write the numbers and booleans of DATA, lists and vectors nested to SHAPE,
   into the new STORAGE, and return the dtype NAME.  The procedure CONVERT gets
   each leaf that may not fit.  If MAY_WIDEN and the leaves call for a wider
   dtype, return that instead; if DATA has something else in it, the pair
   (indices . obstacle).  In both cases STORAGE is of no use.  */
PRIMITIVE ("%store-nesting!", 6, store_nesting,
           (SCM data, SCM shape, SCM storage, SCM name, SCM may_widen,
            SCM convert))
{
  struct reader reader = { .dtype = scm_to_dtype (name),
                           .may_widen = scm_is_true (may_widen),
                           .least = INT64_MIN,
                           .greatest = INT64_MAX,
                           .convert = convert };
  size_t size = dtype_size (reader.dtype);
  enum dtype_kind kind = dtype_table[reader.dtype].kind;

  reader.rank = read_axes (reader.shape, shape);
  if (reader.rank == 0
      || extents_product (reader.shape, reader.rank) > dtype_capacity (
             reader.dtype, (int64_t)scm_c_bytevector_length (storage)))
    raise_error (MORPH_ERROR_SHAPE, "the shape does not suit the storage");
  reader.memory = SCM_BYTEVECTOR_CONTENTS (storage);

  /* A larger integer would be rounded twice, by way of a double.  */
  if (kind != KIND_SIGNED && kind != KIND_UNSIGNED && reader.dtype != MORPH_f64)
    {
      reader.greatest = INT64_C (1) << 53;
      reader.least = -reader.greatest;
    }
  if (kind == KIND_UNSIGNED)
    reader.least = 0;
  if (kind == KIND_UNSIGNED && size < 8)
    reader.greatest = (INT64_C (1) << (8 * size)) - 1;
  if (kind == KIND_SIGNED && size < 8)
    {
      reader.greatest = (INT64_C (1) << (8 * size - 1)) - 1;
      reader.least = -reader.greatest - 1;
    }

  if (!read_nesting (&reader, data, 0))
    return scm_cons (reader.path, reader.obstacle);
  scm_remember_upto_here_1 (storage);
  return scm_from_dtype (reader.dtype);
}

struct writer
{
  struct morph_layout layout;
  const signed char *memory;
  uint64_t items;
};

/* The nested list of the axes from AXIS on, whose first element is at OFFSET.
 */
static SCM
write_nesting (struct writer *writer, int64_t offset, int axis)
{
  const struct morph_layout *layout = &writer->layout;
  SCM list = SCM_EOL;

  if (axis == layout->rank)
    return element_load (writer->memory, layout->dtype, offset);
  for (int64_t i = layout->shape[axis] - 1; i >= 0; i--)
    {
      tick (&writer->items);
      list = scm_cons (
          write_nesting (writer, offset + i * layout->strides[axis], axis + 1),
          list);
    }
  return list;
}

PRIMITIVE ("%storage->list", 5, storage_to_list,
           (SCM storage, SCM name, SCM start, SCM shape, SCM strides))
{
  int64_t extents[MORPH_MAX_RANK], steps[MORPH_MAX_RANK] = { 0 }, low, high;
  int64_t offset = scm_to_int64 (start);
  struct writer writer = { .layout = { .dtype = scm_to_dtype (name),
                                       .rank = read_axes (extents, shape),
                                       .shape = extents,
                                       .strides = steps } };
  int64_t length = dtype_capacity (writer.layout.dtype,
                                   (int64_t)scm_c_bytevector_length (storage));

  if (extents_product (extents, writer.layout.rank) > 0)
    {
      read_axes (steps, strides);
      if (!layout_span (&writer.layout, &low, &high) || offset < 0
          || offset + low < 0 || high > length - offset)
        raise_error (MORPH_ERROR_INDEX, "an element lies outside its storage");
    }
  writer.memory = SCM_BYTEVECTOR_CONTENTS (storage);

  SCM list = write_nesting (&writer, offset, 0);
  scm_remember_upto_here_1 (storage);
  return list;
}
