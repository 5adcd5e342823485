/* Gaussian elimination on matrices so small that a call of OpenBLAS, which
   takes a lock, costs more than the arithmetic.  Define ELEMENT, SIZE_OF (x),
   by which pivots are chosen, and NAME (name) before including this.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

static void
NAME (swap_rows) (ELEMENT *a, int64_t rows, int64_t columns, int64_t i,
                  int64_t j)
{
  for (ELEMENT *column = a; column < a + rows * columns; column += rows)
    {
      ELEMENT held = column[i];
      column[i] = column[j];
      column[j] = held;
    }
}

/* As getrf; return whether no pivot is zero.  */
static bool
NAME (factor) (const struct problem *p)
{
  ELEMENT *a = p->a;
  int64_t m = p->m, n = p->n;
  bool regular = true;

  for (int64_t j = 0; j < p->least; j++)
    {
      ELEMENT *column = a + j * m;
      int64_t pivot = j;
      for (int64_t i = j + 1; i < m; i++)
        pivot = SIZE_OF (column[i]) > SIZE_OF (column[pivot]) ? i : pivot;
      p->iwork[j] = (lapack_int)pivot + 1;
      if (column[pivot] == 0)
        {
          regular = false;
          continue;
        }

      NAME (swap_rows) (a, m, n, j, pivot);
      for (int64_t i = j + 1; i < m; i++)
        column[i] /= column[j];
      for (ELEMENT *later = column + m; later < a + m * n; later += m)
        for (int64_t i = j + 1; i < m; i++)
          later[i] -= column[i] * later[j];
    }
  return regular;
}

/* As getrs.  */
static void
NAME (substitute) (const struct problem *p)
{
  const ELEMENT *a = p->a;
  ELEMENT *b = p->b;
  int64_t n = p->n;

  for (int64_t j = 0; j < n; j++)
    NAME (swap_rows) (b, n, p->k, j, p->iwork[j] - 1);
  for (ELEMENT *x = b; x < b + n * p->k; x += n)
    {
      for (int64_t j = 0; j < n; j++)
        for (int64_t i = j + 1; i < n; i++)
          x[i] -= a[i + j * n] * x[j];
      for (int64_t j = n - 1; j >= 0; j--)
        {
          x[j] /= a[j + j * n];
          for (int64_t i = 0; i < j; i++)
            x[i] -= a[i + j * n] * x[j];
        }
    }
}

#undef ELEMENT
#undef SIZE_OF
#undef NAME
