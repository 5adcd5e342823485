/* Fuzz the parser of GGUF files.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "formats/weights/gguf.h"
#include "formats/checks.h"
#include "fuzz.h"

struct checker
{
  struct gguf_visitor visitor;
  int depth;
};

static void
see_key (struct gguf_visitor *visitor, struct text key)
{
  assert (((struct checker *)visitor)->depth == 0);
  touch (key.bytes, key.size);
}

static void
see_string (struct gguf_visitor *visitor, struct text text)
{
  (void)visitor;
  touch (text.bytes, text.size);
}

static void
see_numbers (struct gguf_visitor *visitor, enum morph_dtype dtype,
             const char *bytes, int64_t count)
{
  (void)visitor;
  assert (count >= 0);
  touch (bytes, (size_t)dtype_bytes (dtype, count));
}

static void
see_number (struct gguf_visitor *visitor, enum morph_dtype dtype,
            const char *bytes)
{
  see_numbers (visitor, dtype, bytes, 1);
}

static void
see_open (struct gguf_visitor *visitor)
{
  ((struct checker *)visitor)->depth++;
}

static void
see_close (struct gguf_visitor *visitor)
{
  struct checker *checker = (struct checker *)visitor;

  assert (checker->depth > 0);
  checker->depth--;
}

static bool
parse (const char *bytes, int64_t size, struct gguf_visitor *visitor)
{
  struct catalog catalog;
  struct morph_run run;

  run_init (&run, 1, NULL);
  bool done = gguf_parse (&run, &(struct source){ bytes, -1, size }, visitor,
                          &catalog)
              == MORPH_DONE;
  if (done)
    check_catalog (&catalog, size);
  for (int64_t i = 0; done && i < catalog.count; i++)
    assert (
        is_utf8 (catalog.tensors[i].name.bytes, catalog.tensors[i].name.size));
  finish_run (&run, done);
  return done;
}

int
LLVMFuzzerTestOneInput (const char *bytes, size_t size)
{
  struct checker checker = { .visitor = { .key = see_key,
                                          .string = see_string,
                                          .number = see_number,
                                          .numbers = see_numbers,
                                          .open = see_open,
                                          .close = see_close } };
  bool visited = parse (bytes, (int64_t)size, &checker.visitor);
  bool skipped = parse (bytes, (int64_t)size, NULL);

  assert (visited == skipped);
  assert (!visited || checker.depth == 0);
  return 0;
}
