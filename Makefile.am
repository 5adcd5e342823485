# How guile-morph is built, tested and installed.
# SPDX-License-Identifier: LGPL-3.0-or-later

ACLOCAL_AMFLAGS = -I m4

# The lists of files, written by build-aux/list-sources.
include $(srcdir)/sources.am

# In a checkout, files come and go.
$(srcdir)/sources.am: $(if $(wildcard $(srcdir)/.git),FORCE)
	@test $(MAKELEVEL) != 0 || $(SHELL) $(srcdir)/build-aux/list-sources

# pre-inst-env leaves Guile to compile scripts into the user's cache, which
# neither the build nor the tests should write to.
export GUILE_AUTO_COMPILE = 0

EXTRA_DIST = $(OTHER_FILES) README.md NEWS scheme/morph/config.scm.in \
  .clang-format .clang-tidy .mypy.ini .ruff.toml

## The extension

WARNING_FLAGS = -Wall -Wextra -Wshadow -Wundef -Wvla -Wformat=2 \
  -Wpointer-arith -Wwrite-strings -Wno-psabi

# Contraction is off so that fusing a*b+c changes no bit of its result.
# WERROR may be set to -Werror in the environment.
COMMON_FLAGS = -ffp-contract=off -fno-math-errno -fno-trapping-math \
  -fvisibility=hidden -pthread $(WARNING_FLAGS) $(WERROR)
COMMON_CFLAGS = -std=gnu11 $(COMMON_FLAGS) -Wstrict-prototypes \
  -Wmissing-prototypes -Wold-style-definition
COMMON_CXXFLAGS = -std=gnu++17 -fno-exceptions -fno-rtti $(COMMON_FLAGS) \
  -Wmissing-declarations

AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir)/src -I$(srcdir)/src/include \
  $(BLAS_CFLAGS:-I%=-isystem %) $(LAPACKE_CFLAGS) $(FFTW_CFLAGS) $(ZIP_CFLAGS) \
  $(JSON_CFLAGS)
AM_CFLAGS = -O2 $(COMMON_CFLAGS)
AM_CXXFLAGS = -O2 $(COMMON_CXXFLAGS)
BINDINGS_CFLAGS = $(GUILE_CFLAGS:-I%=-isystem %) $(GC_CFLAGS)

VECTOR_CFLAGS = -O3 $(VECTORIZE_CFLAGS) $(COMMON_CFLAGS)
AVX2_CFLAGS = -mavx2 -mfma -mf16c -mbmi2
AVX512_CFLAGS = $(AVX2_CFLAGS) -mavx512f -mavx512dq -mavx512bw -mavx512vl \
  -mprefer-vector-width=512

# Libtool links these archives whole, which the kernels rely on: nothing
# refers to them, and they register themselves on load.
noinst_LTLIBRARIES = libbindings.la libbaseline.la
libbindings_la_SOURCES = $(BINDINGS_C_FILES)
libbindings_la_CFLAGS = $(AM_CFLAGS) $(BINDINGS_CFLAGS)
libbaseline_la_SOURCES = $(VECTOR_C_FILES)
libbaseline_la_CFLAGS = $(VECTOR_CFLAGS) -DCPU_VARIANT=baseline
if HAVE_X86_VARIANTS
noinst_LTLIBRARIES += libavx2.la libavx512.la
libavx2_la_SOURCES = $(VECTOR_C_FILES)
libavx2_la_CFLAGS = $(VECTOR_CFLAGS) -DCPU_VARIANT=avx2 $(AVX2_CFLAGS)
libavx512_la_SOURCES = $(VECTOR_C_FILES)
libavx512_la_CFLAGS = $(VECTOR_CFLAGS) -DCPU_VARIANT=avx512 $(AVX512_CFLAGS)
endif

KERNEL_LIBS = $(BLAS_LIBS) $(LAPACKE_LIBS) $(FFTW_LIBS) $(ZIP_LIBS) \
  $(JSON_LIBS) $(PICTURES_LIBS) $(MVEC_LIBS) -lunistring -lstdc++ -lm

guileextension_LTLIBRARIES = libguile-morph.la
libguile_morph_la_SOURCES = $(LIBRARY_C_FILES) $(LIBRARY_CXX_FILES) \
  src/generate/target.c src/generate/text.c src/generate/types.c \
  $(PRIVATE_H_FILES) $(DEF_FILES)
nodist_libguile_morph_la_SOURCES = host-files.c
libguile_morph_la_LDFLAGS = -module -avoid-version
libguile_morph_la_LIBADD = $(noinst_LTLIBRARIES) $(GUILE_LIBS) $(GC_LIBS) \
  $(KERNEL_LIBS)

if HAVE_PICTURES
libguile_morph_la_SOURCES += $(PICTURES_C_FILES)
else
libguile_morph_la_SOURCES += src/formats/pictures/absent.c
endif
src/formats/pictures/%.lo: AM_CPPFLAGS += $(PICTURES_CFLAGS:-I%=-isystem %)

pkginclude_HEADERS = $(PUBLIC_H_FILES) src/include/guile-morph/dtypes.def \
  src/include/guile-morph/ops.def

pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = guile-morph.pc

# An application that embeds Guile finds the installed modules through this.
$(libbindings_la_OBJECTS): | folders.h
folders.h: Makefile
	@printf '#define %s "%s"\n' MODULE_FOLDER '$(guilemoduledir)' \
	  OBJECT_FOLDER '$(guileobjectdir)' > $@.new
	@$(replace_if_changed)

# Native code is compiled with the flags of the CPU's variant, after these files.
HOST_FILES = src/generate/dialects/host.h src/cpu/elementwise/scalars.h \
  src/cpu/fused/sections.h src/exec/turns.h

host-files.c: build-aux/embed-sources $(HOST_FILES)
	$(AM_V_GEN){ $(srcdir)/build-aux/embed-sources $(srcdir) $(HOST_FILES) && \
	  echo 'const char *const variant_flags[] = { "", "$(AVX2_CFLAGS)",' && \
	  echo '  "$(AVX512_CFLAGS)" };'; } > $@.new && mv $@.new $@

## The kernel sets of GPUs

# All but the drivers, which each set has a copy of.
EXTRA_LTLIBRARIES = libgpu.la
libgpu_la_SOURCES = $(GPU_C_FILES) src/core/dtype.c src/core/layout.c
nodist_libgpu_la_SOURCES = source-files.c
libgpu_la_CFLAGS = $(AM_CFLAGS)

# What a generated source may include: these, ops.def and the CPU's maths.
INCLUDED_FILES = $(GPU_SOURCE_FILES) src/include/guile-morph/ops.def \
  src/cpu/maths/bits.h src/cpu/maths/erf.h \
  src/cpu/maths/exp.h src/cpu/maths/logistic.h \
  src/cpu/maths/polynomials.h
EXTRA_DIST += $(GPU_SOURCE_FILES)
MOSTLYCLEANFILES = source-files.c host-files.c libgpu.la

source-files.c: build-aux/embed-sources $(INCLUDED_FILES)
	$(AM_V_GEN)$(srcdir)/build-aux/embed-sources $(srcdir) $(INCLUDED_FILES) \
	  > $@.new && mv $@.new $@

# The extension loads a set on first use, so only the set links to its driver.
if HAVE_OPENCL
guileextension_LTLIBRARIES += guile-morph-opencl.la
endif
guile_morph_opencl_la_SOURCES = $(OPENCL_C_FILES)
guile_morph_opencl_la_CFLAGS = $(AM_CFLAGS) $(OPENCL_CFLAGS)
guile_morph_opencl_la_LDFLAGS = -module -avoid-version
guile_morph_opencl_la_LIBADD = libgpu.la $(OPENCL_LIBS) -lm

if HAVE_CUDA
guileextension_LTLIBRARIES += guile-morph-cuda.la
endif
guile_morph_cuda_la_SOURCES = $(CUDA_C_FILES)
guile_morph_cuda_la_CFLAGS = $(AM_CFLAGS) $(CUDA_CFLAGS)
guile_morph_cuda_la_LDFLAGS = -module -avoid-version $(CUDA_LDFLAGS)
guile_morph_cuda_la_LIBADD = libgpu.la $(CUDA_LIBS) -lm

## MPI

# (morph mpi) loads it on first use, so only it links to MPI.
if HAVE_MPI
guileextension_LTLIBRARIES += guile-morph-mpi.la
endif
guile_morph_mpi_la_SOURCES = $(MPI_C_FILES)
guile_morph_mpi_la_CFLAGS = $(AM_CFLAGS) $(MPI_CFLAGS:-I%=-isystem %)
guile_morph_mpi_la_LDFLAGS = -module -avoid-version
guile_morph_mpi_la_LIBADD = $(MPI_LIBS) $(ZIP_LIBS)

## The Scheme modules

GUILE_OPTIMIZE = -O2

# -W3 warns falsely on records and `match'; these warnings stay true.
GUILE_WARNINGS = -W1 -Wshadowed-toplevel

MODULE_OBJECTS = $(MODULE_FILES:.scm=.go) scheme/morph/config.go
SUPPORT_OBJECTS = $(SUPPORT_FILES:.scm=.go)
BENCH_OBJECTS = $(BENCH_FILES:.scm=.go)
SCHEME_OBJECTS = $(MODULE_OBJECTS) $(SUPPORT_OBJECTS) $(BENCH_OBJECTS)

noinst_DATA = $(MODULE_OBJECTS)
EXTRA_DIST += $(MODULE_FILES) $(SUPPORT_FILES) $(BENCH_FILES) \
  $(ALL_TEST_FILES)
CLEANFILES = $(SCHEME_OBJECTS) scheme/morph/config.scm folders.h guile-flags

# Keeping an unchanged file's date saves recompiling every module.
replace_if_changed = if cmp -s $@.new $@; then rm $@.new; else mv $@.new $@; fi

scheme/morph/config.scm: scheme/morph/config.scm.in Makefile
	@$(MKDIR_P) $(@D)
	@$(SED) -e 's|[@]VERSION@|$(VERSION)|' \
	  -e 's|[@]guileextensiondir@|$(guileextensiondir)|' $< > $@.new
	@$(replace_if_changed)

guile-flags: FORCE
	@echo $(GUILE_OPTIMIZE) $(GUILE_SAFETY) > $@.new; $(replace_if_changed)

$(SCHEME_OBJECTS): %.go: %.scm guile-flags
	$(AM_V_GEN)./pre-inst-env $(GUILD) compile $(GUILE_OPTIMIZE) $(GUILE_SAFETY) \
	  $(GUILE_WARNINGS) -o $@ $< > /dev/null

# Compiling a module loads the extension, but only a change to its tables can
# change the result.
scheme/morph/core/extension.go: $(DEF_FILES) | libguile-morph.la

# The sources go in first: Guile ignores an object older than its source.
install-data-local: $(MODULE_OBJECTS)
	for module in $(MODULE_FILES:scheme/%=%); do \
	  $(install_sh_DATA) "$(srcdir)/scheme/$$module" \
	    "$(DESTDIR)$(guilemoduledir)/$$module" || exit; \
	done
	$(install_sh_DATA) scheme/morph/config.scm \
	  "$(DESTDIR)$(guilemoduledir)/morph/config.scm"
	for object in $(MODULE_OBJECTS:scheme/%=%); do \
	  $(install_sh_DATA) "scheme/$$object" \
	    "$(DESTDIR)$(guileobjectdir)/$$object" || exit; \
	done

uninstall-local:
	for module in $(MODULE_OBJECTS:scheme/%.go=%); do \
	  rm -f "$(DESTDIR)$(guilemoduledir)/$$module.scm" \
	    "$(DESTDIR)$(guileobjectdir)/$$module.go"; \
	done
	-find "$(DESTDIR)$(guilemoduledir)/morph" \
	  "$(DESTDIR)$(guileobjectdir)/morph" -type d -empty -delete

uninstall-hook:
	-rmdir "$(DESTDIR)$(pkgincludedir)"

## The manual

info_TEXINFOS = doc/guile-morph.texi
doc_guile_morph_TEXINFOS = $(CHAPTER_FILES)

# DVI would need TeX.
AM_DISTCHECK_DVI_TARGET = html

## Tests and benchmarks

# What a program needs that uses only the processor, and what a test needs.
cpu-library: libguile-morph.la $(MODULE_OBJECTS)
library: cpu-library $(guileextension_LTLIBRARIES) $(SUPPORT_OBJECTS)

# A test in C is linked with the library's objects, to reach hidden symbols.
C_TESTS = $(C_TEST_FILES:.c=)
KERNEL_OBJECTS = $(libguile_morph_la_OBJECTS) $(libbaseline_la_OBJECTS) \
  $(libavx2_la_OBJECTS) $(libavx512_la_OBJECTS)
CLEANFILES += $(C_TESTS) bench/accuracy

$(C_TESTS) bench/accuracy: %: %.c $(KERNEL_OBJECTS)
	@$(MKDIR_P) $(@D)
	$(AM_V_CCLD)$(LINK) $(DEFS) -I. $(AM_CPPFLAGS) $(CPPFLAGS) $^ $(KERNEL_LIBS)

# `make check TEST_FILES=tests/ops/views.scm' runs a part of the suite.
TEST_FILES = $(ALL_TEST_FILES)

check-local: library $(C_TESTS)
	@./pre-inst-env $(GUILE) $(srcdir)/build-aux/run-tests.scm \
	  $(srcdir) test-logs $(TEST_FILES)

# Run native code and the embedding example on what has been installed.
installcheck-local:
	@$(MKDIR_P) test-logs
	XDG_CACHE_HOME="$(abs_builddir)/test-cache" MORPH_NATIVE=wait \
	  $(GUILE) -L "$(guilemoduledir)" -C "$(guileobjectdir)" -c \
	  "(use-modules (morph)) (define x (realize (morph-iota 10000))) \
	   (define (y) (morph+ (morph* x x x) (morph-abs x) 1)) \
	   (realize (y)) (morph-explain (y))" | grep 'native *yes'
	PKG_CONFIG_PATH="$(pkgconfigdir):$$PKG_CONFIG_PATH" $(MAKE) -B -C test-logs \
	  -f "$(abs_srcdir)/examples/embed/Makefile"
	test-logs/embed $(srcdir)/examples/embed/levels.scm

clean-local:
	rm -rf test-logs test-cache

# `make bench ROWS="gelu softmax"' picks rows, and ROWS=science a group;
# see bench/run.py for BENCH_FLAGS.
BENCH_VENV ?= $(abs_builddir)/bench-venv

bench-objects: library $(BENCH_OBJECTS)

bench: bench-objects
	@$(srcdir)/build-aux/make-venv "$(BENCH_VENV)" \
	  $(srcdir)/bench/requirements.txt
	@./pre-inst-env "$(BENCH_VENV)/bin/python" -B $(srcdir)/bench/run.py \
	  $(BENCH_FLAGS) $(ROWS)

# The README's chart.
bench-chart:
	@$(MAKE) bench ROWS="science-native models" BENCH_FLAGS="--save times.csv"
	@./pre-inst-env $(GUILE) -c \
	  '((@ (chart) draw-chart) "times.csv" "$(srcdir)/doc/speed.svg")'

# `make bench-scale SECTIONS=planning' picks sections of bench/scale.scm.
bench-scale: bench-objects
	@./pre-inst-env $(GUILE) -c '((@ (scale) main))' $(SECTIONS)

# The worst error of each maths function.
SAMPLES ?= 1000000

accuracy: bench/accuracy
	@bench/accuracy $(SAMPLES)

distclean-local:
	rm -rf bench-venv lint-venv test-env ports

# build-aux/lint reads its flags from here.
print-%:
	@echo $($*)

.PHONY: FORCE cpu-library library bench-objects bench bench-chart bench-scale \
  accuracy
