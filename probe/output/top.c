#include "output/top.h"

#include "common/stop.h"
#include "output/table.h"

#include <curses.h>
#include <locale.h>
#include <stdio.h>

enum { COLUMN_COUNT, COLUMN_RATE, HEADING_LINES = 2 };
enum { PAIR_HEADING = 1, PAIR_LOSS }; // without start_color, they change nothing

struct top {
	SCREEN *screen;
	const struct query *query;
	struct summary_view view;
	struct totals totals;
	struct table_options options;
	struct sink text;
	bool is_shown;
};

static int first_key_column(const struct top *top)
{
	return COLUMN_RATE + 1 + (top->query->value.root != NULL);
}

struct top *top_open(const struct query *query)
{
	struct top *top;
	SCREEN *screen;

	if (!isatty(STDOUT_FILENO)) {
		diag_note(
			"top needs a terminal; 'usdtprobe count -i 1s' writes to a file or a pipe");
		return NULL;
	}
	setlocale(LC_CTYPE, "");
	if (!(screen = newterm(NULL, stdout, stdin))) {
		diag_note("the terminal type '%s' is unknown here; try TERM=xterm",
			  getenv("TERM") ?: "");
		return NULL;
	}
	cbreak();
	noecho();
	nodelay(stdscr, true);
	keypad(stdscr, true);
	curs_set(0);
	if (sink_colour_is_wanted() && start_color() == OK && use_default_colors() == OK) {
		init_pair(PAIR_HEADING, COLOR_CYAN, -1);
		init_pair(PAIR_LOSS, COLOR_RED, -1);
	}
	endwin(); // until the first view, so that messages of the start stay on the screen
	top = xcalloc(1, sizeof *top);
	*top = (struct top){
		.screen = screen, .query = query, .view.query = query, .options.has_rate = true
	};
	top->options.marked_column = query->value.root ? COLUMN_RATE + 1 : COLUMN_COUNT;
	sink_open_memory(&top->text);
	return top;
}

static const char *cell_at(const char *key, int index)
{
	for (; index; index--)
		key += strcspn(key, TABLE_NEXT_CELL) + 1;
	return key;
}

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct summary_row *a = *(struct summary_row *const *)left,
				 *b = *(struct summary_row *const *)right;
	const struct top *top = context;
	int column = top->options.marked_column, key = column - first_key_column(top), order;
	wide_int excess = column == COLUMN_COUNT  ? (wide_int)b->count - a->count
			  : column == COLUMN_RATE ? (wide_int)b->recent_count - a->recent_count
						  : b->sum - a->sum;

	order = key >= 0 ? strverscmp(cell_at(a->key, key), cell_at(b->key, key))
			 : (excess > 0) - (excess < 0);
	return (top->options.is_reversed ? -order : order) ?: strcmp(a->key, b->key);
}

static void draw_table(struct top *top)
{
	struct summary_view visible = top->view;
	char *rest;

	if (visible.rows.count)
		qsort_r(visible.rows.items, visible.rows.count, sizeof *visible.rows.items,
			compare_rows, top);
	visible.rows.count = MIN(visible.rows.count, (size_t)LINES);
	top->text.cursor = top->text.start;
	table_write(&top->text, &visible, &top->options);
	sink_bytes(&top->text, "", 1);
	rest = top->text.start;
	for (int y = HEADING_LINES; y < LINES && rest; y++) {
		attrset(y == HEADING_LINES ? A_REVERSE | COLOR_PAIR(PAIR_HEADING) : A_NORMAL);
		mvinsstr(y, 0,
			 strsep(&rest, "\n")); // inserting cuts a long line; adding would wrap it
	}
}

static void draw(struct top *top)
{
	char status[160];

	erase();
	attrset(A_BOLD | COLOR_PAIR(totals_lost(&top->totals) ? PAIR_LOSS : 0));
	snprintf(status, sizeof status, "usdtprobe top: %llu hits, %llu lost, %zu keys",
		 (unsigned long long)totals_hits(&top->totals),
		 (unsigned long long)totals_lost(&top->totals), top->view.row_count);
	mvinsstr(0, 0, status);
	attrset(A_NORMAL);
	mvinsstr(1, 0, "sort: < > or c(ount) t (rate) k(ey)   r: reverse   q: quit");
	draw_table(top);
	refresh();
	top->is_shown = true;
}

void top_show(struct top *top, struct summary_view view)
{
	vec_free(&top->view.rows);
	top->view = view;
	top->totals = *view.totals;
	draw(top);
}

static void take_key(struct top *top, int key)
{
	int columns = first_key_column(top) + (int)top->query->fields.count,
	    *column = &top->options.marked_column;

	if (key == 'q' || key == 'Q')
		stop_request();
	else if (key == 'r' || key == 'R')
		top->options.is_reversed ^= true;
	else if (key == '>' || key == KEY_RIGHT || key == 's' || key == '\t')
		*column = (*column + 1) % columns;
	else if (key == '<' || key == KEY_LEFT)
		*column = (*column + columns - 1) % columns;
	else if (key == 'c' || key == 't' || key == 'k')
		*column = key == 'c'   ? COLUMN_COUNT
			  : key == 't' ? COLUMN_RATE
				       : MIN(first_key_column(top), columns - 1);
}

void top_take_input(struct top *top)
{
	bool has_input = false;

	for (int key; top->is_shown && (key = getch()) != ERR; has_input = true)
		take_key(top, key);
	if (has_input)
		draw(top);
}

void top_close(struct top *top)
{
	if (!top)
		return;
	if (!isendwin())
		endwin();
	delscreen(top->screen);
	vec_free(&top->view.rows);
	sink_close(&top->text);
	free(top);
}
