/* A template: the reducers that seek an extreme of dtype T, and what all
   reducers are made of.  One called NAME, such as sum_f32, has

     STATE (NAME)                  a type of at most 48 bytes;
     BEGIN (NAME) ()               the state of no element;
     OF (NAME) (x, place)          that of X, at PLACE in its row;
     MERGE (NAME) (a, b)           that of two sets of elements, in any order;
     END (NAME) (a)                the result.

   Where T is real, the includer defines its LOWEST and HIGHEST values.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef STATE
#define STATE(name) JOIN (name, _state)
#define BEGIN(name) JOIN (name, _begin)
#define OF(name) JOIN (name, _of)
#define MERGE(name) JOIN (name, _merge)
#define END(name) JOIN (name, _end)

/* Room for any state.  */
typedef struct
{
  ulong2 words[3];
} any_state;

/* Merge the variable MINE of the LANES work-items that share a row, a power of
   two, and give each the result.  They are STEP apart in their group, all of
   which comes here.  ROOM is local, with an any_state for each work-item.
   Unless the last load is volatile, PoCL 7 repeats it after later barriers.  */
#if WARP > 1
#define MERGE_LANES(name, mine, room, lane, lanes, step)                       \
  {                                                                            \
    int id = get_local_id (0), near = clamp (WARP / step, 1, lanes);           \
    local STATE (name) *slot = (local STATE (name) *)room + id - lane * step;  \
    UNROLLED for (int gap = near / 2; gap > 0; gap /= 2)                       \
      mine = MERGE (name) (mine, shuffle (mine, id ^ gap * step));             \
    if (near == lanes)                                                         \
      mine = shuffle (mine, id - lane * step);                                 \
    else                                                                       \
      {                                                                        \
        if (lane % near == 0)                                                  \
          slot[lane * step] = mine;                                            \
        barrier (CLK_LOCAL_MEM_FENCE);                                         \
        mine = *slot;                                                          \
        UNROLLED for (int other = near; other < lanes; other += near)          \
          mine = MERGE (name) (mine, slot[other * step]);                      \
        barrier (CLK_LOCAL_MEM_FENCE);                                         \
      }                                                                        \
  }
#else
#define MERGE_LANES(name, mine, room, lane, lanes, step)                       \
  {                                                                            \
    local STATE (name) *slot = (local STATE (name) *)room + get_local_id (0);  \
    *slot = mine;                                                              \
    barrier (CLK_LOCAL_MEM_FENCE);                                             \
    FOR_STEPS (turn, 31 - clz ((int)lanes), 1)                                 \
      {                                                                        \
        int gap = lanes / 2 >> turn;                                           \
        if (lane < gap)                                                        \
          *slot = MERGE (name) (*slot, slot[gap * step]);                      \
        barrier (CLK_LOCAL_MEM_FENCE);                                         \
      }                                                                        \
    mine = ((volatile local STATE (name) *)slot)[-lane * step];                \
    barrier (CLK_LOCAL_MEM_FENCE);                                             \
  }
#endif

/* A reducer whose state is its result so far.  */
#define PLAIN_REDUCER(name, identity, operation)                               \
  typedef T STATE (name);                                                      \
  INLINE T BEGIN (name) (void) { return identity; }                            \
  INLINE T OF (name) (T x, long place) { return x; }                           \
  INLINE T MERGE (name) (T a, T b) { return operation (a, b); }                \
  INLINE T END (name) (T a) { return a; }

/* A reducer that gives the FIELD of the leader among the elements: the first
   NaN, or else the first that no other BEATS.  */
#define LEADER_REDUCER(name, beats, type, field)                               \
  typedef F (leader) STATE (name);                                             \
  INLINE F (leader) BEGIN (name) (void)                                        \
  {                                                                            \
    return RECORD (F (leader)){ (T)0, -1 };                                    \
  }                                                                            \
  INLINE F (leader) OF (name) (T x, long place)                                \
  {                                                                            \
    return RECORD (F (leader)){ x, place };                                    \
  }                                                                            \
  INLINE F (leader) MERGE (name) (F (leader) a, F (leader) b)                  \
  {                                                                            \
    bool second = beats (b.value, a.value)                                     \
                  || (!beats (a.value, b.value) && b.place < a.place);         \
    return a.place < 0 || (b.place >= 0 && second) ? b : a;                    \
  }                                                                            \
  INLINE type END (name) (F (leader) a) { return a.field; }
#endif

typedef struct
{
  T value;
  long place; /* -1 if there is no element.  */
} F (leader);

INLINE bool
F (rises_above) (T a, T b)
{
  return !F (isnan) (b) && (F (isnan) (a) || F (less) (b, a));
}

INLINE bool
F (falls_below) (T a, T b)
{
  return !F (isnan) (b) && (F (isnan) (a) || F (less) (a, b));
}

LEADER_REDUCER (F (argmax), F (rises_above), long, place)
LEADER_REDUCER (F (argmin), F (falls_below), long, place)

#ifdef LOWEST
PLAIN_REDUCER (F (max), LOWEST, F (maximum))
PLAIN_REDUCER (F (min), HIGHEST, F (minimum))
#undef LOWEST
#undef HIGHEST
#else
LEADER_REDUCER (F (max), F (rises_above), T, value)
LEADER_REDUCER (F (min), F (falls_below), T, value)
#endif
