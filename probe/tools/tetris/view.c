#include "tools/tetris/view.h"

#include "common/memory.h"

#include <curses.h>
#include <string.h>

// A cell is two characters wide, which makes it square. Sizes include the borders.
enum { WELL_WIDTH = 2 * TETRIS_COLUMNS + 2, PANEL_WIDTH = 16, PREVIEW_HEIGHT = 6 };
enum { WELL_X = PANEL_WIDTH + 1, RIGHT_X = WELL_X + WELL_WIDTH + 1 };
enum { WIDTH = RIGHT_X + PANEL_WIDTH, HEIGHT = TETRIS_ROWS + 2 };
// A block's colour pair is its cell's number.
enum { PAIR_GHOSTS = 16, PAIR_FAINT = 32 };

static const struct {
	short basic, face, mark; // of 8 colours; and of 256, for a block and the mark on it
} colours[] = {
	[CELL_I] = { COLOR_CYAN, 44, 37 },     [CELL_O] = { COLOR_YELLOW, 220, 178 },
	[CELL_T] = { COLOR_MAGENTA, 135, 98 }, [CELL_S] = { COLOR_GREEN, 77, 34 },
	[CELL_Z] = { COLOR_RED, 203, 160 },    [CELL_J] = { COLOR_BLUE, 33, 26 },
	[CELL_L] = { COLOR_WHITE, 208, 166 },
};

static attr_t faint = A_DIM;

void view_init(void)
{
	enum { GREY = 243 };
	short background;

	if (!has_colors() || start_color() == ERR)
		return;
	background = use_default_colors() == OK ? -1 : COLOR_BLACK;
	for (int cell = CELL_I; cell <= CELL_L; cell++) {
		short face = COLORS == 256 ? colours[cell].face : colours[cell].basic;

		init_pair(cell, COLORS == 256 ? colours[cell].mark : COLOR_BLACK, face);
		init_pair(PAIR_GHOSTS + cell, face, background);
	}
	if (COLORS == 256 && init_pair(PAIR_FAINT, GREY, background) == OK)
		faint = COLOR_PAIR(PAIR_FAINT);
}

bool view_fits(void)
{
	return COLS >= WIDTH && LINES >= HEIGHT;
}

// All coordinates count from the corner of the picture, which is in the middle of the screen.
static void go_to(int y, int x, attr_t look)
{
	move((LINES - HEIGHT) / 2 + y, (COLS - WIDTH) / 2 + x);
	attrset(look);
}

static void put(int y, int x, attr_t look, const char *text)
{
	go_to(y, x, look);
	addstr(text);
}

static void draw_edge(int y, int x, int width, chtype left, chtype middle, chtype right)
{
	go_to(y, x, faint);
	addch(left);
	for (int i = 2; i < width; i++)
		addch(middle);
	addch(right);
}

static void draw_box(int y, int x, int height, int width, const char *title)
{
	draw_edge(y, x, width, ACS_ULCORNER, ACS_HLINE, ACS_URCORNER);
	for (int i = 1; i < height - 1; i++)
		draw_edge(y + i, x, width, ACS_VLINE, ' ', ACS_VLINE);
	draw_edge(y + height - 1, x, width, ACS_LLCORNER, ACS_HLINE, ACS_LRCORNER);
	put(y, x + (width - (int)strlen(title)) / 2, A_BOLD, title);
}

static void draw_well(const struct tetris_frame *frame)
{
	draw_box(0, WELL_X, HEIGHT, WELL_WIDTH, " bpftetris ");
	for (int y = 0; y < TETRIS_ROWS; y++) {
		for (int column = 0; column < TETRIS_COLUMNS; column++) {
			unsigned cell = tetris_cell_at(frame->rows[y], TETRIS_COLUMNS, column);
			int x = WELL_X + 1 + 2 * column;

			if (cell == CELL_EMPTY)
				put(1 + y, x, faint, " .");
			else if (cell == CELL_GHOST)
				put(1 + y, x, COLOR_PAIR(PAIR_GHOSTS + frame->falling), "::");
			else if (cell == CELL_FLASH)
				put(1 + y, x, A_REVERSE, "==");
			else
				put(1 + y, x, frame->phase == PHASE_OVER ? faint : COLOR_PAIR(cell),
				    "[]");
		}
	}
}

static void draw_preview(int x, const char *title, const __u16 rows[2])
{
	enum { CELLS = 4 };
	bool is_narrow = !tetris_cell_at(rows[1], CELLS, CELLS - 1) &&
			 tetris_cell_at(rows[0] | rows[1], CELLS, 0);

	draw_box(0, x, PREVIEW_HEIGHT, PANEL_WIDTH, title);
	for (int y = 0; y < 2; y++) {
		for (int column = 0; column < CELLS; column++) {
			unsigned cell = tetris_cell_at(rows[y], CELLS, column);

			if (cell != CELL_EMPTY)
				put(2 + y, x + PANEL_WIDTH / 2 - CELLS + is_narrow + 2 * column,
				    COLOR_PAIR(cell), "[]");
		}
	}
}

static void draw_totals(const struct tetris_totals *totals)
{
	const struct {
		const char *name;
		unsigned value;
	} rows[] = { { "Score", totals->score },
		     { "Lines", totals->lines },
		     { "Level", totals->level },
		     { "Best", totals->best } };

	for (int i = 0; i < (int)LENGTH(rows); i++) {
		put(PREVIEW_HEIGHT + 1 + 2 * i, 1, A_NORMAL, rows[i].name);
		go_to(PREVIEW_HEIGHT + 1 + 2 * i, 6, A_BOLD);
		printw("%*u", PANEL_WIDTH - 7, rows[i].value);
	}
}

static void draw_keys(void)
{
	static const char *const rows[][2] = {
		{ "Left", "move" },   { "Right", "move" },     { "Up", "turn" },
		{ "z", "turn back" }, { "Down", "soft drop" }, { "Space", "hard drop" },
		{ "c", "hold" },      { "p", "pause" },	       { "q", "quit" },
	};

	for (int i = 0; i < (int)LENGTH(rows); i++) {
		put(PREVIEW_HEIGHT + 1 + i, RIGHT_X + 1, A_NORMAL, rows[i][0]);
		put(PREVIEW_HEIGHT + 1 + i, RIGHT_X + 7, faint, rows[i][1]);
	}
}

static void draw_banner(const char *title, const char *first, const char *second)
{
	enum { TOP = HEIGHT / 2 - 4 };

	draw_box(TOP, WELL_X + 1, 6, WELL_WIDTH - 2, title);
	put(TOP + 2, WELL_X + 5, A_NORMAL, first);
	put(TOP + 3, WELL_X + 5, A_NORMAL, second);
}

void view_draw(const struct tetris_frame *frame)
{
	attrset(A_NORMAL);
	erase();
	if (view_fits()) {
		draw_preview(0, " Hold ", frame->held);
		draw_preview(RIGHT_X, " Next ", frame->next);
		draw_totals(&frame->totals);
		draw_keys();
		draw_well(frame);
		if (frame->phase == PHASE_PAUSED)
			draw_banner(" PAUSED ", "p  go on", "r  new game");
		if (frame->phase == PHASE_OVER)
			draw_banner(" GAME OVER ", "r  new game", "q  quit");
	} else {
		mvprintw(0, 0, "Too small: the game needs %dx%d.\nq quits.", WIDTH, HEIGHT);
	}
	refresh();
}
