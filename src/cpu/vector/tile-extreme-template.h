/* A template: the greatest key of each row, and its place.  The includer
   defines KIND, a name; KEY, the keys' type; BITS, the signed integer type as
   wide; and for floats LANES and SUFFIX, that of their x86 instructions.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#define NAME(name) PASTE (name##_, KIND)
#define ELEMENT NAME (element)

typedef KEY ELEMENT UNALIGNED;

static inline BITS
NAME (bits) (KEY key)
{
  BITS bits;
  memcpy (&bits, &key, sizeof bits);
  return bits;
}

/* An element's key, or a key's element.  */
static inline KEY
NAME (flipped) (KEY value, BITS flip)
{
  BITS bits = NAME (bits) (value) ^ flip;
  memcpy (&value, &bits, sizeof value);
  return value;
}

/* Whether KEY displaces an earlier BEST.  */
static inline bool
NAME (beats) (KEY key, KEY best)
{
#ifdef LANES
  return !(key <= best) & (bool)!isnan (best);
#else
  return key > best;
#endif
}

/* The one of KEY and BEST that wins.  Choices here and below are made with
   masks where a condition would keep GCC from vectorizing a loop.  */
static inline KEY
NAME (better) (KEY key, KEY best)
{
  KEY greater = key > best ? key : best;

#ifdef LANES
  BITS nan = -(BITS)isunordered (key, key);
  return NAME (flipped) (greater, ~NAME (bits) (greater) & nan);
#else
  return greater;
#endif
}

#ifdef LANES

#define VECTOR PASTE (KIND, _lanes)

/* The greater in each lane; anything where one is NaN.  */
static inline VECTOR
NAME (greater_lanes) (VECTOR a, VECTOR b)
{
#ifdef __SSE2__
  return PASTE (INTRINSIC (max_), SUFFIX) (a, b);
#else
  s32_lanes first = (s32_lanes)(a > b);
  return (VECTOR)(((s32_lanes)a & first) | ((s32_lanes)b & ~first));
#endif
}

/* The greatest key of a long row.  */
static inline KEY
NAME (greatest) (const ELEMENT *x, int64_t count, BITS flip)
{
  typedef BITS mask __attribute__ ((vector_size (VECTOR_BYTES)));
#define KEYS(i) ((VECTOR)((mask)NAME (load) (x + (i)) ^ flip))
#define GREATER NAME (greater_lanes)
  /* The keys' sum is NaN if one of them is, and is quicker than a test.  */
  VECTOR best = KEYS (count - LANES), sum = best;
  int64_t i = 0;

  for (; i + 4 * LANES <= count; i += 4 * LANES)
    {
      VECTOR a = KEYS (i), b = KEYS (i + LANES);
      VECTOR c = KEYS (i + 2 * LANES), d = KEYS (i + 3 * LANES);

      best = GREATER (best, GREATER (GREATER (a, b), GREATER (c, d)));
      sum += (a + b) + (c + d);
    }
  for (; i + LANES < count; i += LANES)
    {
      best = GREATER (best, KEYS (i));
      sum += KEYS (i);
    }
#define FOLD_LANES(distance)                                                   \
  if (LANES > distance)                                                        \
    {                                                                          \
      best = GREATER (best, SWAP_LANES (best, LANES, distance));               \
      sum += SWAP_LANES (sum, LANES, distance);                                \
    }
  FOLD_LANES (8)
  FOLD_LANES (4)
  FOLD_LANES (2)
  FOLD_LANES (1)
#undef FOLD_LANES
#undef GREATER
#undef KEYS

  /* Infinities of both signs also sum to NaN.  */
  if (isnan (sum[0]))
    {
      BITS unordered = 0;

      for (i = 0; i < count; i++)
        unordered |= isnan (x[i]) ? 1 : 0;
      if (unordered)
        return NAME (flipped) (NAN, flip);
    }
  return best[0];
}

#undef VECTOR

#else

static inline KEY
NAME (greatest) (const ELEMENT *x, int64_t count, BITS flip)
{
  KEY best = x[0] ^ flip;

  for (int64_t i = 0; i < count; i++)
    {
      KEY key = x[i] ^ flip;
      best = key > best ? key : best;
    }
  return best;
}

#endif

/* The first place of VALUE, which may be NaN, in a row that has it.  */
static inline int64_t
NAME (find) (const ELEMENT *x, int64_t count, KEY value)
{
  for (int64_t start = 0;; start += SEARCH_LENGTH)
    {
      int length
          = count - start < SEARCH_LENGTH ? count - start : SEARCH_LENGTH;
      uint32_t first = UINT32_MAX;

      for (int i = 0; i < length; i++)
        {
#ifdef LANES
          bool found = (x[start + i] == value)
                       | isunordered (x[start + i], x[start + i]);
#else
          bool found = x[start + i] == value;
#endif
          uint32_t place = i | ((uint32_t)found - 1);
          first = place < first ? place : first;
        }
      /* The row's end also stops a search in memory that its owner changed.  */
      if (first != UINT32_MAX || start + length == count)
        return start + (first != UINT32_MAX ? first : 0);
    }
}

/* The state of an extreme is the best key.  */

static void
NAME (best_along) (const struct fold *f)
{
  KEY *best = f->state;

  for (int64_t r = 0; r < f->rows; r++)
    {
      KEY key = NAME (greatest) ((const ELEMENT *)f->tile + r * f->stride,
                                 f->count, f->option);
      best[r] = f->seen > 0 ? NAME (better) (key, best[r]) : key;
    }
}

static void
NAME (flip_all) (ELEMENT *restrict to, const ELEMENT *restrict from,
                 int64_t count, BITS flip)
{
  for (int64_t i = 0; i < count; i++)
    to[i] = NAME (flipped) (from[i], flip);
}

SPECIALIZED void
NAME (best_of_run) (const struct fold *f, int64_t start, int length)
{
  KEY *best = fold_field (f, 0, sizeof *best);
  int64_t rows = f->rows, stride = f->stride;
  const ELEMENT *x = (const ELEMENT *)f->tile + start * stride;
  BITS flip = f->option;

  INDEPENDENT
  for (int64_t r = 0; r < rows; r++)
    {
      KEY key = best[r];

      UNROLLED
      for (int k = 0; k < length; k++)
        key = NAME (better) (NAME (flipped) (x[k * stride + r], flip), key);
      best[r] = key;
    }
}

static void
NAME (best_across) (const struct fold *f)
{
  int64_t i = f->seen == 0;

  if (f->seen == 0)
    NAME (flip_all)
  (fold_field (f, 0, sizeof (KEY)), f->tile, f->rows, f->option);
  for (; i + 4 <= f->count; i += 4)
    NAME (best_of_run) (f, i, 4);
  for (; i < f->count; i++)
    NAME (best_of_run) (f, i, 1);
}

static void
NAME (merge_best) (void *state, const void *later, int64_t rows, int64_t count,
                   int64_t seen)
{
  (void)count;
  NAME (best_across)
  (&(struct fold){ state, rows, 0, later, 0, rows, 1, seen, 0 });
}

/* The state of an extreme's place is that place, and then the best key.  */

static void
NAME (place_along) (const struct fold *f)
{
  int64_t *place = f->state;
  KEY *best = fold_field (f, sizeof *place, sizeof *best);

  for (int64_t r = 0; r < f->rows; r++)
    {
      const ELEMENT *x = (const ELEMENT *)f->tile + r * f->stride;
      KEY key = NAME (greatest) (x, f->count, f->option);

      if (f->seen == 0 || NAME (beats) (key, best[r]))
        {
          best[r] = key;
          place[r]
              = f->seen
                + NAME (find) (x, f->count, NAME (flipped) (key, f->option));
        }
    }
}

SPECIALIZED void
NAME (place_in_run) (const struct fold *f, int64_t start, int length)
{
  int64_t *place = fold_field (f, 0, sizeof *place);
  KEY *best = fold_field (f, sizeof *place, sizeof *best);
  int64_t rows = f->rows, stride = f->stride, base = f->seen + start;
  const ELEMENT *x = (const ELEMENT *)f->tile + start * stride;
  BITS flip = f->option;

  INDEPENDENT
  for (int64_t r = 0; r < rows; r++)
    {
      KEY leader = best[r];
      BITS winner = 0; /* Counted from 1.  */

      UNROLLED
      for (int k = 0; k < length; k++)
        {
          KEY key = NAME (flipped) (x[k * stride + r], flip);
          BITS mark = -(BITS)NAME (beats) (key, leader) & (k + 1);

          winner = mark > winner ? mark : winner;
          leader = NAME (better) (key, leader);
        }
      best[r] = leader;
      place[r] += (base + winner - 1 - place[r]) & (-(int64_t)winner >> 63);
    }
}

static void
NAME (place_across) (const struct fold *f)
{
  int64_t i = f->seen == 0;

  if (f->seen == 0)
    {
      memset (fold_field (f, 0, 8), 0, f->rows * 8);
      NAME (flip_all)
      (fold_field (f, 8, sizeof (KEY)), f->tile, f->rows, f->option);
    }
  for (; i + 4 <= f->count; i += 4)
    NAME (place_in_run) (f, i, 4);
  for (; i < f->count; i++)
    NAME (place_in_run) (f, i, 1);
}

static void
NAME (merge_place) (void *state, const void *later, int64_t rows, int64_t count,
                    int64_t seen)
{
  int64_t *place = state;
  const int64_t *later_place = later;
  KEY *best = state_field (state, rows, sizeof *place);
  const KEY *later_best = state_field (later, rows, sizeof *place);

  (void)count;
  for (int64_t r = 0; r < rows; r++)
    if (NAME (beats) (later_best[r], best[r]))
      {
        best[r] = later_best[r];
        place[r] = seen + later_place[r];
      }
}

#undef ELEMENT
#undef NAME
#undef SUFFIX
#undef LANES
#undef BITS
#undef KEY
#undef KIND
