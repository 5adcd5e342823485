/* Writing the programs that reduce nothing.
   SPDX-License-Identifier: LGPL-3.0-or-later  */

#include "generate/fused/writer.h"

/* The stores come last, so that all loads can be under way at once.  */
static void
write_point (struct writer *w)
{
  for (int stores = 0; stores < 2; stores++)
    for (int k = 0; k < w->length; k++)
      if ((w->instructions[k].code == MORPH_STORE) == stores)
        write_instruction (w, k, "true");
}

static void
write_flat (struct writer *w)
{
  text_add (&w->body, "integer point = get_global_id (0);\n"
                      "if (point < rows) {\n");
  write_counters (w, 0, w->fused->geometry.rank, "point");
  write_point (w);
  text_add (&w->body, "}\n");
}

static void
write_lines (struct writer *w)
{
  int last = w->fused->geometry.rank - 1;

  text_add (&w->body,
            "natural group = get_group_id (0);\n"
            "natural pieces = (n%1$d + GROUP - 1) / GROUP;\n"
            "integer i%1$d = (integer)(group %% pieces) * GROUP\n"
            "  + (integer)get_local_id (0);\n",
            last);
  write_counters (w, 0, last, "group / pieces");
  text_add (&w->body, "if (i%1$d < n%1$d) {\n", last);
  write_point (w);
  text_add (&w->body, "}\n");
}

/* Declare a tile for as many crossing loads as local memory holds.  The spare
   column spreads a tile's columns over the banks.  */
static void
declare_tiles (struct writer *w)
{
  int64_t room = w->target->local_size / 2, side = w->target->side;

  for (int k = 0; k < w->length; k++)
    {
      const struct morph_instruction *each = &w->instructions[k];
      int64_t size = side * (side + 1) * (int64_t)dtype_size (each->dtype);
      if (each->code == MORPH_LOAD && size <= room
          && !dtype_is_packed (each->dtype)
          && geometry_crosses (&w->fused->geometry,
                               &w->kernel->layouts[each->detail]))
        {
          text_add (&w->body, "GROUP_MEMORY %s t%d[SIDE][SIDE + 1];\n",
                    type_name (each->dtype), k);
          w->facts[k].staged = true;
          room -= size;
        }
    }
}

/* Open two blocks, for the point that is DOWN and ALONG from the tile's corner.
 */
static void
enter_tile (struct writer *w, const char *down, const char *along)
{
  int last = w->fused->geometry.rank - 1;

  text_add (&w->body,
            "{ integer i%1$d = top + %3$s, i%2$d = left + %4$s;\n"
            "if (i%1$d < n%1$d && i%2$d < n%2$d) {\n",
            last - 1, last, down, along);
}

static void
write_tiles (struct writer *w)
{
  int last = w->fused->geometry.rank - 1;

  declare_tiles (w);
  text_add (&w->body,
            "natural group = get_group_id (0);\n"
            "natural tall = (n%d + SIDE - 1) / SIDE;\n"
            "natural wide = (n%d + SIDE - 1) / SIDE;\n"
            "integer top = group / wide %% tall * SIDE;\n"
            "integer left = group %% wide * SIDE;\n"
            "int line = get_local_id (0) / SIDE;\n"
            "int column = get_local_id (0) %% SIDE;\n",
            last - 1, last);
  write_counters (w, 0, last - 1, "group / wide / tall");

  enter_tile (w, "column", "line");
  for (int k = 0; k < w->length; k++)
    if (w->facts[k].staged)
      {
        text_add (&w->body, "t%1$d[line][column] = p%1$d[", k);
        write_offset (w, k);
        text_add (&w->body, "];\n");
      }
  text_add (&w->body, "} }\nbarrier (CLK_LOCAL_MEM_FENCE);\n");
  enter_tile (w, "line", "column");
  write_point (w);
  text_add (&w->body, "} }\n");
}

/* A launch does the serial iterations from FIRST to LAST: any number with one
   group, which a barrier keeps in step, or else only one.  */
static void
write_serial (struct writer *w)
{
  const struct geometry *g = &w->fused->geometry;

  text_add (&w->body, "for (long turn = first; turn <= last; turn++) {\n");
  write_counters (w, g->outer, g->rank, "turn");
  text_add (&w->body, "for (integer point = get_global_id (0); point < rows;\n"
                      "     point += get_global_size (0)) {\n");
  write_counters (w, 0, g->outer, "point");
  write_point (w);
  text_add (&w->body, "}\nbarrier (CLK_GLOBAL_MEM_FENCE);\n}\n");
}

void
write_map (struct writer *w)
{
  switch (w->fused->geometry.form)
    {
    case FORM_LINES:
      write_lines (w);
      break;
    case FORM_TILES:
      write_tiles (w);
      break;
    case FORM_SERIAL:
      write_serial (w);
      break;
    default:
      write_flat (w);
    }
}
