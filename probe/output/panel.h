// One question's part of the live screen, as lines of text: a table, or the latest hits.
#pragma once

#include "output/table.h"

struct panel {
	struct view view;
	struct table_options table;
	struct sink lines; // of a question that streams: a heading, and then hits
	bool has_dropped_lines;

	struct sink search; // what the user has typed after /
	// What the search leaves of the rows or the lines, and how many rows or hits that is.
	row_list found_rows;
	struct sink found_lines;
	size_t found_count;
};

void panel_init(struct panel *panel, const struct question *question);
// Drops the oldest lines, if there are many.
void panel_make_room(struct panel *panel);
// Takes over the view's list of rows.
void panel_take_view(struct panel *panel, struct view *view, uint64_t elapsed_ns);

static inline bool panel_has_search(const struct panel *panel)
{
	return panel->search.cursor > panel->search.start;
}

// Call before the next two, whenever the rows, the lines or the search may have changed.
void panel_apply_search(struct panel *panel);
// How many lines it could fill.
size_t panel_height(const struct panel *panel);
// Writes a heading and then at least as many lines as fit into `height`, if it has them.
void panel_write(struct panel *panel, struct sink *sink, size_t width, size_t height);
// What is left of a stream, for when the screen is gone.
void panel_write_last_lines(const struct panel *panel, struct sink *sink);

// Sorts by the next column to the right (1) or to the left (-1).
void panel_move_sort(struct panel *panel, int step);
void panel_sort_by_key(struct panel *panel);
void panel_free(struct panel *panel);
