/* Sorting elements without their positions.  Elements with equal keys have
   equal bits, so their order cannot be seen; except for zeros and NaNs, which
   are copied from the input afterwards.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/sort/rows.h"

struct coding
{
  const struct row *row;
  char *keys;
  char *out;
  atomic_uint ties;
};

static void
encode_span (void *data, int64_t first, int64_t count, int worker)
{
  struct coding *coding = data;
  const struct row *row = coding->row;
  unsigned ties = row->codec->encode (
      coding->keys + first * row->codec->key_size,
      row->elements + first * row->codec->element_size, count, row->flip);

  (void)worker;
  if (ties)
    atomic_fetch_or (&coding->ties, ties);
}

static void
decode_span (void *data, int64_t first, int64_t count, int worker)
{
  const struct coding *coding = data;
  const struct key_codec *codec = coding->row->codec;

  (void)worker;
  codec->decode (coding->out + first * codec->element_size,
                 coding->keys + first * codec->key_size, count,
                 coding->row->flip);
}

/* Give OUT, which holds WINDOW of the sorted ELEMENTS, their own bits for TIE.
 */
static void
restore_tie (const struct row *row, const char *elements, struct window window,
             void *out, enum tie tie)
{
  const struct key_codec *codec = row->codec;
  int64_t place = -window.from, limit = window.to - window.from;

  for (int copying = 0; copying <= 1; copying++)
    for (int64_t first = 0; first < row->length && place < limit;
         first += SORT_TASK_MAX)
      {
        const char *span = elements + first * codec->element_size;
        int64_t count = min64 (SORT_TASK_MAX, row->length - first);
        if (copying)
          place = codec->restore (out, place, limit, span, count, tie);
        else
          place += codec->count_before (span, count, tie, row->flip);
        if (row->run)
          morph_run_poll (row->run);
      }
}

void
sort_values (const struct row *row, int64_t rows, struct window window,
             void *out, void *keys)
{
  const struct key_codec *codec = row->codec;
  const struct sorter *sorter = sorter_for (codec->key_size);
  int64_t length = row->length, kept = window.to - window.from;
  struct coding coding = { row, keys, out, 0 };

  row_pass (row, rows * length, encode_span, &coding);
  if (row->run)
    sort_in_parallel (row->run, sorter, keys, length, window);
  else
    sorter->sort_rows (keys, rows, length, window);

  if (kept == length)
    row_pass (row, rows * length, decode_span, &coding);
  else
    for (int64_t r = 0; r < rows; r++)
      {
        coding.keys
            = (char *)keys + (r * length + window.from) * codec->key_size;
        coding.out = (char *)out + r * kept * codec->element_size;
        row_pass (row, kept, decode_span, &coding);
      }

  for (unsigned tie = TIE_ZERO; tie <= TIE_NAN; tie *= 2)
    if (coding.ties & tie)
      for (int64_t r = 0; r < rows; r++)
        restore_tie (row, row->elements + r * length * codec->element_size,
                     window, (char *)out + r * kept * codec->element_size, tie);
}
