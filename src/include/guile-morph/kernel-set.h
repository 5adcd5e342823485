/* The interface between the executor and a kernel set: the table that runs a
   plan's kernels on one kind of device.  The comment at the end of this file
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

/* HOW A SET IS USED

   `open' is called once.  For each step of a new plan, `prepare' is given a
   description of the kernel, and answers:

   MORPH_DONE
        Each run of the plan then calls `run' with the operands' memory, which
        the executor has checked against their layouts, and calls `wait' at
        its end.
   MORPH_DECLINED
        A kernel with a prologue or an epilogue is asked for again without,
        and the program as a kernel of its own.  Next the primitive's composed
        form is tried, if it has one.  Failing that, the user gets a `device'
        error.
   MORPH_REFUSED
        The user gets the error that the set gave to `morph_refuse'.

   A set must decline any name, dtype or operation that it does not know,
   since later releases may add some.  It never raises an exception and needs
   no part of Guile.  The executor pools the device's memory, and does all
   copies through `copy' and `transfer'.

   CONVENTIONS

   Inputs have any strides, unless they are called contiguous below, and may
   be empty.  Outputs are contiguous, in row-major order, and not cleared.  A
   kernel whose outputs are all empty is not run.  A bool is a byte, and any
   but 0 is true.  Integer arithmetic wraps.  NaN wins in a maximum or a
   minimum.  Complex numbers order by their real parts, and then by their
   imaginary ones.

   Elements of fewer than 8 bits are packed, as dtypes.def says, and offsets
   and strides still count elements.

   Where sizes change from run to run, `prepare' sees those of the first.
   Without morph_run_take_sizes, each run's kernel is discarded after `wait',
   and declining one is a `device' error.

   A prologue is a program that computes the kernel's first input, which then
   lies in the memory of its output.  An epilogue reads the finished output
   and stores another array, perhaps over it, one element for each.  It is
   always right to run the one before the kernel and the other after it, or to
   decline.

   FUSED PROGRAMS

   The kernel `fused' has only a struct morph_program.  It does all maps,
   views, reductions, padding, joining and folding, so a set with nothing else
   already runs most programs.  For each row:

     1. Each MORPH_REDUCE, in order, folds its argument over the row's points.
        Its result holds for the whole row, and later instructions may depend
        on it.
     2. Each MORPH_STORE writes its argument at each point.

   A program without reduced loops has one point in each row.  An operand's
   element is at its binding's offset plus the sum of the loop counters times
   its strides.  MORPH_INDEX gives that number itself, for an operand without
   memory.  A program with serial loops adds to an operand in place, by a load
   and a store.

   The operations of ops.def are those of the procedures with their names.  No
   two may be merged into one rounding, as by a fused multiply-add.  An
   integer division by zero, or a negative integer exponent, is a `value'
   error.  A cast to a float rounds to the nearest, and one from a float to an
   integer truncates and saturates, with 0 for NaN. Sums of f32 must stay
   accurate at any length.

   Derivatives use `strong_multiply' and `strong_divide', and moments and
   norms the reducers that have a divisor; the headers define them.  A set
   that declines those gets plain products, quotients and sums instead, with
   their NaN and their overflow.

   KERNELS WITHOUT A COMPOSED FORM

   gather
        Inputs: the table, and N index arrays.  Output: the slices.  Integers:
        the mode; 0; the table's axis for each index array; and for each axis
        of the slices, the table's axis that it runs along, or -1.

        An index array has the rank of the slices, and broadcasts along its
        axes of extent 1.  The slices' element at position P is the table's
        whose coordinate on each axis is the sum of P's on the axis that runs
        along it and of its index at P, where it has these.  An axis that has
        both is a window; without one, a window has one element.  The mode
        says what becomes of an index whose window does not lie inside the
        table:

             0: A negative one counts from the end; any other is an `index'
             error.
             1: It is an `index' error.
             2: It becomes the nearest that fits.
             3: It is taken modulo the number of those that fit.
             4: The elements outside are gathered as 0, and are not scattered.

        Indices have any integer or float dtype.  A float that is no integer,
        or is beyond the range in which its dtype holds every integer, is a
        `value' error.

   scatter
        Inputs: the base, the slices, and the index arrays.  Output: the
        table.  Integers: as for `gather', but the second says how to combine:
        set, add, multiply, maximum, minimum or sum, from 0.  It may have a
        prologue.

        The table starts as the base, and each element of the slices is
        combined into the one that `gather' would read for it.  Updates of one
        element apply in the row-major order of the axes that run along none.
        On bool, adding is `or' and multiplying `and'.  A sum adds floats or
        complex numbers and carries the rounding errors; if it is declined,
        adding takes its place.

   repack
        Input: a contiguous packed array, which may start inside a byte.
        Output: the same bits, as any dtype.

   nonzero
        Input: a contiguous bool vector.  Output: the s64 positions of its
        true elements.  If their number is not the output's length, that is a
        `value' error.

   sort
        Input: contiguous rows, along the last axis.  Outputs: the elements,
        their s64 positions, or both in that order.  Integers: whether
        descending; the first place; whether the elements are wanted; whether
        the positions are.

        The outputs' last extent says how many places of the stable sort of
        each row to give.  NaN is above everything, all NaNs tie, and so do
        the two zeros.  Ties keep their order in either direction.

   search
        Inputs: sorted rows, and as many rows of values; both contiguous and
        of one dtype.  Output: the s64 number of its row's elements that are
        below each value.  Integer: whether equal ones count too.

   scan
        Inputs: the contiguous array, and perhaps a contiguous carry, which
        lacks the axis and comes before the first element.  Integers: the
        operation (sum, product, maximum, minimum or logsumexp, from 0); the
        axis; whether from its end; whether each result leaves out its own
        element.  It may have a prologue.

   random
        Inputs: contiguous keys, of two u32 along the last axis; for
        distribution 4, also contiguous u64 bounds, one in all or one for each
        element.  Output: an equal part for each key, of 4 or 8 bytes an
        element.  Integer: the distribution.  It may have an epilogue.

        A part's bytes start as the blocks of Philox4x32-10 for the counters
        (I, 0, 0), where I counts from 0 and takes two words, the low one
        first.  The distributions make of each word:

             0: The word itself.
             1: Likewise, but from the counters (I, 0, 1).  These are new
             keys.
             2: Its top 24 or 53 bits, as a fraction.
             3: A normal number, by Box and Muller's method: in each group of
             32 words, word J below 16 gives the radius and word J+16 the
             direction of those two results.  src/gpu/kernels/random.cl has
             the exact arithmetic.
             4: The high word of its product with the bound, by Lemire's
             method.  A bound of 0 stands for 2^64.  After the N-th rejection,
             the word is the first of the block for (its position, N, 0).

   random-box
        A box of what `random' makes, for a shard.  It has that kernel's
        inputs, and no epilogue.  Integers: the distribution; the extents of a
        key's whole part; then the index there of the box's first element.
        Bounds are the box's own.

   ragged-contract
        Inputs: a matrix A, B, and s64 offsets of segments.  Integer: one to
        ignore.  It may have an epilogue.

        If B has rank 3, the segments divide the rows of A, each of which is
        multiplied by its segment's matrix; rows in none give zeros.  If B is
        a matrix, they divide the terms, and each gives one matrix of the
        output.  Offsets that decrease or lie outside the axis are an error.

   fourier
        Input: lines along an axis.  Output: their discrete Fourier
        transforms.  Integers: the kind (forward, inverse, from real numbers
        to the half spectrum, or back, from 0); the axis; the signal's length.
        Real: the factor that scales the unnormalized result.

   The kernels of linear algebra take a batch of matrices, (... M N), and the
   three solves also a batch of right-hand sides, (... M K).  Their integers
   say whether the triangle is the upper one, whether its diagonal counts as
   ones, whether the factors are full, and whether a `solve' gives NaN for a
   matrix that it would refuse.  Their real is the cutoff for small singular
   values.

        `cholesky': The lower factor, from the lower triangle.
        `lu': Both factors in one matrix, and the s64 order of the rows.
        `qr': Q and R.
        `svd': The singular values; or those, U and V's adjoint.
        `eigh', `eig': The eigenvalues; or those and the vectors.
        `determinant': It; or its sign and the logarithm of its size.
        `solve', `solve-triangular': The solution.
        `least-squares': The solution, and the s64 number of independent
        columns.

   KERNELS WITH A COMPOSED FORM

   A set needs these only for speed.

   contract
        Inputs: A and B, of any dtypes; B has at most one free axis.  Output:
        the batch axes, the free ones of A, then that of B; its dtype is the
        one to multiply and add in.  Integers: one to ignore; the contracted
        axes of A and B; then their axes for each batch axis.  It may have an
        epilogue.

   scaled-contract
        Like `contract', with block scales as further inputs, as in
        morph-contract.  Two more integers give the position among the inputs
        of the scale of A and of B, or 0 for none.

   attention
        Inputs: the queries (... M D), keys (... N D) and values (... N E);
        the scale, of rank 0 and in the dtype of the arithmetic; and perhaps a
        mask (... M N).  Axes of extent 1 broadcast.  Output: softmax (scale Q
        K') V. Integer: whether query I sees only the keys up to I + N - M.

        A bool mask hides a key where it is false, and a float one is added to
        the scores.  A query that sees no key gives zeros.

   attention-backward
        Inputs: those of `attention'; the result's cotangent G; and the column
        B of the inner products of its rows with the result's.  Outputs: dS K,
        dS' Q and P' G, where P holds the weights and dS is scale P (G V' -
        B), element by element.  The last two are summed along their batch
        axes of extent 1.

   convolution
        Inputs: the images (N C ...) and the contiguous filters (O C/groups
        ...), in f32 or f64.  Output: as `morph-conv' gives.  Integers: the
        number of groups; then for each spatial axis the stride, the padding
        before the first element, and the dilation.  It may have an epilogue.

   filter-gradient
        Inputs: the images, and the cotangent of a convolution's result.
        Output: that of its filters.  Integers: the convolution's.

   recurrence
        Inputs: contiguous terms T and weights W, in f64 or c64, with the same
        lines along their last axes.  Output: Y, where Y[I] is T[I] less the
        sum of W[J] Y[I - 1 - J].  Without it, the host computes this.

   variate
        Inputs: contiguous u64 seeds, and f64 parameters, one in all or one
        for each.  Output: an f64 for each seed.  Integer: gamma, Poisson or
        binomial, from 0.  src/cpu/random/variates.c has the exact arithmetic.
        Without it, the host computes this.

   shuffle
        Inputs: contiguous rows of u64 offsets, and a u64 count of rank 0.
        Output: for each row, the start of the s64 below the count, after each
        has been exchanged with the one at its offset from it.  Without it,
        the host computes this.

   dequantize
        Inputs: the contiguous bytes of quantized blocks, and for NF4 their
        f32 scales.  Output: the f32 values.  Integers: the scheme's place,
        from 0, in the list q4_0 q4_1 q5_0 q5_1 q8_0 mxfp4 q4_k q5_k q6_k nf4
        q2_k q3_k iq4_nl iq4_xs; and the elements of a block, a multiple of
        32.

   quantized-product
        Inputs: a contiguous batch (B M K), and then the weights' bytes and
        scales.  Output: (B M N).  Integers: as for `dequantize'; then 1 if
        the weights are (B N K), and 0 if they are (B K N).  With 1, the batch
        may instead be u8, the bytes of q8_0 blocks along K; the output is then
        f32.  */
