/* The casts that C does, as rows like those of formulas.h.  The cast to T from
   S is T_from_S.  An integer's low bits serve a signed result too.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#define FROM_INTEGER(S, type, value)                                           \
  UNARY (u8_from_##S, u8, type, value)                                         \
  UNARY (u16_from_##S, u16, type, value)                                       \
  UNARY (u32_from_##S, u32, type, value)                                       \
  UNARY (u64_from_##S, u64, type, value)                                       \
  UNARY (f32_from_##S, f32, type, value)                                       \
  UNARY (f64_from_##S, f64, type, value)                                       \
  UNARY (bool_from_##S, u8, type, a != 0)

FROM_INTEGER (bool, u8, (u8)(a != 0))
FROM_INTEGER (s8, s8, (s32)a)
FROM_INTEGER (s16, s16, a)
FROM_INTEGER (s32, s32, a)
FROM_INTEGER (s64, s64, a)
FROM_INTEGER (u8, u8, a)
FROM_INTEGER (u16, u16, a)
FROM_INTEGER (u32, u32, a)
FROM_INTEGER (u64, u64, a)

/* C is the complex dtype whose parts are of S.  */
#define FROM_FLOAT(S, C)                                                       \
  UNARY (bool_from_##S, u8, S, a != 0)                                         \
  UNARY (f32_from_##S, f32, S, a)                                              \
  UNARY (f64_from_##S, f64, S, a)                                              \
  UNARY (c32_from_##S, c32, S, ((c32){ a, 0 }))                                \
  UNARY (c64_from_##S, c64, S, ((c64){ a, 0 }))                                \
  UNARY (bool_from_##C, u8, C, (a.re != 0) | (a.im != 0))                      \
  UNARY (f32_from_##C, f32, C, a.re)                                           \
  UNARY (f64_from_##C, f64, C, a.re)                                           \
  UNARY (c32_from_##C, c32, C, ((c32){ a.re, a.im }))                          \
  UNARY (c64_from_##C, c64, C, ((c64){ a.re, a.im }))

FROM_FLOAT (f32, c32)
FROM_FLOAT (f64, c64)
