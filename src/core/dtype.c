/* Facts about dtypes.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "core/dtype.h"

const struct dtype_info dtype_table[MORPH_DTYPE_COUNT] = {
#define DTYPE(name, type, kind) { #name, sizeof (type), KIND_##kind },
#include <guile-morph/dtypes.def>
#undef DTYPE
};
