/* A template: the greatest key of each row, and its place.  The includer
   defines KIND, a name; KEY, the keys' type; BITS, the signed integer type as
   wide; LANES for keys of 4 bytes or more; and for floats SUFFIX, that of their
   x86 instructions.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#define NAME(name) PASTE (name##_, KIND)
#define ELEMENT NAME (element)
#define VECTOR NAME (keys)
#define MASK NAME (mask)
#define BETTER NAME (better)
#define KEY_LANES (VECTOR_BYTES / (int)sizeof (KEY))

typedef KEY ELEMENT UNALIGNED;
typedef KEY VECTOR __attribute__ ((vector_size (VECTOR_BYTES)));
typedef BITS MASK __attribute__ ((vector_size (VECTOR_BYTES)));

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

static void
NAME (flip_all) (ELEMENT *restrict to, const ELEMENT *restrict from,
                 int64_t count, BITS flip)
{
  for (int64_t i = 0; i < count; i++)
    to[i] = NAME (flipped) (from[i], flip);
}

/* Whether KEY displaces an earlier BEST.  */
static inline bool
NAME (beats) (KEY key, KEY best)
{
#ifdef SUFFIX
  return !(key <= best) & (bool)!isnan (best);
#else
  return key > best;
#endif
}

/* NOLINTBEGIN(misc-redundant-expression): NaN differs from itself.  */

static inline MASK
NAME (lanes_beat) (VECTOR key, VECTOR best)
{
#ifdef SUFFIX
  return (MASK)(~(key <= best) & (best == best));
#else
  return (MASK)(key > best);
#endif
}

/* The winner in each lane.  */
static inline VECTOR
BETTER (VECTOR key, VECTOR best)
{
#if defined SUFFIX && VECTOR_BYTES == 64
  return PASTE (_mm512_mask_max_, SUFFIX) (
      key, PASTE (PASTE (_mm512_cmp_, SUFFIX), _mask) (key, key, _CMP_ORD_Q),
      key, best);
#elif defined SUFFIX && defined __SSE2__
  return (VECTOR)((MASK)PASTE (INTRINSIC (max_), SUFFIX) (key, best)
                  | (MASK)(key != key));
#elif defined SUFFIX
  MASK wins = NAME (lanes_beat) (key, best);
  return (VECTOR)(((MASK)key & wins) | ((MASK)best & ~wins));
#else
  _Pragma ("GCC unroll 1") for (int i = 0; i < KEY_LANES; i++) best[i]
      = key[i] > best[i] ? key[i] : best[i];
  return best;
#endif
}

/* The first place of VALUE, which may be NaN, in a row that has it.  */
static inline int64_t
NAME (find) (const ELEMENT *x, int64_t count, KEY value)
{
  int64_t bytes = count * (int64_t)sizeof (KEY), at = 0;
  VECTOR v, wanted = value - (VECTOR){ 0 };

#ifdef SUFFIX
#define FIRST_FOUND first_set_byte ((s32_lanes)((v == wanted) | (v != v)))
#else
#define FIRST_FOUND first_set_byte ((s32_lanes)(v == wanted))
#endif
  for (; at + VECTOR_BYTES < bytes; at += VECTOR_BYTES)
    {
      v = (VECTOR)load_f32 ((const char *)x + at);
      if (FIRST_FOUND < VECTOR_BYTES)
        return (at + FIRST_FOUND) / sizeof (KEY);
    }
  v = (VECTOR)load_first_over ((const char *)x + at, bytes - at, sizeof (KEY),
                               (s32_lanes)wanted);
  /* The row's owner may have changed it meanwhile.  */
  at += FIRST_FOUND;
  return at < bytes ? at / sizeof (KEY) : 0;
#undef FIRST_FOUND
}

/* NOLINTEND(misc-redundant-expression) */

/* The keys of the BYTES at X, and then the least key.  */
INLINE VECTOR
NAME (load_keys) (const char *x, int64_t bytes, BITS flip)
{
#ifdef SUFFIX
  const VECTOR least = -(KEY)INFINITY - (VECTOR){ 0 };
#else
  const VECTOR least
      = (KEY)(UINT64_MAX << (8 * sizeof (KEY) - 1)) + (MASK){ 0 };
#endif

  return (VECTOR)((MASK)load_first_over (x, bytes, sizeof (KEY),
                                         (s32_lanes)((MASK)least ^ flip))
                  ^ flip);
}

/* Keys among which is the greatest of the BYTES from X.  */
INLINE VECTOR
NAME (contenders) (const char *x, int64_t bytes, BITS flip)
{
#define KEYS(k) NAME (load_keys) (x + at + (k)*VECTOR_BYTES, VECTOR_BYTES, flip)
  if (bytes <= VECTOR_BYTES)
    return NAME (load_keys) (x, bytes, flip);

  int64_t at = 0;
  VECTOR best = KEYS (0);
  for (at = VECTOR_BYTES; at + 4 * VECTOR_BYTES < bytes; at += 4 * VECTOR_BYTES)
    best = BETTER (
        BETTER (BETTER (KEYS (3), KEYS (2)), BETTER (KEYS (1), KEYS (0))),
        best);
  for (; at + VECTOR_BYTES < bytes; at += VECTOR_BYTES)
    best = BETTER (KEYS (0), best);
  at = bytes - VECTOR_BYTES;
  return BETTER (KEYS (0), best);
#undef KEYS
}

/* Set KEYS to the greatest of each of F's rows from R, as many as fill a vector
   or else just one, and return how many.  */
INLINE int
NAME (greatest) (VECTOR *keys, const struct fold *f, int64_t r)
{
  int64_t step = f->stride * (int64_t)sizeof (KEY);
  int64_t bytes = f->count * (int64_t)sizeof (KEY);
  const char *x = (const char *)f->tile + r * step;

#ifdef LANES
  if (r + LANES <= f->rows)
    {
      VECTOR each[LANES];

      if (bytes <= VECTOR_BYTES)
        UNROLLED for (int k = 0; k < LANES; k++) each[k]
            = NAME (load_keys) (x + k * step, bytes, f->option);
      else
        for (int k = 0; k < LANES; k++)
          each[k] = NAME (contenders) (x + k * step, bytes, f->option);
      FOLD_VECTORS (each, LANES, 1, BETTER);
      *keys = each[0];
      return LANES;
    }
#endif

  VECTOR v = NAME (contenders) (x, bytes, f->option);
#ifdef LANES
  FOLD_LANES (v, LANES, 1, BETTER);
  *keys = v;
#else
  KEY best = v[0];
  for (int i = 0; i < KEY_LANES; i++)
    best = v[i] > best ? v[i] : best;
  *keys = best + (VECTOR){ 0 };
#endif
  return 1;
}

/* The state of an extreme is the best key.  */

static void
NAME (best_along) (const struct fold *given)
{
  const struct fold f = *given;
  KEY *best = f.state;

  for (int64_t r = 0, done; r < f.rows; r += done)
    {
      VECTOR keys;

      done = NAME (greatest) (&keys, &f, r);
      if (done > 1)
        {
          if (f.seen > 0)
            keys = BETTER (keys, (VECTOR)load_f32 (best + r));
          memcpy (best + r, &keys, sizeof keys);
        }
      else if (f.seen == 0 || NAME (beats) (keys[0], best[r]))
        best[r] = keys[0];
    }
}

/* Fold BYTES from AT of LENGTH lines that are STEP bytes apart.  They are the
   first if FRESH.  */
INLINE void
NAME (best_of_run) (char *best, const char *line, int64_t step, int length,
                    BITS flip, bool fresh, int64_t at, int64_t bytes)
{
  VECTOR keys = NAME (load_keys) (line + at, bytes, flip);

  UNROLLED
  for (int k = 1; k < length; k++)
    keys = BETTER (NAME (load_keys) (line + k * step + at, bytes, flip), keys);
  if (!fresh)
    keys = BETTER (keys, (VECTOR)load_f32 (best + at));
  memcpy (best + at, &keys, sizeof keys);
}

static void
NAME (best_across) (const struct fold *given)
{
  const struct fold f = *given;
  char *best = fold_field (&f, 0, sizeof (KEY));
  int64_t step = f.stride * (int64_t)sizeof (KEY), i = 0;
  int64_t width = f.rows * (int64_t)sizeof (KEY);

#define FOLD_RUNS(length)                                                      \
  for (; i + (length) <= f.count; i += (length))                               \
  EACH_VECTOR (width, NAME (best_of_run), best,                                \
               (const char *)f.tile + i * step, step, length, f.option,        \
               f.seen + i == 0)
  FOLD_RUNS (8);
  FOLD_RUNS (2);
  FOLD_RUNS (1);
#undef FOLD_RUNS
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
NAME (place_along) (const struct fold *given)
{
  const struct fold f = *given;
  int64_t *place = f.state;
  KEY *best = fold_field (&f, sizeof *place, sizeof *best);

  for (int64_t r = 0; r < f.rows;)
    {
      VECTOR keys;
      int done = NAME (greatest) (&keys, &f, r);

      for (int k = 0; k < done; k++, r++)
        if (f.seen == 0 || NAME (beats) (keys[k], best[r]))
          {
            best[r] = keys[k];
            place[r]
                = f.seen
                  + NAME (find) ((const ELEMENT *)f.tile + r * f.stride,
                                 f.count, NAME (flipped) (keys[k], f.option));
          }
    }
}

/* Fold BYTES from AT of F's lines from START below END, at most PLACE_RUN.  */
INLINE void
NAME (place_in_run) (const struct fold *f, int64_t start, int64_t end,
                     int64_t at, int64_t bytes)
{
  typedef BITS some __attribute__ ((vector_size (F64_LANES * sizeof (BITS))));
  int64_t step = f->stride * (int64_t)sizeof (KEY), base = f->seen + start;
  int64_t *place = (int64_t *)fold_field (f, 0, 8) + at / sizeof (KEY);
  char *best = (char *)fold_field (f, 8, sizeof (KEY)) + at;
  const char *x = (const char *)f->tile + at;
  bool fresh = base == 0;
  VECTOR leader = fresh ? NAME (load_keys) (x, bytes, f->option)
                        : (VECTOR)load_f32 (best);
  /* Lines are counted from 1, and 0 is the leader so far.  */
  MASK line = (BITS)fresh + (MASK){ 0 }, winner = line;

  for (int64_t i = start + fresh; i < end; i++)
    {
      VECTOR keys = NAME (load_keys) (x + i * step, bytes, f->option);
      MASK wins = NAME (lanes_beat) (keys, leader);

      line += 1;
      winner = (line & wins) | (winner & ~wins);
      leader = BETTER (keys, leader);
    }
  memcpy (best, &leader, sizeof leader);

  UNROLLED
  for (int k = 0; k < KEY_LANES; k += F64_LANES)
    if (k * (int64_t)sizeof (KEY) < bytes)
      {
        some narrow;
        memcpy (&narrow, (const BITS *)&winner + k, sizeof narrow);
        s64_lanes lines = __builtin_convertvector(narrow, s64_lanes);
        s64_lanes places = lines + (base - 1), stays = lines == 0;

        if (!fresh)
          places
              = (places & ~stays) | ((s64_lanes)load_f64 (place + k) & stays);
        memcpy (place + k, &places, sizeof places);
      }
}

static void
NAME (place_across) (const struct fold *given)
{
  const struct fold f = *given;

  for (int64_t i = 0; i < f.count; i += PLACE_RUN)
    EACH_VECTOR (f.rows * (int64_t)sizeof (KEY), NAME (place_in_run), &f, i,
                 f.count - i < PLACE_RUN ? f.count : i + PLACE_RUN);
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

#undef KEY_LANES
#undef BETTER
#undef MASK
#undef VECTOR
#undef ELEMENT
#undef NAME
#undef SUFFIX
#undef LANES
#undef BITS
#undef KEY
#undef KIND
