/* MPI's calls, with plain types, for (morph mpi library) to reach through
   Guile's foreign function interface.  Each returns MPI's error code, which is
   0 for success.  Communicators and files are their Fortran handles.  The
   caller splits messages, so every count fits an int.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_MPI_BINDING_H
#define MORPH_MPI_BINDING_H

#include <stdint.h>

#pragma GCC visibility push(default)

/* What morph_mpi_start tells.  */
struct morph_mpi_job
{
  int usable; /* Whether MPI's thread level allows this thread's calls.  */
  int rank, size;
  int sharers; /* The ranks, with this one, that may run on its processors.  */
};

/* Initialize MPI, unless the host application has; and the reverse.  */
int morph_mpi_start (struct morph_mpi_job *job);
int morph_mpi_finish (void);
int morph_mpi_abort (int status);

/* Write the meaning of CODE, with a NUL, into the SIZE bytes of TEXT.  */
int morph_mpi_explain (int code, char *text, int size);

/* Over all ranks: the greatest of each of NUMBERS, in place; and ROOT's BYTES.
 */
int morph_mpi_greatest (int64_t *numbers, int count);
int morph_mpi_broadcast (void *bytes, int count, int root);

/* Set *GROUP to the ranks that give the same COLOUR, in order.  */
int morph_mpi_split (int colour, int *group);

/* Add COUNT numbers of WIDTH bytes, 4 or 8, which are FLOATS or wrap around. */
int morph_mpi_sum (int group, const void *terms, void *sums, int count,
                   int width, int floats);

/* Put each member's COUNT bytes of OWN into ALL, STRIDE bytes apart.  */
int morph_mpi_gather (int group, const void *own, void *all, int count,
                      int64_t stride);

/* PLACES and COUNTS have an entry for the bytes to send to each rank, and then
   one for those to receive from each.  */
int morph_mpi_exchange (void *const *places, const int *counts);

/* The CRC-32 of COUNT BYTES, for ranks to compare.  */
uint32_t morph_mpi_checksum (const void *bytes, int64_t count);

/* Open, for this rank alone, the file that DESCRIPTOR is open on.  */
int morph_mpi_open (int descriptor, int writing, int *file);
int morph_mpi_close (int file, int writing);

/* Read or write the contiguous BYTES, which in FILE start at OFFSET and have
   RANK axes with COUNTS, and STRIDES in bytes.  The last axis is of bytes.  */
int morph_mpi_transfer (int file, int writing, void *bytes, int64_t offset,
                        int rank, const int *counts, const int64_t *strides);

#pragma GCC visibility pop

#endif
