/* An application that sets the collector's listener after loading the library.
   tests/io/embedding.scm builds this, and reads what it prints.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include <gc/gc.h>
#include <guile-morph/embed.h>
#include <stdio.h>

static GC_on_collection_event_proc chained;
static int events;

static void GC_CALLBACK
listen_in (GC_EventType event)
{
  events++;
  if (chained)
    chained (event);
}

static int
holds (const char *expression)
{
  return scm_is_true (scm_c_eval_string (expression));
}

/* Make and drop 2 GB of arrays, while one is kept.  */
static void
churn (const char *name)
{
  events = 0;
  scm_c_eval_string ("(define kept (realize (morph-full '(100000) 7.)))"
                     "(do ((i 0 (1+ i))) ((= i 250))"
                     "  (realize (morph-full '(1000000) -1.)))");
  printf ("%s: %s, %s, %s\n", name,
          holds ("(< (assq-ref (morph-memory-stats) 'peak-bytes) 1e9)")
              ? "bounded"
              : "unbounded",
          holds ("(morph-all? (morph= kept 7))") ? "intact" : "overwritten",
          events > 0 ? "heard" : "not heard");
}

int
main (void)
{
  scm_init_guile ();
  morph_init ();
  scm_c_use_module ("morph");

  GC_on_collection_event_proc saved = GC_get_on_collection_event ();
  GC_set_on_collection_event (listen_in);
  churn ("unchained");
  GC_set_on_collection_event (saved);
  churn ("put back");
  chained = saved;
  GC_set_on_collection_event (listen_in);
  churn ("chained");
  GC_set_on_collection_event (NULL);
  churn ("none");
  return 0;
}
