/* Quicksort of 64-bit keys.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#define KEY_BITS 64
#define SORTER sorter64

#include "cpu/sort/quicksort.template.h"
