/* What the files that call MPI share.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_MPI_WORLD_H
#define MORPH_MPI_WORLD_H

#include <mpi.h>

/* All ranks, apart from any messages of the host application's.  */
extern MPI_Comm morph_world;

/* Return the error code of CALL, unless it succeeds.  */
#define TRY(call)                                                              \
  do                                                                           \
    {                                                                          \
      int failure = (call);                                                    \
      if (failure != MPI_SUCCESS)                                              \
        return failure;                                                        \
    }                                                                          \
  while (0)

#endif
