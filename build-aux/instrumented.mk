# Builds with sanitizers, for build-aux/sanitize and build-aux/fuzz.  Read it
# after the Makefile of a finished build, with these set:
#   OUT       the folder for what is built
#   COMPILER  gcc or clang
#   FLAGS     the instrumentation
#   PARTS     the folders of src/ to instrument, and the variants of
#             the *.simd.c; the rest comes from the ordinary build
# SPDX-License-Identifier: LGPL-3.0-or-later

instrument = $(COMPILER) $(DEFS) -I. $(AM_CPPFLAGS) $(CPPFLAGS) \
  $(if $(filter %.cc,$<),$(COMMON_CXXFLAGS),$(COMMON_CFLAGS)) -w \
  $(BINDINGS_CFLAGS) -O1 -g1 -fPIC -fno-omit-frame-pointer $(FLAGS)

baseline_flags =
avx2_flags = $(AVX2_CFLAGS)
avx512_flags = $(AVX512_CFLAGS)
variants = $(filter-out bindings,$(noinst_LTLIBRARIES:lib%.la=%))

# $(call ordinary,OBJECTS.lo): where Libtool has put these.
ordinary = $(join $(dir $1),$(patsubst %.lo,.libs/%.o,$(notdir $1)))
chosen = $(filter $(PARTS:%=src/%/%),$1)
others = $(filter-out $(PARTS:%=src/%/%),$1)

kernel_objects = \
  $(patsubst %.lo,$(OUT)/%.o,$(call chosen,$(libguile_morph_la_OBJECTS))) \
  $(call ordinary,$(call others,$(libguile_morph_la_OBJECTS))) \
  $(foreach variant,$(filter $(PARTS),$(variants)), \
    $(VECTOR_C_FILES:%.c=$(OUT)/$(variant)/%.o)) \
  $(foreach variant,$(filter-out $(PARTS),$(variants)), \
    $(call ordinary,$(lib$(variant)_la_OBJECTS)))
bindings_objects = $(BINDINGS_C_FILES:%.c=$(OUT)/%.o)
gpu_objects = $(libgpu_la_SOURCES:%.c=$(OUT)/%.o) $(OUT)/source-files.o
mpi_objects = $(MPI_C_FILES:%.c=$(OUT)/%.o)

$(OUT)/src/gpu/opencl/%.o: part_flags = $(OPENCL_CFLAGS)
$(OUT)/src/formats/pictures/%.o: part_flags = $(PICTURES_CFLAGS)
$(OUT)/src/gpu/cuda/%.o: part_flags = $(CUDA_CFLAGS)
$(OUT)/src/mpi/%.o: part_flags = $(MPI_CFLAGS)

$(OUT)/%.o: %.c
	@$(MKDIR_P) $(@D)
	$(AM_V_CC)$(instrument) $(part_flags) -MMD -MP -c -o $@ $<

$(OUT)/%.o: %.cc
	@$(MKDIR_P) $(@D)
	$(AM_V_CXX)$(instrument) -MMD -MP -c -o $@ $<

define variant_rule
$(OUT)/$1/%.o: %.c
	@$(MKDIR_P) $$(@D)
	$$(AM_V_CC)$$(instrument) -DCPU_VARIANT=$1 $($1_flags) -MMD -MP -c -o $$@ $$<
endef
$(foreach variant,$(variants),$(eval $(call variant_rule,$(variant))))

-include $(shell [ ! -d $(OUT) ] || find $(OUT) -name '*.d')

# PARTS may differ from the last time, so linking is never skipped.
link = $(AM_V_CCLD)$(COMPILER) $(FLAGS) -pthread $(LDFLAGS) -o $@ \
  $(filter %.o,$^)

$(OUT)/libguile-morph.so: $(kernel_objects) $(bindings_objects) FORCE
	$(link) -shared $(GUILE_LIBS) $(GC_LIBS) $(KERNEL_LIBS)

$(OUT)/guile-morph-opencl.so: $(gpu_objects) $(OPENCL_C_FILES:%.c=$(OUT)/%.o)
	$(link) -shared $(OPENCL_LIBS) -lm

$(OUT)/guile-morph-cuda.so: $(gpu_objects) $(CUDA_C_FILES:%.c=$(OUT)/%.o)
	$(link) -shared $(CUDA_LIBS) $(CUDA_LDFLAGS:-R=-Wl,-rpath) -lm

$(OUT)/guile-morph-mpi.so: $(mpi_objects)
	$(link) -shared $(guile_morph_mpi_la_LIBADD)

$(C_TESTS:%=$(OUT)/%): %: %.o $(kernel_objects) FORCE
	$(link) $(KERNEL_LIBS)

instrumented-extensions: $(guileextension_LTLIBRARIES:%.la=$(OUT)/%.so)
instrumented-tests: $(C_TESTS:%=$(OUT)/%)

$(OUT)/fuzz-scheme: $(OUT)/tests/programs/fuzz/scheme.o $(OUT)/libguile-morph.so
	$(link) -fsanitize=fuzzer -rdynamic $(GUILE_LIBS)

$(OUT)/fuzz-%: $(OUT)/tests/programs/fuzz/%.o $(kernel_objects)
	$(link) -fsanitize=fuzzer $(KERNEL_LIBS)

.PRECIOUS: $(OUT)/%.o
.PHONY: instrumented-extensions instrumented-tests
