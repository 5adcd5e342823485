/* Starting and ending a job, and its collectives.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "mpi/binding.h"
#include "mpi/world.h"

#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <zlib.h>

MPI_Comm morph_world;

/* Whether MPI is ours to finalize.  */
static bool started_here;

static int
count_sharers (int *sharers)
{
  MPI_Comm machine;
  int size;
  cpu_set_t own;

  TRY (MPI_Comm_split_type (morph_world, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL,
                            &machine));
  TRY (MPI_Comm_size (machine, &size));
  if (sched_getaffinity (0, sizeof own, &own) != 0)
    CPU_ZERO (&own);

  cpu_set_t *all = calloc ((size_t)size, sizeof *all);
  if (!all)
    return MPI_ERR_NO_MEM;
  int code = MPI_Allgather (&own, sizeof own, MPI_BYTE, all, sizeof own,
                            MPI_BYTE, machine);
  *sharers = 0;
  for (int i = 0; i < size; i++)
    {
      CPU_AND (&all[i], &all[i], &own);
      *sharers += CPU_COUNT (&all[i]) > 0;
    }
  free (all);
  TRY (code);
  return MPI_Comm_free (&machine);
}

int
morph_mpi_start (struct morph_mpi_job *job)
{
  int started, level, is_main;

  TRY (MPI_Initialized (&started));
  started_here = !started;
  if (started_here)
    TRY (MPI_Init_thread (NULL, NULL, MPI_THREAD_FUNNELED, &level));

  /* Guile and the kernels have threads, though only this one calls MPI.  */
  TRY (MPI_Query_thread (&level));
  TRY (MPI_Is_thread_main (&is_main));
  job->usable
      = level >= (is_main ? MPI_THREAD_FUNNELED : MPI_THREAD_SERIALIZED);
  if (!job->usable)
    return started_here ? MPI_Finalize () : MPI_SUCCESS;

  TRY (MPI_Comm_dup (MPI_COMM_WORLD, &morph_world));
  TRY (MPI_Comm_set_errhandler (morph_world, MPI_ERRORS_RETURN));
  TRY (MPI_Comm_rank (morph_world, &job->rank));
  TRY (MPI_Comm_size (morph_world, &job->size));
  return count_sharers (&job->sharers);
}

int
morph_mpi_finish (void)
{
  return started_here ? MPI_Finalize () : MPI_Comm_free (&morph_world);
}

int
morph_mpi_abort (int status)
{
  return MPI_Abort (MPI_COMM_WORLD, status);
}

int
morph_mpi_explain (int code, char *text, int size)
{
  char meaning[MPI_MAX_ERROR_STRING];
  int length;

  TRY (MPI_Error_string (code, meaning, &length));
  snprintf (text, (size_t)size, "%s", meaning);
  return MPI_SUCCESS;
}

uint32_t
morph_mpi_checksum (const void *bytes, int64_t count)
{
  return (uint32_t)crc32_z (0, bytes, (size_t)count);
}

int
morph_mpi_greatest (int64_t *numbers, int count)
{
  return MPI_Allreduce (MPI_IN_PLACE, numbers, count, MPI_INT64_T, MPI_MAX,
                        morph_world);
}

int
morph_mpi_broadcast (void *bytes, int count, int root)
{
  return MPI_Bcast (bytes, count, MPI_BYTE, root, morph_world);
}

int
morph_mpi_split (int colour, int *group)
{
  MPI_Comm members;

  TRY (MPI_Comm_split (morph_world, colour, 0, &members));
  *group = MPI_Comm_c2f (members);
  return MPI_SUCCESS;
}

int
morph_mpi_sum (int group, const void *terms, void *sums, int count, int width,
               int floats)
{
  MPI_Datatype narrow = floats ? MPI_FLOAT : MPI_UINT32_T;
  MPI_Datatype wide = floats ? MPI_DOUBLE : MPI_UINT64_T;

  return MPI_Allreduce (terms, sums, count, width == 4 ? narrow : wide, MPI_SUM,
                        MPI_Comm_f2c (group));
}

int
morph_mpi_gather (int group, const void *own, void *all, int count,
                  int64_t stride)
{
  MPI_Datatype run, spaced;

  TRY (MPI_Type_contiguous (count, MPI_BYTE, &run));
  TRY (MPI_Type_create_resized (run, 0, stride, &spaced));
  TRY (MPI_Type_free (&run));
  TRY (MPI_Type_commit (&spaced));
  TRY (MPI_Allgather (own, count, MPI_BYTE, all, 1, spaced,
                      MPI_Comm_f2c (group)));
  return MPI_Type_free (&spaced);
}

/* Each piece is one item of a type that holds its address, since the pieces are
   in separate arrays.  ITEMS and ORIGINS start as zeros.  */
static int
exchange (void *const *places, const int *counts, int size, MPI_Datatype *types,
          int *items, const int *origins)
{
  for (int i = 0; i < 2 * size; i++)
    {
      MPI_Aint address;

      types[i] = MPI_BYTE;
      if (counts[i] == 0)
        continue;
      items[i] = 1;
      TRY (MPI_Get_address (places[i], &address));
      TRY (MPI_Type_create_hindexed (1, &counts[i], &address, MPI_BYTE,
                                     &types[i]));
      TRY (MPI_Type_commit (&types[i]));
    }
  TRY (MPI_Alltoallw (MPI_BOTTOM, items, origins, types, MPI_BOTTOM,
                      items + size, origins, types + size, morph_world));
  for (int i = 0; i < 2 * size; i++)
    if (items[i])
      TRY (MPI_Type_free (&types[i]));
  return MPI_SUCCESS;
}

int
morph_mpi_exchange (void *const *places, const int *counts)
{
  int size;

  TRY (MPI_Comm_size (morph_world, &size));

  MPI_Datatype *types = calloc (2 * (size_t)size, sizeof (MPI_Datatype));
  int *origins = calloc (3 * (size_t)size, sizeof *origins);
  int code = MPI_ERR_NO_MEM;
  if (types && origins)
    code = exchange (places, counts, size, types, origins + size, origins);
  free (types);
  free (origins);
  return code;
}
