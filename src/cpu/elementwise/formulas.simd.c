/* The loops of the operations that have a formula.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "cpu/elementwise/operations.h"

/* This needs the macros of that.  */
#include "cpu/elementwise/formulas.h"
