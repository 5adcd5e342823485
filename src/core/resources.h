/* How much of the machine the process may use.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_CORE_RESOURCES_H
#define MORPH_CORE_RESOURCES_H

#include <stddef.h>

/* The number of CPUs, by affinity and the control group's quota.  */
int available_cpus (void);

/* The bytes of memory and swap, within the control group's limits.  */
size_t available_memory (void);

#endif
