#include "output/screen.h"

#include "common/stop.h"
#include "output/held_messages.h"
#include "output/panel.h"

#include <curses.h>
#include <limits.h>
#include <locale.h>
#include <stdio.h>

enum { STATUS_LINES = 2 };
enum { ESCAPE_KEY = 27, DELETE_KEY = 127, ESCAPE_DELAY_MS = 50, SEARCH_BYTES_MAX = 200 };
// A title, the columns' heading, a row and an empty line.
enum { PANEL_LINES_MIN = 4 };
enum { PAIR_HEADING = 1, PAIR_LOSS }; // without start_color, they change nothing

struct screen {
	SCREEN *terminal;
	VEC(struct panel) panels;
	size_t selected;
	bool has_titles; // top's one question has no name, and its panel no title
	bool is_zoomed, is_shown;
	bool is_typing; // keys go to the selected panel's search
	struct sink text;
};

int screen_open(struct screen **result, const question_list *questions)
{
	struct screen *screen;
	SCREEN *terminal;

	if (!isatty(STDOUT_FILENO))
		return diag_error(
			ENOTTY,
			"top needs a terminal; 'usdtprobe count -i 1s' writes to a file or a pipe");
	setlocale(LC_CTYPE, "");
	if (!(terminal = newterm(NULL, stdout, stdin)))
		return diag_error(ENOTTY, "the terminal type '%s' is unknown here; try TERM=xterm",
				  getenv("TERM") ?: "");
	cbreak();
	noecho();
	nodelay(stdscr, true);
	keypad(stdscr, true);
	set_escdelay(ESCAPE_DELAY_MS);
	curs_set(0);
	if (sink_colour_is_wanted() && start_color() == OK && use_default_colors() == OK) {
		init_pair(PAIR_HEADING, COLOR_CYAN, -1);
		init_pair(PAIR_LOSS, COLOR_RED, -1);
	}
	endwin(); // until the first view, so that messages of the start stay on the screen
	*result = screen = xcalloc(1, sizeof *screen);
	*screen = (struct screen){ .terminal = terminal, .has_titles = questions->items->name };
	vec_each(question, questions)
		panel_init(vec_push(&screen->panels, (struct panel){ 0 }), question);
	sink_open_memory(&screen->text);
	return 0;
}

struct sink *screen_lines(struct screen *screen, size_t question)
{
	return &screen->panels.items[question].lines;
}

void screen_make_room(struct screen *screen, size_t question)
{
	panel_make_room(&screen->panels.items[question]);
}

// Inserting cuts a long line, where adding would wrap it.
static void draw_line(int y, attr_t attributes, const char *text)
{
	attrset(attributes);
	mvinsstr(y, 0, text);
}

static void write_search(struct sink *sink, const struct panel *panel)
{
	sink_escaped(sink, panel->search.start, panel->search.cursor - panel->search.start,
		     ESCAPE_BARE);
}

static void draw_totals(struct screen *screen, int y, const struct panel *panel, const char *title)
{
	struct accounts accounts = totals_accounts(&panel->view.totals);

	// Hits that have come since the rows were taken are left for the next view.
	accounts.all = accounts.delivered + accounts.filtered + accounts.lost;
	sink_clear(&screen->text);
	sink_printf(&screen->text, "%s: ", title);
	accounts_text(&screen->text, &accounts);
	if (!question_streams(panel->view.question))
		sink_printf(&screen->text, "; %zu key%s", panel->view.row_count,
			    panel->view.row_count == 1 ? "" : "s");
	if (panel_has_search(panel)) {
		sink_printf(&screen->text, "; %zu with /", panel->found_count);
		write_search(&screen->text, panel);
	}
	draw_line(y, A_BOLD | COLOR_PAIR(accounts.lost ? PAIR_LOSS : 0),
		  sink_string(&screen->text));
}

static void draw_panel(struct screen *screen, size_t index, int y, int height)
{
	struct panel *panel = &screen->panels.items[index];
	char *rest;

	if (screen->has_titles) {
		char *title = xasprintf("%s %s", index == screen->selected ? ">" : " ",
					panel->view.question->name);

		draw_totals(screen, y++, panel, title);
		free(title);
		height -= 2;
	}
	sink_clear(&screen->text);
	panel_write(panel, &screen->text, COLS, MAX(height, 0));
	rest = sink_string(&screen->text);
	for (int line = 0; line < height && rest; line++)
		draw_line(y + line, line ? A_NORMAL : A_REVERSE | COLOR_PAIR(PAIR_HEADING),
			  strsep(&rest, "\n"));
}

static size_t wanted_lines(const struct screen *screen, size_t index)
{
	return panel_height(&screen->panels.items[index]) + (screen->has_titles ? 2 : 0);
}

// How many panels from `first` on fit into `room` lines; at least one.
static size_t page_size(const struct screen *screen, size_t first, int room)
{
	size_t end = first;

	for (; end < screen->panels.count && !screen->is_zoomed; end++)
		if ((room -= (int)MIN(wanted_lines(screen, end), PANEL_LINES_MIN)) < 0)
			break;
	return MAX(end - first, 1);
}

// Panels get lines in turn until they have all that they can use, so that one with few rows leaves
// room to the others.
static void share_lines(const struct screen *screen, size_t first, size_t count, int left,
			int *heights)
{
	bool has_given = true;

	for (int height = 0; has_given; height++) {
		has_given = false;
		for (size_t i = 0; i < count && left > 0; i++) {
			if (wanted_lines(screen, first + i) <= (size_t)height)
				continue;
			heights[i]++;
			left--;
			has_given = true;
		}
	}
}

static void draw_prompt(struct screen *screen)
{
	sink_clear(&screen->text);
	sink_text(&screen->text, "search: ");
	write_search(&screen->text, &screen->panels.items[screen->selected]);
	sink_text(&screen->text, "_   enter: keep  esc: clear");
	move(1, 0);
	clrtoeol();
	draw_line(1, A_BOLD, sink_string(&screen->text));
}

static void draw_status(struct screen *screen, size_t first, size_t count)
{
	if (!screen->has_titles) {
		draw_totals(screen, 0, screen->panels.items, "usdtprobe top");
		draw_line(1, A_NORMAL,
			  "sort: < > or c(ount) t (rate) k(ey)   r: reverse   /: search   q: quit");
		return;
	}
	sink_clear(&screen->text);
	sink_text(&screen->text, "usdtprobe run");
	if (count < screen->panels.count)
		sink_printf(&screen->text, ", %zu-%zu of %zu", first + 1, first + count,
			    screen->panels.count);
	sink_text(&screen->text, "  tab: next  z: zoom  < >: sort  r: reverse  /: search  q: quit");
	draw_line(0, A_NORMAL, sink_string(&screen->text));
}

// If not all panels fit, the page with the selected one is shown.
static void draw(struct screen *screen)
{
	int heights[QUESTIONS_MAX] = { 0 }, y = STATUS_LINES;
	int room = LINES - STATUS_LINES + screen->has_titles; // the last panel needs no empty line
	size_t first = 0, count;

	if (!screen->is_shown && isatty(STDERR_FILENO))
		held_messages_start();
	erase();
	sink_clear(&screen->text);
	if (held_messages_describe(&screen->text)) {
		draw_line(LINES - 1, COLOR_PAIR(PAIR_LOSS), sink_string(&screen->text));
		room--;
	}
	vec_each(panel, &screen->panels)
		panel_apply_search(panel);
	while (first + (count = page_size(screen, first, room)) <= screen->selected)
		first += count;
	draw_status(screen, first, count);
	if (screen->is_typing)
		draw_prompt(screen);
	share_lines(screen, first, count, room, heights);
	for (size_t i = 0; i < count; y += heights[i++])
		draw_panel(screen, first + i, y, heights[i]);
	refresh();
	screen->is_shown = true;
}

void screen_show(struct screen *screen, const struct views *views)
{
	for (size_t i = 0; i < views->count; i++)
		panel_take_view(&screen->panels.items[i], &views->items[i], views->elapsed_ns);
	draw(screen);
}

// A character outside ASCII comes byte by byte.
static void type_in_search(struct screen *screen, struct sink *search, int key)
{
	size_t length = search->cursor - search->start;

	if (key == '\n' || key == KEY_ENTER)
		screen->is_typing = false;
	else if (key == KEY_BACKSPACE || key == DELETE_KEY || key == '\b')
		search->cursor =
			search->start + text_whole_characters(search->start, length - !!length);
	else if (key >= ' ' && key <= UCHAR_MAX && length < SEARCH_BYTES_MAX)
		sink_bytes(search, &(unsigned char){ key }, 1);
}

static void take_key(struct screen *screen, int key)
{
	struct panel *panel = &screen->panels.items[screen->selected];
	size_t count = screen->panels.count;

	if (key == ESCAPE_KEY || (key == '/' && !screen->is_typing)) {
		sink_clear(&panel->search);
		screen->is_typing = key == '/';
		return;
	}
	if (screen->is_typing)
		type_in_search(screen, &panel->search, key);
	else if (key == 'q' || key == 'Q')
		stop_request();
	else if (screen->has_titles && (key == '\t' || key == KEY_DOWN))
		screen->selected = (screen->selected + 1) % count;
	else if (key == KEY_BTAB || key == KEY_UP)
		screen->selected = (screen->selected + count - 1) % count;
	else if (key == 'z' || key == '\n')
		screen->is_zoomed ^= true;
	else if (key == 'r' || key == 'R')
		panel->table.is_reversed ^= true;
	else if (key == '>' || key == KEY_RIGHT || key == 's' || key == '\t')
		panel_move_sort(panel, 1);
	else if (key == '<' || key == KEY_LEFT)
		panel_move_sort(panel, -1);
	else if (key == 'c' || key == 't')
		panel->table.marked_column = key == 'c' ? COUNT_COLUMN : RATE_COLUMN;
	else if (key == 'k')
		panel_sort_by_key(panel);
}

void screen_take_input(struct screen *screen)
{
	bool has_input = false;

	for (int key; screen->is_shown && (key = getch()) != ERR; has_input = true)
		take_key(screen, key);
	if (has_input)
		draw(screen);
}

void screen_close(struct screen *screen, struct sink *sink)
{
	if (!screen)
		return;
	if (!isendwin())
		endwin();
	delscreen(screen->terminal);
	held_messages_release();
	vec_each(panel, &screen->panels) {
		if (sink)
			panel_write_last_lines(panel, sink);
		panel_free(panel);
	}
	vec_free(&screen->panels);
	sink_close(&screen->text);
	free(screen);
}
