/* Fuzz a parser that is written in Scheme: the procedure of (support fuzz) that
   FUZZ_TARGET names.  It returns a hash of what happened, which stands in for
   the coverage that compiled Scheme does not report.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include <libguile.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput (const char *bytes, size_t size);

static uint8_t outcomes[4096]
    __attribute__ ((section ("__libfuzzer_extra_counters")));

static SCM
call_target (void *input)
{
  return scm_call_1 (scm_c_public_ref ("support fuzz", getenv ("FUZZ_TARGET")),
                     *(SCM *)input);
}

static SCM
report (void *data, SCM key, SCM arguments)
{
  scm_handle_by_message_noexit (data, key, arguments);
  scm_flush_all_ports ();
  abort ();
}

int
LLVMFuzzerTestOneInput (const char *bytes, size_t size)
{
  scm_init_guile ();

  SCM input = scm_c_make_bytevector (size);
  memcpy (SCM_BYTEVECTOR_CONTENTS (input), bytes, size);
  SCM outcome
      = scm_c_catch (SCM_BOOL_T, call_target, &input, report, NULL, NULL, NULL);
  outcomes[scm_to_uint64 (outcome) % sizeof outcomes] = 1;
  return 0;
}
