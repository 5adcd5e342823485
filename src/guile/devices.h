/* Storage on devices other than the host: pointer objects to their blocks.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_GUILE_DEVICES_H
#define MORPH_GUILE_DEVICES_H

#include "core/device.h"

#include <libguile.h>

/* Storage for COUNT elements of DTYPE, not cleared; or #f if there is no room.
 */
SCM device_storage_try (struct device *device, enum morph_dtype dtype,
                        int64_t count);

/* All of STORAGE; or nothing, unless it is on DEVICE.  */
struct morph_binding device_storage_binding (SCM storage,
                                             const struct device *device);

#endif
