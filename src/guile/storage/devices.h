/* Storage on devices other than the host: pointer objects to their blocks.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#ifndef MORPH_GUILE_STORAGE_DEVICES_H
#define MORPH_GUILE_STORAGE_DEVICES_H

#include "core/device.h"

#include <libguile.h>

/* Storage for COUNT elements of DTYPE, not cleared; or #f if there is no room.
 */
SCM device_storage_try (struct device *device, enum morph_dtype dtype,
                        int64_t count);

/* All of STORAGE; or nothing, unless it is on DEVICE.  */
struct morph_binding device_storage_binding (SCM storage,
                                             const struct device *device);

/* Return the data of a DLPack tensor over STORAGE, and set the TYPE and the ID
   of its device.  Raises an error if its kernel set shares no memory.  */
void *device_storage_share (SCM storage, int32_t *type, int32_t *id);

#endif
