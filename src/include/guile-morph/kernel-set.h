/* The interface between the executor and a kernel set: the table that runs a
   plan's kernels on one kind of device.  The manual's chapter "Kernel Sets"
   defines each kernel, and examples/kernel-set has a small set.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef GUILE_MORPH_KERNEL_SET_H
#define GUILE_MORPH_KERNEL_SET_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C"
{
#endif

#define MORPH_API __attribute__ ((visibility ("default")))

  enum
  {
    MORPH_KERNEL_SET_VERSION = 1,
    MORPH_MAX_RANK = 32,
    /* A kernel's loops may split an array's axes, or add to them.  */
    MORPH_MAX_LOOPS = 64
  };

  enum morph_dtype
  {
#define DTYPE(name, type, kind) MORPH_##name,
#include "dtypes.def"
#undef DTYPE
    MORPH_DTYPE_COUNT
  };

  enum morph_op
  {
#define OP(name, arity, kinds, result, cost) MORPH_OP_##name,
#include "ops.def"
#undef OP
    MORPH_OP_COUNT
  };

  /* SUM, PROD, MAX and MIN keep the dtype.  ARGMAX and ARGMIN give the s64
     row-major position among the reduced loops.  DEVIATION is the sum of
     squared distances from the mean, of f32 or f64.

     The rest have a second argument, a real divisor that is the same all along
     a row, and overflow or vanish only if their results do.  MEAN is the SUM
     over it, and VARIANCE the DEVIATION over it, of which STD is the root.  RMS
     is the root of the sum of the squares over it, of f32 or f64.  */
  enum morph_reducer
  {
    MORPH_REDUCE_SUM,
    MORPH_REDUCE_PROD,
    MORPH_REDUCE_MAX,
    MORPH_REDUCE_MIN,
    MORPH_REDUCE_ARGMAX,
    MORPH_REDUCE_ARGMIN,
    MORPH_REDUCE_DEVIATION,
    MORPH_REDUCE_MEAN,
    MORPH_REDUCE_RMS,
    MORPH_REDUCE_VARIANCE,
    MORPH_REDUCE_STD,
    MORPH_REDUCER_COUNT
  };

  enum morph_answer
  {
    MORPH_DONE,
    MORPH_DECLINED, /* The set has no such kernel; another form may be tried. */
    MORPH_REFUSED   /* It failed, for the reason given to morph_refuse.  */
  };

  enum morph_error
  {
    MORPH_ERROR_SHAPE,
    MORPH_ERROR_DTYPE,
    MORPH_ERROR_INDEX,
    MORPH_ERROR_VALUE,
    MORPH_ERROR_MEMORY,
    MORPH_ERROR_FORMAT,
    MORPH_ERROR_IO,
    MORPH_ERROR_DEVICE,
    MORPH_ERROR_UNSUPPORTED
  };

  /* Where an operand's elements lie, relative to its first.  Strides count
     elements, and may be negative or zero.  */
  struct morph_layout
  {
    enum morph_dtype dtype;
    int rank;
    const int64_t *shape;
    const int64_t *strides;
    int is_result; /* It outlasts the plan's run, unlike scratch.  */
  };

  /* An operand's storage for one run.  The executor has checked that the
     layout, starting OFFSET elements in, stays within the first SIZE bytes of
     MEMORY. Several operands may lie in one MEMORY; that of an empty one may be
     null.  */
  struct morph_binding
  {
    void *memory;
    int64_t offset;
    int64_t size;
  };

  /* One element of any dtype, in its stored form.  */
  struct morph_scalar
  {
    unsigned char bytes[16] __attribute__ ((aligned (8)));
  };

  enum morph_code
  {
    MORPH_LOAD,     /* Operand number DETAIL.  */
    MORPH_INDEX,    /* The s64 offset that a load of DETAIL would read.  */
    MORPH_CONSTANT, /* Scalar number DETAIL.  */
    MORPH_APPLY,    /* The morph_op DETAIL of the arguments.  */
    MORPH_CAST,     /* The argument's value in DTYPE.  */
    MORPH_BITCAST,  /* The argument's bits as DTYPE, of the same width.  */
    MORPH_REDUCE,   /* The morph_reducer DETAIL of the argument, over a row.  */
    MORPH_STORE     /* Write the argument to operand number DETAIL.  */
  };

  struct morph_instruction
  {
    enum morph_code code;
    enum morph_dtype dtype; /* Of the result.  */
    int detail;
    int arguments[3]; /* Earlier instructions; -1 where there are fewer.  */
  };

  /* A scalar program, evaluated at each point of RANK nested loops, none empty.
     Its operands' layouts all have the loops' shape.  A row is the set of
     points that differ only in the REDUCED loops; a store whose strides are
     zero along those writes once a row.  Stores overlap only along the SERIAL
     loops, whose iterations must therefore run in order.  Both are bit masks.
   */
  struct morph_program
  {
    int rank;
    const int64_t *shape;
    uint64_t reduced;
    uint64_t serial;
    int length;
    const struct morph_instruction *instructions;
  };

  /* What a kernel is to do, apart from its data.  It stays valid until the
     prepared kernel is discarded.

     LAYOUTS holds the inputs, then the outputs, then the program's operands,
     which instructions number by their place in the whole array.  The kernel
     "fused" is only a program.  Another kernel that has a program, a map over
     as many points as its first output has elements, runs it as a prologue or
     an epilogue, as that kernel's definition says.  */
  struct morph_kernel
  {
    const char *name;
    int input_count;
    int output_count;
    int layout_count;
    const struct morph_layout *layouts;
    int integer_count;
    const int64_t *integers;
    int real_count;
    const double *reals;
    const struct morph_program *program;
  };

  /* One execution of a plan.  */
  struct morph_run;

  /* Record why the run fails, and return MORPH_REFUSED.  Any thread may call
     this; the first reason is kept.  */
  MORPH_API enum morph_answer morph_refuse (struct morph_run *run,
                                            enum morph_error kind,
                                            const char *format, ...)
      __attribute__ ((format (printf, 3, 4)));

  /* Return SIZE bytes of host memory, aligned to 64 and not cleared, that last
     until the kernel ends; or record a refusal and return null.  Only the
     thread that was given the kernel may call this.  */
  MORPH_API void *morph_run_allocate (struct morph_run *run, size_t size);

  /* Let the user interrupt.  A kernel calls this about every 10 ms, from the
     thread that it was given to, with no other thread at work for it.  It may
     never return, so hold no lock and no memory but morph_run_allocate's.  */
  MORPH_API void morph_run_poll (struct morph_run *run);

  /* Return a handle to SIZE bytes on the running kernel's device, not cleared,
     for all that this call of `run' starts; or record a refusal and return
     null.
   */
  MORPH_API void *morph_run_allocate_device (struct morph_run *run,
                                             size_t size);

  /* A kernel's extents, strides and integers may change from run to run.  By
     calling this, `prepare' says that `run' reads them from morph_run_kernel.
     Otherwise such a kernel is prepared again for each run.  */
  MORPH_API void morph_run_take_sizes (struct morph_run *run);

  /* The running kernel at this run's sizes, which is valid until `wait' has
     returned.  It is the very one that was prepared, if they never change.  */
  MORPH_API const struct morph_kernel *
  morph_run_kernel (const struct morph_run *run);

  /* The running kernel's place in its plan.  */
  MORPH_API int morph_run_position (const struct morph_run *run);

  /* Like morph_refuse, for a fault that is found after its kernel was started,
     as in `wait'.  The error names the user's call that is behind the kernel at
     POSITION, and behind that INSTRUCTION of its program unless this is -1.  */
  MORPH_API enum morph_answer
  morph_refuse_at (struct morph_run *run, int position, int instruction,
                   enum morph_error kind, const char *format, ...)
      __attribute__ ((format (printf, 5, 6)));

  /* Devices are numbered from 0.  All that is started on one device, copies
     included, must take effect in the order of the calls.  Any thread may call
     any of these, and several at once.  Those marked optional may be null.  */
  struct morph_kernel_set
  {
    int version;      /* MORPH_KERNEL_SET_VERSION.  */
    const char *name; /* The kind of its devices.  */

    /* Find the devices, and set *COUNT.  Nothing else is called before this has
       succeeded, and then it is not called again.  */
    enum morph_answer (*open) (int *count, struct morph_run *run);
    /* In UTF-8.  */
    const char *(*device_name) (int device);
    /* Optional: the most bytes that may be allocated in all.  */
    size_t (*capacity) (int device);

    /* Device memory, as an opaque handle; null when there is none left.  SIZE
       is never 0.  The executor keeps blocks for reuse, so these need not be
       quick. A block may be released while kernels that use it have yet to end.
     */
    void *(*allocate) (int device, size_t size);
    void (*release) (int device, void *memory);
    /* Copy SIZE bytes, never 0, between HOST and MEMORY, at OFFSET bytes into
       MEMORY.  HOST must not be used after the return.  */
    enum morph_answer (*copy) (int device, void *memory, size_t offset,
                               void *host, size_t size, int to_device,
                               struct morph_run *run);
    /* Optional: start a copy within the set, after all that has been started on
       either device and before all that follows.  Offsets count bytes.  If this
       is null or declines, the bytes go through the host.  */
    enum morph_answer (*transfer) (int to_device, void *to, size_t to_offset,
                                   int from_device, void *from,
                                   size_t from_offset, size_t size,
                                   struct morph_run *run);
    /* Optional: return what a DLPack tensor over MEMORY has for its data, and
       set the DLDeviceType and the id of its device.  */
    void *(*share) (int device, void *memory, int32_t *type, int32_t *id);

    /* Do what depends only on KERNEL, once for each plan, and set *PREPARED to
       something other than null.  It may be run by several threads at once.  */
    enum morph_answer (*prepare) (int device, const struct morph_kernel *kernel,
                                  void **prepared, struct morph_run *run);
    void (*discard) (void *prepared);
    /* Start a prepared kernel, with a binding for each layout.  BINDINGS and
       SCALARS last only until the return.  It is too late to decline.  */
    enum morph_answer (*run) (const void *prepared,
                              const struct morph_binding *bindings,
                              const struct morph_scalar *scalars,
                              struct morph_run *run);
    /* Return when all kernels that RUN has started on DEVICE have ended.  Every
       run ends with this, even one that has failed or was interrupted.  */
    enum morph_answer (*wait) (int device, struct morph_run *run);
  };

  /* What the shared library of a kernel set defines.  It needs no flags to
     link: the functions above are there when it is loaded.  */
  MORPH_API extern const struct morph_kernel_set morph_kernel_set;

#ifdef __cplusplus
}
#endif

#endif
