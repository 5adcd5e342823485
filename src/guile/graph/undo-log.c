/* Running a plan over donated storage.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/undo-log.h"

#include "guile/extension.h"

struct attempt
{
  struct undo_log undo_log;
  SCM storages;
};

static void
undo (void *data)
{
  struct attempt *attempt = data;

  undo_log_end (&attempt->undo_log, true);
  for (int i = 0; i < attempt->undo_log.count; i++)
    if (attempt->undo_log.storages[i].spoiled)
      SCM_SIMPLE_VECTOR_SET (attempt->storages,
                             attempt->undo_log.storages[i].number, SCM_BOOL_F);
}

/* Call THUNK, which may overwrite the bytevectors in the vector STORAGES.  Each
   is replaced in the vector by #f, unless THUNK does not return and it has been
   restored.  */
PRIMITIVE ("%call-with-undo-log", 2, call_with_undo_log,
           (SCM storages, SCM thunk))
{
  int count = (int)scm_c_vector_length (storages);
  struct undo_log_storage *entries = scm_gc_malloc_pointerless (
      (size_t)count * sizeof *entries + 1, "undo log");
  struct attempt attempt
      = { { .count = count, .storages = entries }, storages };

  for (int i = 0; i < count; i++)
    entries[i] = (struct undo_log_storage){
      .memory = SCM_BYTEVECTOR_CONTENTS (SCM_SIMPLE_VECTOR_REF (storages, i)),
      .number = i
    };

  scm_dynwind_begin (0);
  scm_dynwind_unwind_handler (undo, &attempt, 0);
  undo_log_begin (&attempt.undo_log);
  SCM value = scm_call_0 (thunk);
  scm_dynwind_end ();
  undo_log_end (&attempt.undo_log, false);
  /* An interrupt may come before the caller has seen this return.  */
  scm_vector_fill_x (storages, SCM_BOOL_F);
  return value;
}
