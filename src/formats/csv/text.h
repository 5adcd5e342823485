/* Pieces of text, and the steps that the CSV scanners take over them.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_FORMATS_CSV_TEXT_H
#define MORPH_FORMATS_CSV_TEXT_H

#include <endian.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define EACH_BYTE UINT64_C (0x0101010101010101)

/* Eight bytes may be loaded from anywhere in it, and from END.  */
struct csv_text
{
  const char *start, *end;
};

static inline int64_t
text_size (struct csv_text text)
{
  return text.end - text.start;
}

static inline uint64_t
load_word (const char *at)
{
  uint64_t word;

  memcpy (&word, at, sizeof word);
  return le64toh (word);
}

static inline bool
is_digit (char byte)
{
  return byte >= '0' && byte <= '9';
}

static inline bool
is_letter (char byte)
{
  return (byte | ' ') >= 'a' && (byte | ' ') <= 'z';
}

/* NUL is what fixed-width exports pad with.  */
static inline bool
is_blank (char byte)
{
  return byte == ' ' || byte == '\t' || byte == '\0';
}

/* Take WORD, which is in lower case, from TEXT's start, in any case.  */
static inline bool
skip_word (struct csv_text *text, const char *word)
{
  int64_t size = (int64_t)strlen (word);

  for (int64_t i = 0; i < size; i++)
    if (i == text_size (*text)
        || (text->start[i] | (is_letter (word[i]) ? ' ' : 0)) != word[i])
      return false;
  text->start += size;
  return true;
}

/* TEXT without blanks and no-break spaces at its ends.  */
static inline struct csv_text
trim (struct csv_text text)
{
  do
    while (text.start < text.end && is_blank (*text.start))
      text.start++;
  while (skip_word (&text, "\u00a0"));
  while (text.start < text.end
         && (is_blank (text.end[-1])
             || (text_size (text) > 1 && !memcmp (text.end - 2, "\u00a0", 2))))
    text.end -= is_blank (text.end[-1]) ? 1 : 2;
  return text;
}

#endif
