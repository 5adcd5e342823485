/* What the executor gives the native code of a loop.  That includes this text
   too.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_EXEC_TURNS_H
#define MORPH_EXEC_TURNS_H

#include <stdbool.h>
#include <stdint.h>

/* The turn of a running loop, and of those around it.  */
struct turn
{
  int64_t number;
  const struct turn *outer;
};

/* Host memory, in bytes.  */
struct span
{
  char *start;
  int64_t size;
};

/* A step that is left to the interpreter.  */
struct handover
{
  int variant, step;
  const int64_t *values; /* Of the block's variables.  */
  char *scratch;
  /* The other buffers that it uses, and then one whose number is -1.  */
  const struct given_buffer
  {
    int number;
    struct span span;
  } * buffers;
  const struct turn *turn;
  /* The step is a loop that has come to the turn RESUME, and whose states are
     in its outputs.  */
  bool resumes;
  int64_t resume;
  /* Unless null, why this instruction of the step's program has failed.  */
  const char *fault;
  int instruction;
};

struct native_turns
{
  void *const *functions;
  char *workspace;
  /* Memory for scratch and for spare states, which GROW replaces by more.  */
  struct span *rooms;
  void (*grow) (struct native_turns *turns, int room, int64_t size);
  /* POLL is called when the nanoseconds of work in BUDGET have been spent.  */
  int64_t budget;
  void (*poll) (struct native_turns *turns);
  /* Like POLL, this need not return.  It returns false if the run is refused.
   */
  bool (*interpret) (struct native_turns *turns, const struct handover *step);
  /* A turn was met that the code has no plan for; and it should now stop after
     its turn, since there is newer code.  */
  bool has_missed, is_outdated;
};

enum outcome
{
  OUTCOME_DONE,
  OUTCOME_FAILED,
  OUTCOME_MISSED /* The code has no plan for this turn.  */
};

/* The arguments of a block.  A loop's VALUES begin with room for the turn.  The
   code goes on from *TURN, and leaves that at the one that it misses; either
   way, a loop's states end in OUTPUTS.  */
#define BLOCK_PARAMETERS                                                       \
  struct native_turns *h, const struct span *inputs,                           \
      const struct span *outputs, const int64_t *bytes, const int64_t *values, \
      int64_t from, int64_t to, int64_t *turn, const struct turn *outer

typedef enum outcome (*loop_entry) (BLOCK_PARAMETERS);

#endif
