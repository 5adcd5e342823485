/* Running loops as native code.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_GUILE_CONTROL_NATIVE_H
#define MORPH_GUILE_CONTROL_NATIVE_H

#include "guile/control/execution.h"

/* What is kept of a loop's heat and code, and one version of that code.  */
struct hot_loop;
struct loop_code;

/* Return that of EXECUTION, or null if it must be interpreted.  */
struct hot_loop *hot_loop_of (const struct execution *execution);

/* Note that EXECUTION has been interpreted for so many NANOSECONDS more.  This
   may wait for the compiler, and not return.  */
void hot_loop_heat (struct hot_loop *hot, const struct execution *execution,
                    int64_t nanoseconds);

/* The latest code that is ready, or null.  */
const struct loop_code *hot_loop_code (const struct hot_loop *hot);

/* Take EXECUTION's turns from *TURN on, until CODE misses one.  The states are
   then in their outputs.  */
enum outcome run_loop_code (const struct loop_code *code, struct hot_loop *hot,
                            struct execution *execution, int64_t from,
                            int64_t to, int64_t *turn);

/* Null if the loop STEP runs as native code, or else why it does not.  */
const char *loop_excuse (const struct plan_step *step);

#endif
