/* Quicksort of 32-bit keys.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#define KEY_BITS 32
#define SORTER sorter32

#include "cpu/sort/quicksort.template.h"
