/* Fused programs on the CPU.

   The loops are cut into tiles of a few kilobytes (geometry.c).  The program is
   translated into actions, each one vector loop over a whole tile, whose
   results stay in the first-level cache (compile.c).  A machine performs them,
   tile after tile (machine.c, operands.c), and the tiles are shared among the
   threads (drive.c).

   The actions depend on sizes only through a few facts, such as whether a tile
   holds whole rows.  A program whose sizes change is compiled once for each
   variant of those that it meets, and each run lays that out anew (fitting.c).
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CPU_FUSED_FUSED_H
#define MORPH_CPU_FUSED_FUSED_H

#include "cpu/elementwise/loops.h"
#include "cpu/fused/chain.h"
#include "cpu/fused/sections.h"
#include "cpu/kernel.h"
#include "cpu/tiles/tiles.h"

/* A run of neighbouring axes.  */
struct axes
{
  int first, end;
  int64_t size;      /* Points in all.  */
  int64_t tile_size; /* Points in a whole tile.  */
  int64_t tiles;
};

/* A program's loops, reordered, merged and cut into tiles.  The serial axes
   come first; then the rows and the columns (the reduced axes), in either
   order.  A tile's elements are kept in row-major order of these axes.  */
struct geometry
{
  int rank;
  int64_t shape[MORPH_MAX_LOOPS];
  int64_t tile[MORPH_MAX_LOOPS];
  struct axes serial, rows, columns;
  /* The rows come last, so vectors run across them instead of along one.  */
  bool across;
  /* The only work on elements is to reduce them where they lie.  */
  bool bare;
  /* The rows are few, and too long for the cache.  So the threads share each
     pass over them, and nothing is kept for the next.  */
  bool swept;
  /* It is a map that reads or writes some operand across its lines.  */
  bool transposes;
  /* MORPH_MAX_LOOPS or fewer for each of the kernel's layouts.  */
  int64_t *strides;
  int pitch;
};

/* What the geometry needs to know of a program.  */
struct traits
{
  int passes;     /* Over each row; 0 if nothing is reduced.  */
  size_t widest;  /* The size of its largest dtype.  */
  bool bare;      /* It only loads elements and reduces them.  */
  bool positions; /* It reports positions within rows.  */
  bool divides;   /* It has a reducer with a divisor.  */
  bool light;     /* It only does the arithmetic of chains.  */
  bool attached;  /* It is run on ranges of positions.  */
};

/* The bytes of the strides of KERNEL's geometry.  */
static inline size_t
strides_size (const struct morph_kernel *kernel)
{
  return (size_t)kernel->layout_count * (size_t)(kernel->program->rank + 1)
         * sizeof (int64_t);
}

/* Fill GEOMETRY for KERNEL's program, with room for its STRIDES.  */
void geometry_init (struct geometry *geometry, int64_t *strides,
                    const struct morph_kernel *kernel,
                    const struct traits *traits);

static inline const int64_t *
geometry_strides (const struct geometry *geometry, int operand)
{
  return geometry->strides + (ptrdiff_t)operand * geometry->pitch;
}

/* The rows or the columns, whichever come first.  */
static inline const struct axes *
major_axes (const struct geometry *geometry)
{
  return geometry->across ? &geometry->columns : &geometry->rows;
}

/* Cut the GEOMETRY of a map again, into tiles of about so many POINTS.  */
void geometry_widen (struct geometry *geometry, int64_t points);

/* Whether OPERAND's part of every tile is contiguous along AXES.  */
bool geometry_is_dense (const struct geometry *geometry, int operand, int first,
                        int end);

enum action_code
{
  ACTION_APPLY,
  ACTION_CHAIN,
  ACTION_LINK, /* Done by the chain that reads it.  */
  ACTION_LOAD,
  ACTION_STORE,
  ACTION_CONSTANT,
  ACTION_INDEX,
  ACTION_SPREAD,          /* Repeat each row's value along the row.  */
  ACTION_ACCUMULATE,      /* Fold a tile into a reducer's state.  */
  ACTION_ACCUMULATE_BARE, /* The same, straight from an operand.  */
  ACTION_FINISH,
  ACTION_KEEP, /* Save a tile for a later pass over the row.  */
  ACTION_RECALL
};

enum
{
  LONGEST_CHAIN = 16
};

/* A chain's last link, in terms of actions.  */
struct link_source
{
  enum link_code code;
  int running; /* The link before, or the value that the chain starts with.  */
  int a, b;
};

struct action
{
  enum action_code code;
  int arguments[3]; /* Earlier actions; the first again where unused.  */
  int arity;
  int instruction;
  int operand;  /* Or the scalar's number.  */
  int target;   /* A store or keep of this result, or -1.  */
  int64_t size; /* Of an element of the result.  */
  size_t block; /* Where in the workspace the result may go.  */
  size_t saved; /* Where a kept row or a reducer's state is.  */
  int source;   /* The keep or accumulation whose SAVED this reads.  */
  int owner;    /* The first action that has its block, or -1 for none.  */
  int packed;   /* The bits of the operand's elements if below 8, or 0.  */
  bool moves;   /* The operand varies along a row.  */
  bool dense;   /* The operand's tiles are contiguous.  */
  bool repeats; /* The same tile may be wanted many times running.  */
  bool stream;  /* The store bypasses the cache.  */
  bool shared;  /* More than one action reads this chain's result.  */
  bool far;     /* A load that chains fetch ahead for themselves.  */
  int length;   /* Of the chain that ends here.  */
  struct link_source link;
  chain_function chain;
  /* Set in a chain that only a sum along one row reads, and in that sum.  */
  chain_sum_function chain_sum;
  const int64_t *strides;
  loop_function loop;
  tile_copy_function copy;
  const struct reducer *reducer;
};

/* Whether ACTION takes time in proportion to the tile.  */
static inline bool
is_work (const struct action *action)
{
  return action->code == ACTION_APPLY || action->code == ACTION_CHAIN
         || (action->code == ACTION_ACCUMULATE && !action->chain_sum);
}

/* How a program's stores may be interleaved.  */
struct interleaving
{
  const struct action *last; /* The last of them, or null if they cannot be.  */
  int axis;                  /* Together they fill each step along this.  */
  int64_t reach; /* From one's first element in a step to its last.  */
  size_t block;
};

/* What src/native keeps of a program begins with this.  */
struct hot_program
{
  void (*discard) (struct hot_program *hot);
};

struct fused
{
  struct geometry geometry;
  struct traits traits;
  int passes;
  /* The actions are in sections, and section s is those from SECTIONS[s] up to
     SECTIONS[s + 1].  Section 0 is the constants.  Section 2p + 1 works on
     rows' values before pass p, or after the last, and 2p + 2 is pass p over
     their elements.  Without reductions, each point is a row.  */
  int *sections;
  struct action *actions;
  int action_count;
  size_t workspace_size;
  size_t states_size;
  int64_t cost; /* Of a point, in additions of f32.  */
  bool streams;
  struct interleaving interleaving;
  /* The bytes that are kept for each point, and the fewest that were found to
     be too many, or 0.  */
  int64_t kept, too_many;
  /* Unless null, the native code that takes the place of the actions, and the
     functions that it calls.  */
  sections_function native;
  void *const *functions;
  /* In the first variant, the latest one; in the others, the one before.  */
  _Atomic (struct fused *) other;
  /* The nanoseconds for which it has been interpreted, until it is hot.  */
  _Atomic int64_t heat;
  _Atomic (struct hot_program *) hot;
};

enum
{
  /* Work is counted in additions of f32.  */
  WORK_A_NANOSECOND = 30
};

static inline int64_t
fused_points (const struct fused *fused)
{
  const struct geometry *geometry = &fused->geometry;

  return geometry->serial.size * geometry->rows.size * geometry->columns.size;
}

static inline bool
is_one_tile (const struct geometry *geometry)
{
  return geometry->rows.tiles == 1 && geometry->columns.tiles == 1
         && geometry->serial.size == 1;
}

enum
{
  /* Rows are kept between passes up to this size, and computed again beyond. */
  KEPT_BYTES = 768 << 10
};

/* The points of a tile of rows that is kept, with their padding.  */
static inline int64_t
kept_points (const struct geometry *geometry)
{
  return round_up (geometry->rows.tile_size * geometry->columns.tile_size,
                   LOOP_PADDING)
         * geometry->columns.tiles;
}

/* Whether every tile is a part of one row.  */
static inline bool
tiles_are_lines (const struct geometry *geometry)
{
  return !geometry->across && geometry->rows.tile_size == 1;
}

/* The bytes of REDUCER's state for a tile of FUSED's rows.  */
static inline size_t
state_size (const struct fused *fused, const struct reducer *reducer)
{
  return (size_t)round_up ((int64_t)reducer->state_size
                               * round_up (fused->geometry.rows.tile_size, 16),
                           64);
}

enum morph_answer fused_prepare (const struct morph_kernel *kernel,
                                 struct fused **result, struct morph_run *run);
void fused_discard (struct fused *fused);

/* Run the kernel "fused".  */
enum morph_answer fused_run (const struct cpu_call *call);

/* Return FIRST, which was prepared for other sizes, at those of KERNEL; or null
   if RUN is refused.  It lasts until the kernel ends.  */
const struct fused *fused_fit (struct fused *first,
                               const struct morph_kernel *kernel,
                               struct morph_run *run);

bool moves_along_rows (const struct morph_kernel *kernel, int operand);

/* Set what ACTION, which is in SECTION, knows of its operand.  */
void describe_operand (struct action *action, int section,
                       const struct geometry *geometry,
                       const struct morph_kernel *kernel);

/* Give FUSED's actions their places in memory, for its geometry.  */
void fused_lay_out (struct fused *fused);

bool is_chain_instruction (const struct morph_instruction *instruction);

/* Turn FUSED's arithmetic into chains.  Returns false if memory runs out.  */
bool fused_gather_chains (struct fused *fused,
                          const struct morph_instruction *instructions);

/* Choose the loads that a chain fetches ahead.  */
void fused_plan_fetching (struct fused *fused);

/* Set FUSED's interleaving, with room in the workspace, if its stores allow
 * one.  */
void fused_plan_interleaving (struct fused *fused);

/* Choose the actions that share blocks.  Returns false if memory runs out.  */
bool fused_assign_blocks (struct fused *fused);

/* An action's latest result.  */
struct value
{
  const char *data;
  unsigned uniform;
  /* What a repeating action, or a summing chain, left in its block.  */
  const char *source;
  int64_t count, line, width;
};

/* One worker's state.  */
struct machine
{
  _Alignas(64) const struct cpu_call *call;
  const struct fused *fused;
  char *workspace;
  char *states;
  struct value *values;
  bool started;
  int64_t interleaving_origin; /* The offset of the first interleaved store, or
                                  -1.  */
  /* The current tile, its rows and columns, its number within the row, and the
     number of the row's elements that the states hold.  */
  int64_t rows, columns, column_tile, seen;
  int64_t index[MORPH_MAX_LOOPS];
  int64_t extent[MORPH_MAX_LOOPS];
};

/* Return WORKERS machines for CALL's program, or null if the run is refused. */
struct machine *machines_make (const struct cpu_call *call, int workers);

/* Perform SECTION for the current tile.  */
void machine_perform (struct machine *machine, int section);

/* Perform the constants' section, unless that has been done.  */
static inline void
machine_start (struct machine *machine)
{
  if (!machine->started)
    machine_perform (machine, 0);
  machine->started = true;
}

#endif
