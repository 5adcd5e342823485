/* Hash tables in trees.  A table does not say whether it is used with hashq,
   hashv or hash, so only a copy of its buckets is sure to find its keys.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "guile/extension.h"
#include "guile/runtime/cells.h"

/* Guile's hash-table? is true of weak tables too.  */
PRIMITIVE ("%plain-hash-table?", 1, plain_hash_table, (SCM object))
{
  return scm_from_bool (SCM_HASHTABLE_P (object));
}

SCM
copy_hash_table (SCM table)
{
  SCM_ASSERT (SCM_HASHTABLE_P (table), table, 1, "copy-hash-table");
  SCM copy = scm_c_make_hash_table (0);
  SCM buckets = scm_vector_copy (SCM_HASHTABLE_VECTOR (table));

  for (size_t i = 0; i < SCM_SIMPLE_VECTOR_LENGTH (buckets); i++)
    {
      SCM bucket = scm_list_copy (SCM_SIMPLE_VECTOR_REF (buckets, i));
      SCM_SIMPLE_VECTOR_SET (buckets, i, bucket);
      for (; scm_is_pair (bucket); bucket = SCM_CDR (bucket))
        SCM_SETCAR (bucket, scm_cons (SCM_CAAR (bucket), SCM_CDAR (bucket)));
    }
  SCM_SET_HASHTABLE_VECTOR (copy, buckets);
  *SCM_HASHTABLE (copy) = *SCM_HASHTABLE (table);
  return copy;
}

PRIMITIVE ("%copy-hash-table", 1, copy_table, (SCM table))
{
  return copy_hash_table (table);
}
