# Build the example against an installed guile-morph with `make', or against a
# build folder with `BUILD/pre-inst-env make'.  Run it as `./embed levels.scm'.
# SPDX-License-Identifier: LGPL-3.0-or-later

VPATH = $(dir $(lastword $(MAKEFILE_LIST)))
CFLAGS ?= -O2 -Wall -Wextra

embed: embed.c
	$(CC) $(CFLAGS) -o $@ $< $$(pkg-config --cflags --libs guile-morph)
