/* What the installed headers declare, and keep for good: this compiles and
   links only if each name has its value, its place and its type.  Add a line
   for each new name, and change none.

   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include <guile-morph/dlpack.h>
#include <guile-morph/embed.h>
#include <guile-morph/kernel-set.h>

#define VALUE(name, value) _Static_assert((name) == (value), #name)
#define AT_LEAST(name, value) _Static_assert((name) >= (value), #name)
#define SIZE(type, bytes) _Static_assert(sizeof (type) == (bytes), #type)
#define HAS_TYPE(object, type)                                                 \
  _Static_assert(__builtin_types_compatible_p (__typeof__ (object), type),     \
                 #object)
#define FIELD(tag, name, offset, type)                                         \
  HAS_TYPE (((struct tag *)0)->name, type);                                    \
  _Static_assert(offsetof (struct tag, name) == (offset), #tag "." #name)

/* The pointer makes the linker look for the function.  */
#define FUNCTION(name, type)                                                   \
  HAS_TYPE (name, type);                                                       \
  MORPH_API __typeof__ (name) *const kept_##name = name

VALUE (MORPH_KERNEL_SET_VERSION, 1);
VALUE (MORPH_MAX_RANK, 32);
VALUE (MORPH_MAX_LOOPS, 64);

SIZE (enum morph_dtype, 4);
VALUE (MORPH_bool, 0);
VALUE (MORPH_s8, 1);
VALUE (MORPH_s16, 2);
VALUE (MORPH_s32, 3);
VALUE (MORPH_s64, 4);
VALUE (MORPH_u8, 5);
VALUE (MORPH_u16, 6);
VALUE (MORPH_u32, 7);
VALUE (MORPH_u64, 8);
VALUE (MORPH_f16, 9);
VALUE (MORPH_bf16, 10);
VALUE (MORPH_f32, 11);
VALUE (MORPH_f64, 12);
VALUE (MORPH_c32, 13);
VALUE (MORPH_c64, 14);
VALUE (MORPH_f8e4m3fn, 15);
VALUE (MORPH_f8e5m2, 16);
VALUE (MORPH_f8e8m0, 17);
VALUE (MORPH_f6e2m3, 18);
VALUE (MORPH_f6e3m2, 19);
VALUE (MORPH_f4e2m1, 20);
VALUE (MORPH_s4, 21);
VALUE (MORPH_u4, 22);
AT_LEAST (MORPH_DTYPE_COUNT, 23);

SIZE (enum morph_op, 4);
VALUE (MORPH_OP_add, 0);
VALUE (MORPH_OP_subtract, 1);
VALUE (MORPH_OP_multiply, 2);
VALUE (MORPH_OP_divide, 3);
VALUE (MORPH_OP_maximum, 4);
VALUE (MORPH_OP_minimum, 5);
VALUE (MORPH_OP_and, 6);
VALUE (MORPH_OP_or, 7);
VALUE (MORPH_OP_xor, 8);
VALUE (MORPH_OP_pow, 9);
VALUE (MORPH_OP_atan2, 10);
VALUE (MORPH_OP_hypot, 11);
VALUE (MORPH_OP_logaddexp, 12);
VALUE (MORPH_OP_copysign, 13);
VALUE (MORPH_OP_floor_quotient, 14);
VALUE (MORPH_OP_modulo, 15);
VALUE (MORPH_OP_remainder, 16);
VALUE (MORPH_OP_shift_left, 17);
VALUE (MORPH_OP_shift_right, 18);
VALUE (MORPH_OP_complex, 19);
VALUE (MORPH_OP_equal, 20);
VALUE (MORPH_OP_not_equal, 21);
VALUE (MORPH_OP_less, 22);
VALUE (MORPH_OP_less_equal, 23);
VALUE (MORPH_OP_where, 24);
VALUE (MORPH_OP_negate, 25);
VALUE (MORPH_OP_abs, 26);
VALUE (MORPH_OP_sign, 27);
VALUE (MORPH_OP_sqrt, 28);
VALUE (MORPH_OP_rsqrt, 29);
VALUE (MORPH_OP_cbrt, 30);
VALUE (MORPH_OP_exp, 31);
VALUE (MORPH_OP_expm1, 32);
VALUE (MORPH_OP_log, 33);
VALUE (MORPH_OP_log1p, 34);
VALUE (MORPH_OP_log2, 35);
VALUE (MORPH_OP_log10, 36);
VALUE (MORPH_OP_sin, 37);
VALUE (MORPH_OP_cos, 38);
VALUE (MORPH_OP_tan, 39);
VALUE (MORPH_OP_asin, 40);
VALUE (MORPH_OP_acos, 41);
VALUE (MORPH_OP_atan, 42);
VALUE (MORPH_OP_sinh, 43);
VALUE (MORPH_OP_cosh, 44);
VALUE (MORPH_OP_tanh, 45);
VALUE (MORPH_OP_asinh, 46);
VALUE (MORPH_OP_acosh, 47);
VALUE (MORPH_OP_atanh, 48);
VALUE (MORPH_OP_erf, 49);
VALUE (MORPH_OP_erfc, 50);
VALUE (MORPH_OP_lgamma, 51);
VALUE (MORPH_OP_floor, 52);
VALUE (MORPH_OP_ceiling, 53);
VALUE (MORPH_OP_round, 54);
VALUE (MORPH_OP_truncate, 55);
VALUE (MORPH_OP_not, 56);
VALUE (MORPH_OP_real, 57);
VALUE (MORPH_OP_imag, 58);
VALUE (MORPH_OP_conj, 59);
VALUE (MORPH_OP_sigmoid, 60);
VALUE (MORPH_OP_softplus, 61);
VALUE (MORPH_OP_isnan, 62);
VALUE (MORPH_OP_isinf, 63);
VALUE (MORPH_OP_isfinite, 64);
VALUE (MORPH_OP_silu, 65);
VALUE (MORPH_OP_gelu, 66);
VALUE (MORPH_OP_gelu_tanh, 67);
VALUE (MORPH_OP_strong_multiply, 68);
VALUE (MORPH_OP_strong_divide, 69);
AT_LEAST (MORPH_OP_COUNT, 70);

SIZE (enum morph_reducer, 4);
VALUE (MORPH_REDUCE_SUM, 0);
VALUE (MORPH_REDUCE_PROD, 1);
VALUE (MORPH_REDUCE_MAX, 2);
VALUE (MORPH_REDUCE_MIN, 3);
VALUE (MORPH_REDUCE_ARGMAX, 4);
VALUE (MORPH_REDUCE_ARGMIN, 5);
VALUE (MORPH_REDUCE_DEVIATION, 6);
VALUE (MORPH_REDUCE_MEAN, 7);
VALUE (MORPH_REDUCE_RMS, 8);
VALUE (MORPH_REDUCE_VARIANCE, 9);
VALUE (MORPH_REDUCE_STD, 10);
AT_LEAST (MORPH_REDUCER_COUNT, 11);

SIZE (enum morph_answer, 4);
VALUE (MORPH_DONE, 0);
VALUE (MORPH_DECLINED, 1);
VALUE (MORPH_REFUSED, 2);

SIZE (enum morph_error, 4);
VALUE (MORPH_ERROR_SHAPE, 0);
VALUE (MORPH_ERROR_DTYPE, 1);
VALUE (MORPH_ERROR_INDEX, 2);
VALUE (MORPH_ERROR_VALUE, 3);
VALUE (MORPH_ERROR_MEMORY, 4);
VALUE (MORPH_ERROR_FORMAT, 5);
VALUE (MORPH_ERROR_IO, 6);
VALUE (MORPH_ERROR_DEVICE, 7);
VALUE (MORPH_ERROR_UNSUPPORTED, 8);

SIZE (enum morph_code, 4);
VALUE (MORPH_LOAD, 0);
VALUE (MORPH_INDEX, 1);
VALUE (MORPH_CONSTANT, 2);
VALUE (MORPH_APPLY, 3);
VALUE (MORPH_CAST, 4);
VALUE (MORPH_BITCAST, 5);
VALUE (MORPH_REDUCE, 6);
VALUE (MORPH_STORE, 7);

VALUE (MORPH_DL_MAJOR_VERSION, 1);
AT_LEAST (MORPH_DL_MINOR_VERSION, 1);

SIZE (enum morph_dl_device_type, 4);
VALUE (MORPH_DL_CPU, 1);
VALUE (MORPH_DL_CUDA, 2);
VALUE (MORPH_DL_OPENCL, 4);
VALUE (MORPH_DL_EXTENSION, 12);

SIZE (enum morph_dl_code, 4);
VALUE (MORPH_DL_INT, 0);
VALUE (MORPH_DL_UINT, 1);
VALUE (MORPH_DL_FLOAT, 2);
VALUE (MORPH_DL_BFLOAT, 4);
VALUE (MORPH_DL_COMPLEX, 5);
VALUE (MORPH_DL_BOOL, 6);
VALUE (MORPH_DL_F8E4M3FN, 10);
VALUE (MORPH_DL_F8E5M2, 12);
VALUE (MORPH_DL_F8E8M0, 14);
VALUE (MORPH_DL_F6E2M3, 15);
VALUE (MORPH_DL_F6E3M2, 16);
VALUE (MORPH_DL_F4E2M1, 17);

SIZE (enum morph_dl_flag, 4);
VALUE (MORPH_DL_READ_ONLY, 1);
VALUE (MORPH_FROZEN, UINT64_C (1) << 63);
VALUE (MORPH_DL_COPIED, 2);
VALUE (MORPH_DL_PADDED, 4);

VALUE (MORPH_SIDECAR_VERSION, 1);
VALUE (MORPH_SIDECAR_MAX_NAME, 1024);
VALUE (MORPH_SIDECAR_MAX_COUNT, 65536);

SIZE (enum morph_bit_order, 4);
VALUE (MORPH_LOW_BITS_FIRST, 0);

SIZE (enum morph_slot_flag, 4);
VALUE (MORPH_SLOT_STRING, 1);

SIZE (struct morph_layout, 32);
FIELD (morph_layout, dtype, 0, enum morph_dtype);
FIELD (morph_layout, rank, 4, int);
FIELD (morph_layout, shape, 8, const int64_t *);
FIELD (morph_layout, strides, 16, const int64_t *);
FIELD (morph_layout, is_result, 24, int);

SIZE (struct morph_binding, 24);
FIELD (morph_binding, memory, 0, void *);
FIELD (morph_binding, offset, 8, int64_t);
FIELD (morph_binding, size, 16, int64_t);

SIZE (struct morph_scalar, 16);
FIELD (morph_scalar, bytes, 0, unsigned char[16]);

SIZE (struct morph_instruction, 24);
FIELD (morph_instruction, code, 0, enum morph_code);
FIELD (morph_instruction, dtype, 4, enum morph_dtype);
FIELD (morph_instruction, detail, 8, int);
FIELD (morph_instruction, arguments, 12, int[3]);

SIZE (struct morph_program, 48);
FIELD (morph_program, rank, 0, int);
FIELD (morph_program, shape, 8, const int64_t *);
FIELD (morph_program, reduced, 16, uint64_t);
FIELD (morph_program, serial, 24, uint64_t);
FIELD (morph_program, length, 32, int);
FIELD (morph_program, instructions, 40, const struct morph_instruction *);

SIZE (struct morph_kernel, 72);
FIELD (morph_kernel, name, 0, const char *);
FIELD (morph_kernel, input_count, 8, int);
FIELD (morph_kernel, output_count, 12, int);
FIELD (morph_kernel, layout_count, 16, int);
FIELD (morph_kernel, layouts, 24, const struct morph_layout *);
FIELD (morph_kernel, integer_count, 32, int);
FIELD (morph_kernel, integers, 40, const int64_t *);
FIELD (morph_kernel, real_count, 48, int);
FIELD (morph_kernel, reals, 56, const double *);
FIELD (morph_kernel, program, 64, const struct morph_program *);

SIZE (struct morph_kernel_set, 112);
FIELD (morph_kernel_set, version, 0, int);
FIELD (morph_kernel_set, name, 8, const char *);
FIELD (morph_kernel_set, open, 16,
       enum morph_answer (*) (int *, struct morph_run *));
FIELD (morph_kernel_set, device_name, 24, const char *(*)(int));
FIELD (morph_kernel_set, capacity, 32, size_t (*) (int));
FIELD (morph_kernel_set, allocate, 40, void *(*)(int, size_t));
FIELD (morph_kernel_set, release, 48, void (*) (int, void *));
FIELD (morph_kernel_set, copy, 56,
       enum morph_answer (*) (int, void *, size_t, void *, size_t, int,
                              struct morph_run *));
FIELD (morph_kernel_set, transfer, 64,
       enum morph_answer (*) (int, void *, size_t, int, void *, size_t, size_t,
                              struct morph_run *));
FIELD (morph_kernel_set, share, 72,
       void *(*)(int, void *, int32_t *, int32_t *));
FIELD (morph_kernel_set, prepare, 80,
       enum morph_answer (*) (int, const struct morph_kernel *, void **,
                              struct morph_run *));
FIELD (morph_kernel_set, discard, 88, void (*) (void *));
FIELD (morph_kernel_set, run, 96,
       enum morph_answer (*) (const void *, const struct morph_binding *,
                              const struct morph_scalar *, struct morph_run *));
FIELD (morph_kernel_set, wait, 104,
       enum morph_answer (*) (int, struct morph_run *));

SIZE (struct morph_dl_device, 8);
FIELD (morph_dl_device, device_type, 0, int32_t);
FIELD (morph_dl_device, device_id, 4, int32_t);

SIZE (struct morph_dl_dtype, 4);
FIELD (morph_dl_dtype, code, 0, uint8_t);
FIELD (morph_dl_dtype, bits, 1, uint8_t);
FIELD (morph_dl_dtype, lanes, 2, uint16_t);

SIZE (struct morph_dl_tensor, 48);
FIELD (morph_dl_tensor, data, 0, void *);
FIELD (morph_dl_tensor, device, 8, struct morph_dl_device);
FIELD (morph_dl_tensor, ndim, 16, int32_t);
FIELD (morph_dl_tensor, dtype, 20, struct morph_dl_dtype);
FIELD (morph_dl_tensor, shape, 24, int64_t *);
FIELD (morph_dl_tensor, strides, 32, int64_t *);
FIELD (morph_dl_tensor, byte_offset, 40, uint64_t);

SIZE (struct morph_dl_version, 8);
FIELD (morph_dl_version, major, 0, uint32_t);
FIELD (morph_dl_version, minor, 4, uint32_t);

SIZE (struct morph_dl_versioned, 80);
FIELD (morph_dl_versioned, version, 0, struct morph_dl_version);
FIELD (morph_dl_versioned, manager_ctx, 8, void *);
FIELD (morph_dl_versioned, deleter, 16, void (*) (struct morph_dl_versioned *));
FIELD (morph_dl_versioned, flags, 24, uint64_t);
FIELD (morph_dl_versioned, dl_tensor, 32, struct morph_dl_tensor);

SIZE (struct morph_dl_managed, 64);
FIELD (morph_dl_managed, dl_tensor, 0, struct morph_dl_tensor);
FIELD (morph_dl_managed, manager_ctx, 48, void *);
FIELD (morph_dl_managed, deleter, 56, void (*) (struct morph_dl_managed *));

SIZE (struct morph_sidecar_packing, 40);
FIELD (morph_sidecar_packing, dtype, 0, struct morph_dl_dtype);
FIELD (morph_sidecar_packing, order, 4, int32_t);
FIELD (morph_sidecar_packing, ndim, 8, int32_t);
FIELD (morph_sidecar_packing, shape, 16, int64_t *);
FIELD (morph_sidecar_packing, strides, 24, int64_t *);
FIELD (morph_sidecar_packing, offset, 32, int64_t);

SIZE (struct morph_sidecar_quant, 48);
FIELD (morph_sidecar_quant, scheme, 0, const char *);
FIELD (morph_sidecar_quant, block_size, 8, int64_t);
FIELD (morph_sidecar_quant, block_bytes, 16, int64_t);
FIELD (morph_sidecar_quant, axis, 24, int32_t);
FIELD (morph_sidecar_quant, ndim, 28, int32_t);
FIELD (morph_sidecar_quant, shape, 32, int64_t *);
FIELD (morph_sidecar_quant, scale, 40, int32_t);

SIZE (struct morph_sidecar_extent, 32);
FIELD (morph_sidecar_extent, name, 0, const char *);
FIELD (morph_sidecar_extent, minimum, 8, int64_t);
FIELD (morph_sidecar_extent, capacity, 16, int64_t);
FIELD (morph_sidecar_extent, axis, 24, int32_t);
FIELD (morph_sidecar_extent, slot, 28, int32_t);

SIZE (struct morph_sidecar_slot, 40);
FIELD (morph_sidecar_slot, name, 0, const char *);
FIELD (morph_sidecar_slot, flags, 8, uint32_t);
FIELD (morph_sidecar_slot, dtype, 12, struct morph_dl_dtype);
FIELD (morph_sidecar_slot, ndim, 16, int32_t);
FIELD (morph_sidecar_slot, shape, 24, int64_t *);
FIELD (morph_sidecar_slot, byte_offset, 32, uint64_t);

SIZE (struct morph_sidecar_buffer, 56);
FIELD (morph_sidecar_buffer, name, 0, const char *);
FIELD (morph_sidecar_buffer, tensor, 8, struct morph_dl_tensor);

SIZE (struct morph_sidecar, 64);
FIELD (morph_sidecar, version, 0, uint32_t);
FIELD (morph_sidecar, size, 4, uint32_t);
FIELD (morph_sidecar, packing, 8, const struct morph_sidecar_packing *);
FIELD (morph_sidecar, quant, 16, const struct morph_sidecar_quant *);
FIELD (morph_sidecar, extents, 24, const struct morph_sidecar_extent *);
FIELD (morph_sidecar, slots, 32, const struct morph_sidecar_slot *);
FIELD (morph_sidecar, buffers, 40, const struct morph_sidecar_buffer *);
FIELD (morph_sidecar, extent_count, 48, int32_t);
FIELD (morph_sidecar, slot_count, 52, int32_t);
FIELD (morph_sidecar, buffer_count, 56, int32_t);

_Static_assert(_Alignof(struct morph_scalar) == 8, "morph_scalar");
HAS_TYPE (morph_kernel_set, struct morph_kernel_set);

FUNCTION (morph_refuse, enum morph_answer (struct morph_run *, enum morph_error,
                                           const char *, ...));
FUNCTION (morph_refuse_at,
          enum morph_answer (struct morph_run *, int, int, enum morph_error,
                             const char *, ...));
FUNCTION (morph_run_allocate, void *(struct morph_run *, size_t));
FUNCTION (morph_run_allocate_device, void *(struct morph_run *, size_t));
FUNCTION (morph_run_poll, void (struct morph_run *));
FUNCTION (morph_run_position, int (const struct morph_run *));
FUNCTION (morph_run_take_sizes, void (struct morph_run *));
FUNCTION (morph_run_kernel,
          const struct morph_kernel *(const struct morph_run *));
FUNCTION (morph_dl_start, void *(const struct morph_dl_tensor *));
FUNCTION (morph_dlpack_validate,
          int (const struct morph_dl_tensor *, const struct morph_sidecar *,
               char *, size_t));
FUNCTION (morph_init, void (void));
FUNCTION (morph_from_buffer,
          SCM (void *, const char *, int, const int64_t *, const int64_t *,
               uint64_t, void (*) (void *), void *));
FUNCTION (morph_realize_into, void (SCM, void *, size_t));
FUNCTION (morph_from_dlpack,
          SCM (struct morph_dl_versioned *, const struct morph_sidecar *));
FUNCTION (morph_to_dlpack,
          struct morph_dl_versioned *(SCM, const struct morph_sidecar **));

int
main (void)
{
  return 0;
}
