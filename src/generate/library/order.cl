/* A template: the comparisons of a real dtype T.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

INLINE b8 F (equal) (T a, T b) { return a == b; }
INLINE b8 F (not_equal) (T a, T b) { return a != b; }
INLINE b8 F (less) (T a, T b) { return a < b; }
INLINE b8 F (less_equal) (T a, T b) { return a <= b; }
INLINE b8 F (isnan) (T a) { return a != a; }
INLINE T F (where) (b8 mask, T a, T b) { return mask ? a : b; }

/* NaN wins.  */
INLINE T F (maximum) (T a, T b) { return (a != a) | (a > b) ? a : b; }
INLINE T F (minimum) (T a, T b) { return (a != a) | (a < b) ? a : b; }
