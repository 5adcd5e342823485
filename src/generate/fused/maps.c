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
hold_all_loads (struct writer *w, point_finder find)
{
  for (int k = 0; k < w->length; k++)
    w->facts[k].needed = true;
  hold_loads (w, find);
}

static void
write_points (struct writer *w, point_finder find)
{
  open_batch (w, find);
  write_point (w);
  close_batch (w);
}

static void
find_flat (struct writer *w)
{
  text_add (&w->body, "integer point = start + u * GROUP;\n");
  write_counters (w, 0, w->fused->geometry.rank, "point");
  text_add (&w->body, "if (point < rows) {\n");
}

static void
write_flat (struct writer *w)
{
  text_add (&w->body,
            "integer start = (integer)get_group_id (0) * (GROUP * BATCH)\n"
            "  + (integer)get_local_id (0);\n");
  hold_all_loads (w, find_flat);
  write_points (w, find_flat);
}

static void
find_in_line (struct writer *w)
{
  text_add (&w->body,
            "integer i%1$d = start + u * GROUP;\nif (i%1$d < n%1$d) {\n",
            w->fused->geometry.rank - 1);
}

static void
write_lines (struct writer *w)
{
  int last = w->fused->geometry.rank - 1;

  text_add (&w->body,
            "natural group = get_group_id (0);\n"
            "natural pieces = (n%d - 1) / (GROUP * BATCH) + 1;\n"
            "integer start = (integer)(group %% pieces) * (GROUP * BATCH)\n"
            "  + (integer)get_local_id (0);\n",
            last);
  write_counters (w, 0, last, "group / pieces");
  hold_all_loads (w, find_in_line);
  write_points (w, find_in_line);
}

/* Find the point that is DOWN and ALONG from the tile's corner.  */
static void
find_at (struct writer *w, const char *down, const char *along)
{
  int last = w->fused->geometry.rank - 1;

  text_add (&w->body,
            "integer i%1$d = top + %3$s, i%2$d = left + %4$s;\n"
            "if (i%1$d < n%1$d && i%2$d < n%2$d) {\n",
            last - 1, last, down, along);
}

static void
find_in_tile (struct writer *w)
{
  find_at (w, "LINE", "COLUMN");
}

static void
find_in_turned_tile (struct writer *w)
{
  find_at (w, "COLUMN", "LINE");
}

/* Mark as needed as many crossing loads as local memory has tiles for.  */
static void
choose_turned (struct writer *w)
{
  int64_t room = w->target->local_size / 2, edge = 2L * w->target->side;

  for (int k = 0; k < w->length; k++)
    {
      const struct morph_instruction *each = &w->instructions[k];
      int64_t size = edge * (edge + 1) * (int64_t)dtype_size (each->dtype);
      w->facts[k].needed
          = each->code == MORPH_LOAD && size <= room
            && geometry_crosses (&w->fused->geometry,
                                 &w->kernel->layouts[each->detail]);
      room -= w->facts[k].needed ? size : 0;
    }
}

/* Pass the loads that are held through tiles.  The spare column spreads a
   tile's columns over the banks.  */
static void
turn_held (struct writer *w)
{
  for (int k = 0; k < w->length; k++)
    if (w->facts[k].held)
      text_add (&w->body,
                "GROUP_MEMORY %2$s t%1$d[EDGE][EDGE + 1];\n"
                "UNROLLED for (int u = 0; u < BATCH; u++)\n"
                "  t%1$d[LINE][COLUMN] = h%1$d[u];\n",
                k, type_name (w->instructions[k].dtype));
  text_add (&w->body, "barrier (CLK_LOCAL_MEM_FENCE);\n");
  for (int k = 0; k < w->length; k++)
    if (w->facts[k].held)
      text_add (&w->body,
                "UNROLLED for (int u = 0; u < BATCH; u++)\n"
                "  h%1$d[u] = t%1$d[COLUMN][LINE];\n",
                k);
}

static void
write_tiles (struct writer *w)
{
  int last = w->fused->geometry.rank - 1;

  text_add (&w->body,
            "#define EDGE (2 * SIDE)\n"
            "#define LINE (int)((item + u * GROUP) / EDGE)\n"
            "#define COLUMN (int)((item + u * GROUP) %% EDGE)\n"
            "uint item = get_local_id (0);\n"
            "natural group = get_group_id (0);\n"
            "natural tall = (n%d + EDGE - 1) / EDGE;\n"
            "natural wide = (n%d + EDGE - 1) / EDGE;\n"
            "integer top = group / wide %% tall * EDGE;\n"
            "integer left = group %% wide * EDGE;\n",
            last - 1, last);
  write_counters (w, 0, last - 1, "group / wide / tall");
  choose_turned (w);
  hold_loads (w, find_in_turned_tile);
  turn_held (w);
  hold_all_loads (w, find_in_tile);
  write_points (w, find_in_tile);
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
