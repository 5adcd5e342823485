/* The check that Scheme's records are as records.def says.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "guile/runtime/records.h"

#include "guile/extension.h"

SCM record_types[RECORD_COUNT];

/* Each record's name, then its fields' names, then null.  */
static const char *const *const names[RECORD_COUNT] = {
#define FIELD(name, text) text,
#define RECORD(name, text, fields) (const char *const[]){ text, fields NULL },
#include "guile/runtime/records.def"
};

/* Whether a record of TYPE has the FIELDS, where field and make_record expect
   them.  MADE says that it may have no others.  */
static bool
has_fields (enum record type, const char *const *fields, bool made)
{
  SCM own = scm_call_1 (scm_c_public_ref ("guile", "record-type-fields"),
                        record_types[type]);
  SCM samples[MORPHISM_FIELDS];
  int count = 0;

  for (; fields[count]; count++, own = SCM_CDR (own))
    if (!scm_is_pair (own)
        || !scm_is_eq (SCM_CAR (own), scm_from_utf8_symbol (fields[count])))
      return false;
    else
      samples[count] = scm_from_int (count);
  if (!made)
    return true;

  SCM record = make_record (type, samples, count);
  return scm_is_null (own) && is_record (record, type)
         && scm_is_eq (scm_struct_ref (record, samples[count - 1]),
                       field (record, count - 1));
}

PRIMITIVE ("%declare-record!", 1, declare_record, (SCM type))
{
  for (enum record each = 0; each < RECORD_COUNT; each++)
    if (scm_is_eq (scm_struct_vtable_name (type),
                   scm_from_utf8_symbol (names[each][0])))
      {
        record_types[each] = type;
        if (has_fields (each, names[each] + 1,
                        each == MORPHISM_RECORD || each == BUFFER_RECORD
                            || each == REVISION_RECORD || each == SIZE_RECORD))
          return SCM_UNSPECIFIED;
      }
  scm_misc_error ("guile-morph",
                  "the extension was built for another layout of ~a",
                  scm_list_1 (type));
}
