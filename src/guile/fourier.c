/* The primitive that tells Scheme whether Fourier transforms were built.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "config.h"
#include "guile/extension.h"

PRIMITIVE ("%have-fftw?", 0, have_fftw, (void))
{
#ifdef HAVE_FFTW
  return SCM_BOOL_T;
#else
  return SCM_BOOL_F;
#endif
}
