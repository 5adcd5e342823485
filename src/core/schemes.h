/* The schemes of quantized blocks.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CORE_SCHEMES_H
#define MORPH_CORE_SCHEMES_H

/* The name, and the elements and bytes of a block.  Each scale of NF4 serves
   one or more such blocks.  */
#define EACH_QUANT_SCHEME(X)                                                   \
  X (Q4_0, 32, 18)                                                             \
  X (Q4_1, 32, 20)                                                             \
  X (Q5_0, 32, 22)                                                             \
  X (Q5_1, 32, 24)                                                             \
  X (Q8_0, 32, 34)                                                             \
  X (MXFP4, 32, 17)                                                            \
  X (Q4_K, 256, 144)                                                           \
  X (Q5_K, 256, 176)                                                           \
  X (Q6_K, 256, 210)                                                           \
  X (NF4, 32, 16)                                                              \
  X (Q2_K, 256, 84)                                                            \
  X (Q3_K, 256, 110)                                                           \
  X (IQ4_NL, 32, 18)                                                           \
  X (IQ4_XS, 256, 136)

enum quant_scheme
{
#define ENUMERATE(name, elements, bytes) QUANT_##name,
  EACH_QUANT_SCHEME (ENUMERATE)
#undef ENUMERATE
      QUANT_SCHEME_COUNT
};

#endif
