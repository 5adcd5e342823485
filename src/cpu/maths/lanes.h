/* Vectors as wide as the variant's registers, and the operations that C's
   operators lack: lanes_NAME_f32 and lanes_NAME_f64, from basics.h.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CPU_MATHS_LANES_H
#define MORPH_CPU_MATHS_LANES_H

#include "cpu/simd/variant.h"

#include <math.h>
#include <stdint.h>
#include <string.h>

typedef float lanes_f32 __attribute__ ((vector_size (VECTOR_BYTES)));
typedef double lanes_f64 __attribute__ ((vector_size (VECTOR_BYTES)));
typedef uint32_t lanes_u32 __attribute__ ((vector_size (VECTOR_BYTES)));
typedef uint64_t lanes_u64 __attribute__ ((vector_size (VECTOR_BYTES)));
/* What comparisons give: all ones where true.  */
typedef __typeof__ ((lanes_f32){ 0 } < 0) lanes_s32;
typedef __typeof__ ((lanes_f64){ 0 } < 0) lanes_s64;

/* In a template, the x86 intrinsic NAME for its vectors.  */
#if defined __AVX512F__
#include <immintrin.h>
#define LANES_X86(name) PICK (_mm512_##name##_ps, _mm512_##name##_pd)
#elif defined __AVX2__
#include <immintrin.h>
#define LANES_X86(name) PICK (_mm256_##name##_ps, _mm256_##name##_pd)
#elif defined __SSE2__
#include <emmintrin.h>
#define LANES_X86(name) PICK (_mm_##name##_ps, _mm_##name##_pd)
#elif defined __aarch64__
#include <arm_neon.h>
#endif

#if defined __FMA__ || defined __ARM_FEATURE_FMA || defined __FP_FAST_FMA
#define LANES_HAVE_FMA 1
#else
#define LANES_HAVE_FMA 0
#endif

#define TEMPLATE "cpu/maths/basics.h"
#include "cpu/maths/each-float.h"

#endif
