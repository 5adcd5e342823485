/* Reading and writing boxes of an array in a file, by MPI-IO.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "mpi/binding.h"
#include "mpi/world.h"

#include <stdio.h>

int
morph_mpi_open (int descriptor, int writing, int *file)
{
  MPI_File opened;
  char name[32];

  /* The file's own name will not do: ROMIO takes what comes before a colon for
     the name of a driver, and a long path overruns a buffer in Open MPI.  */
  snprintf (name, sizeof name, "/proc/self/fd/%d", descriptor);
  TRY (MPI_File_open (MPI_COMM_SELF, name,
                      writing ? MPI_MODE_WRONLY : MPI_MODE_RDONLY,
                      MPI_INFO_NULL, &opened));
  *file = MPI_File_c2f (opened);
  return MPI_SUCCESS;
}

int
morph_mpi_close (int file, int writing)
{
  MPI_File opened = MPI_File_f2c (file);
  int code = writing ? MPI_File_sync (opened) : MPI_SUCCESS;

  TRY (MPI_File_close (&opened));
  return code;
}

static int
view_box (MPI_File file, int64_t offset, int rank, const int *counts,
          const int64_t *strides)
{
  MPI_Datatype box;

  TRY (MPI_Type_contiguous (counts[rank - 1], MPI_BYTE, &box));
  for (int axis = rank - 2; axis >= 0; axis--)
    {
      MPI_Datatype inner = box;
      TRY (MPI_Type_create_hvector (counts[axis], 1, strides[axis], inner,
                                    &box));
      TRY (MPI_Type_free (&inner));
    }
  TRY (MPI_Type_commit (&box));
  TRY (
      MPI_File_set_view (file, offset, MPI_BYTE, box, "native", MPI_INFO_NULL));
  return MPI_Type_free (&box);
}

int
morph_mpi_transfer (int file, int writing, void *bytes, int64_t offset,
                    int rank, const int *counts, const int64_t *strides)
{
  MPI_File opened = MPI_File_f2c (file);
  MPI_Status status;
  int size = 1, moved;

  for (int axis = 0; axis < rank; axis++)
    size *= counts[axis];
  TRY (view_box (opened, offset, rank, counts, strides));
  TRY (writing ? MPI_File_write (opened, bytes, size, MPI_BYTE, &status)
               : MPI_File_read (opened, bytes, size, MPI_BYTE, &status));
  TRY (MPI_Get_count (&status, MPI_BYTE, &moved));
  return moved == size ? MPI_SUCCESS : MPI_ERR_IO;
}
