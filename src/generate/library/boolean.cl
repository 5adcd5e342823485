/* A template: the scalar operations on booleans, which a load has made 0 or 1.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "generate/library/order.cl"

INLINE T F (and) (T a, T b) { return a & b; }
INLINE T F (or) (T a, T b) { return a | b; }
INLINE T F (xor) (T a, T b) { return a ^ b; }
INLINE T F (not) (T a) { return !a; }

#define LOWEST 0
#define HIGHEST 1
#include "generate/library/reducers.cl"
