/* The header of a .npy file: a Python dictionary, parsed and never evaluated.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "formats/numpy/npy.h"

#include "core/dtype.h"
#include "formats/checks.h"

#include <inttypes.h>
#include <string.h>

struct text
{
  const char *at, *end;
};

/* Skip white space, and return the next byte, or 0 at the end.  */
static char
peek (struct text *text)
{
  while (text->at < text->end && *text->at && strchr (" \t\r\n", *text->at))
    text->at++;
  return text->at < text->end ? *text->at : 0;
}

static bool
accept (struct text *text, const char *word)
{
  size_t length = strlen (word);

  if (!peek (text) || (size_t)(text->end - text->at) < length
      || memcmp (text->at, word, length) != 0)
    return false;
  text->at += length;
  return true;
}

static bool
is (struct text text, const char *word)
{
  return accept (&text, word) && text.at == text.end;
}

static bool
parse_string (struct text *text, struct text *string)
{
  char quote = peek (text);

  if (quote != '\'' && quote != '"')
    return false;
  for (string->at = ++text->at; text->at < text->end; text->at++)
    if (*text->at == quote)
      {
        string->end = text->at++;
        return true;
      }
    else if (*text->at == '\\' && text->end - text->at > 1)
      text->at++;
  return false;
}

/* A VALUE above ELEMENT_LIMIT stands for any that is.  */
static bool
parse_natural (struct text *text, int64_t *value)
{
  peek (text);
  const char *start = text->at;

  for (*value = 0; text->at < text->end && *text->at >= '0' && *text->at <= '9';
       text->at++)
    if (*value <= ELEMENT_LIMIT)
      *value = *value * 10 + (*text->at - '0');
  return text->at > start;
}

/* Pass over the nested list that describes a record.  */
static bool
skip_list (struct text *text)
{
  int depth = 0;
  struct text string;

  do
    {
      char next = peek (text);
      if (!next)
        return false;
      if (next != '\'' && next != '"')
        {
          depth += (next == '[') - (next == ']');
          text->at++;
        }
      else if (!parse_string (text, &string))
        return false;
    }
  while (depth > 0);
  return true;
}

static bool
find_dtype (char letter, int64_t size, struct npy_header *header)
{
  static const char letters[]
      = { [KIND_BOOLEAN] = 'b', [KIND_SIGNED] = 'i', [KIND_UNSIGNED] = 'u',
          [KIND_HALF] = 'f',    [KIND_FLOAT] = 'f',  [KIND_COMPLEX] = 'c' };

  /* NumPy has the dtypes up to c64, but for bf16.  */
  for (enum morph_dtype dtype = 0; dtype <= MORPH_c64; dtype++)
    if (dtype != MORPH_bf16 && letters[dtype_table[dtype].kind] == letter
        && (int64_t)dtype_size (dtype) == size)
      {
        header->dtype = dtype;
        return true;
      }
  return false;
}

static bool
parse_descr (struct text *text, struct npy_header *header)
{
  struct text descr;
  int64_t size;

  if (peek (text) == '[')
    {
      header->foreign = "records";
      return skip_list (text);
    }
  if (!parse_string (text, &descr))
    return false;

  bool little = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__;
  header->swapped = accept (&descr, little ? ">" : "<");
  if (!header->swapped && peek (&descr) && strchr ("<>=|", *descr.at))
    descr.at++;

  char letter = peek (&descr);
  if (!letter)
    return false;
  descr.at++;
  if (letter == 'O')
    header->foreign = "pickled Python objects";
  else if (strchr ("SUa", letter))
    header->foreign = "strings";
  else if (strchr ("Mm", letter))
    header->foreign = "dates or durations";
  else if (letter == 'V')
    header->foreign = "raw bytes";
  else if (!parse_natural (&descr, &size) || descr.at != descr.end)
    return false;
  else if ((letter == 'f' && (size == 12 || size == 16))
           || (letter == 'c' && (size == 24 || size == 32)))
    header->foreign = "long doubles";
  else
    return find_dtype (letter, size, header);
  return true;
}

/* The rank counts the extents that found no room, too.  */
static bool
parse_shape (struct text *text, struct npy_header *header)
{
  if (!accept (text, "("))
    return false;
  for (header->rank = 0; !accept (text, ")"); header->rank++)
    {
      int64_t extent;
      if (!parse_natural (text, &extent))
        return false;
      accept (text, "L"); /* From Python 2.  */
      if (!accept (text, ",") && peek (text) != ')')
        return false;
      if (header->rank < MORPH_MAX_RANK)
        header->shape[header->rank] = extent;
    }
  return true;
}

static bool
parse_order (struct text *text, struct npy_header *header)
{
  header->fortran = accept (text, "True");
  return header->fortran || accept (text, "False");
}

/* Return null, or what is wrong.  */
static const char *
parse_dictionary (struct text *text, struct npy_header *header)
{
  static const struct
  {
    const char *key;
    bool (*parse) (struct text *, struct npy_header *);
    const char *fault;
  } entries[]
      = { { "descr", parse_descr, "has no valid descr" },
          { "fortran_order", parse_order, "has no valid fortran_order" },
          { "shape", parse_shape, "has no valid shape" } };
  enum
  {
    COUNT = sizeof entries / sizeof *entries
  };
  bool seen[COUNT] = { false };
  struct text key;

  if (!accept (text, "{"))
    return "is not a dictionary";
  while (!accept (text, "}"))
    {
      int i = 0;
      if (!parse_string (text, &key) || !accept (text, ":"))
        return "is not a dictionary";
      while (i < COUNT && !is (key, entries[i].key))
        i++;
      if (i == COUNT || seen[i])
        return "has an unknown or repeated key";
      seen[i] = true;
      if (!entries[i].parse (text, header)
          || (!accept (text, ",") && peek (text) != '}'))
        return entries[i].fault;
    }
  for (int i = 0; i < COUNT; i++)
    if (!seen[i])
      return entries[i].fault;
  return peek (text) ? "goes on after its dictionary" : NULL;
}

static int
length_size (const char *prefix)
{
  return prefix[NPY_MAGIC_SIZE] == 1 ? 2 : 4;
}

enum morph_answer
npy_parse_prefix (struct morph_run *run, const char *prefix, int64_t total,
                  struct npy_header *header)
{
  const unsigned char *version = (const unsigned char *)prefix + NPY_MAGIC_SIZE;
  int64_t length = 0;

  if (memcmp (prefix, NPY_MAGIC, NPY_MAGIC_SIZE) != 0)
    return morph_refuse (run, MORPH_ERROR_FORMAT, "this is not a .npy file");
  if (version[0] < 1 || version[0] > 3 || version[1] != 0)
    return morph_refuse (run, MORPH_ERROR_FORMAT,
                         "the .npy version is %d.%d, not 1.0, 2.0 or 3.0",
                         version[0], version[1]);
  for (int i = 0; i < length_size (prefix); i++)
    length |= (int64_t)version[2 + i] << 8 * i;

  *header = (struct npy_header){ .size = NPY_MAGIC_SIZE + 2
                                         + length_size (prefix) + length };
  if (length > NPY_HEADER_LIMIT)
    return morph_refuse (run, MORPH_ERROR_FORMAT,
                         "a header of %" PRId64 " bytes is above the limit of "
                         "%d",
                         length, NPY_HEADER_LIMIT);
  if (header->size > total || header->size < NPY_PREFIX_SIZE)
    return morph_refuse (run, MORPH_ERROR_FORMAT, "the header is truncated");
  return MORPH_DONE;
}

static enum morph_answer
parse_fields (struct morph_run *run, const char *bytes,
              struct npy_header *header)
{
  struct text text = { bytes + NPY_MAGIC_SIZE + 2 + length_size (bytes),
                       bytes + header->size };
  const char *fault = parse_dictionary (&text, header);

  if (fault)
    return morph_refuse (run, MORPH_ERROR_FORMAT, "the header %s", fault);
  if (header->foreign)
    return MORPH_DONE;
  if (header->rank > MORPH_MAX_RANK)
    return morph_refuse (run, MORPH_ERROR_FORMAT,
                         "rank %d is above the limit of %d", header->rank,
                         MORPH_MAX_RANK);

  header->count = checked_count (header->shape, header->rank);
  if (header->count < 0)
    return morph_refuse (run, MORPH_ERROR_FORMAT,
                         "the shape is above the limit of 2^56 elements");
  return MORPH_DONE;
}

static int64_t
array_end (const struct npy_header *header)
{
  return header->size + dtype_bytes (header->dtype, header->count);
}

static enum morph_answer
check_total (struct morph_run *run, const struct npy_header *header,
             int64_t total)
{
  if (header->foreign || array_end (header) == total)
    return MORPH_DONE;
  return morph_refuse (run, MORPH_ERROR_FORMAT,
                       "the array is %s: its header promises %" PRId64
                       " bytes, and %" PRId64 " follow",
                       array_end (header) > total ? "truncated" : "too long",
                       array_end (header) - header->size, total - header->size);
}

enum morph_answer
npy_parse_header (struct morph_run *run, const char *bytes, int64_t total,
                  struct npy_header *header)
{
  return parse_fields (run, bytes, header) == MORPH_DONE
             ? check_total (run, header, total)
             : MORPH_REFUSED;
}

static bool
array_begins_at (struct morph_run *run, const struct source *source,
                 int64_t offset)
{
  char magic[NPY_MAGIC_SIZE];

  return source->size - offset >= NPY_MAGIC_SIZE
         && source_read (run, source, offset, magic, sizeof magic) == MORPH_DONE
         && memcmp (magic, NPY_MAGIC, sizeof magic) == 0;
}

enum morph_answer
npy_read_header (struct morph_run *run, const struct source *source,
                 struct npy_header *header)
{
  const char *bytes = source_copy (run, source, 0, NPY_PREFIX_SIZE);

  if (!bytes
      || npy_parse_prefix (run, bytes, source->size, header) != MORPH_DONE)
    return MORPH_REFUSED;
  bytes = source_copy (run, source, 0, header->size);
  if (!bytes || parse_fields (run, bytes, header) != MORPH_DONE)
    return MORPH_REFUSED;
  if (!header->foreign && array_begins_at (run, source, array_end (header)))
    return MORPH_DONE;
  return check_total (run, header, source->size);
}
