/* Scheme's records, as C reads and makes them.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_GUILE_RUNTIME_RECORDS_H
#define MORPH_GUILE_RUNTIME_RECORDS_H

#include "guile/runtime/cells.h"

#define FIELD(name, text) name,
#define RECORD(name, text, fields)                                             \
  enum                                                                         \
  {                                                                            \
    fields name##_FIELDS                                                       \
  };
#include "guile/runtime/records.def"
#undef RECORD
#undef FIELD

enum record
{
#define RECORD(name, text, fields) name##_RECORD,
#include "guile/runtime/records.def"
#undef RECORD
  RECORD_COUNT
};

extern SCM record_types[RECORD_COUNT];

static inline bool
is_record (SCM object, enum record type)
{
  return SCM_STRUCTP (object)
         && scm_is_eq (SCM_STRUCT_VTABLE (object), record_types[type]);
}

/* Other threads realize nodes meanwhile; see the morphism's definition.  */
static inline SCM
field (SCM record, int index)
{
  return __atomic_load_n (&SCM_STRUCT_SLOTS (record)[index], __ATOMIC_ACQUIRE);
}

static inline void
set_field (SCM record, int index, SCM value)
{
  __atomic_store_n (&SCM_STRUCT_SLOTS (record)[index], value, __ATOMIC_RELEASE);
}

/* The fields of a RECORD that no other thread changes.  */
static inline SCM *
fields_of (SCM record)
{
  return SCM_STRUCT_SLOTS (record);
}

static inline SCM
make_record (enum record type, const SCM *fields, int count)
{
  SCM record = scm_words (SCM_UNPACK (record_types[type]) | scm_tc3_struct,
                          (uint32_t)count + 1);
  /* The collector goes through its heap in order, and it is in no cache.  */
  for (int at = 0; at < 16 * count; at += 64)
    __builtin_prefetch ((char *)SCM_UNPACK_POINTER (record) + 16384 + at, 1, 3);
#pragma GCC unroll 24
  for (int i = 0; i < count; i++)
    SCM_STRUCT_SLOT_SET (record, i, fields[i]);
  return record;
}

#endif
