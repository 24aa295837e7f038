// The rules of the game. They call no BPF helper, so the unit tests compile them too.
#pragma once

#include "bpf/tools/tetris/pieces.h"

#include <stdbool.h>

// A function with several callers is not inlined, which keeps the program small. The verifier lets
// such calls nest only 8 deep.
#define RULE static __attribute__((noinline))
// Masks an index so that the verifier sees its bound. The empty asm keeps the compiler from
// removing a mask that it knows to be needless.
#define WITHIN(index, count)                \
	({                                  \
		__u64 index_ = (index);     \
		__asm__("" : "+r"(index_)); \
		index_ &((count)-1);        \
	})

// Around the well that is shown lie hidden rows above, three cells of wall on each side and a
// floor, so that all collisions are alike.
enum { BOARD_ROWS = 32, TOP_ROW = 4, FLOOR_ROW = TOP_ROW + TETRIS_ROWS };
enum { WALL_CELLS = 3, LAST_X = 12, FIRST_X = 6 };
#define EMPTY_ROW 0xfff0000000000fffULL
#define EACH_CELL 0x1111111111111111ULL

enum { LOCK_MS = 500, LOCK_DELAYS_MAX = 15, FLASH_MS = 200, LINES_PER_LEVEL = 10 };
TABLE __u16 fall_ms[TETRIS_LEVEL_MAX + 1] = { 0,   800, 650, 520, 410, 320, 250, 190,
					      145, 110, 85,  65,  50,  40,  30,	 20 };
TABLE __u16 line_scores[8] = { 0, 100, 300, 500, 800 };

struct piece {
	__s32 x, y; // of the top left corner of its shape, on the board
	__u32 kind, turns;
};

struct game {
	__u64 rows[BOARD_ROWS];
	__u64 random;
	__u64 now_ms, due_ms; // while paused, due_ms is the time that was left
	struct piece piece;
	struct tetris_totals totals;
	__u32 phase, first_level;
	__u32 next, held, may_hold;
	__s32 lowest_y;
	__u32 lock_delays; // since the piece first reached lowest_y
	__u32 bag_count;
	__u8 bag[PIECE_KINDS + 1];
	__u32 has_changed; // since the last frame
};

#define ROW(game, y) (game)->rows[WITHIN(y, BOARD_ROWS)]

static inline const __u16 *shape_of(__u32 kind, __u32 turns)
{
	return shapes[WITHIN(kind, PIECE_KINDS + 1)][WITHIN(turns, PIECE_TURNS)];
}

// A row of a shape as a row of the board, with a 1 in each of its cells.
static inline __u64 on_board(__u16 shape_row, __s32 x)
{
	return (__u64)shape_row << WITHIN(4 * (LAST_X - x), 64);
}

RULE bool fits(const struct game *game, __s32 x, __s32 y, __u32 turns)
{
	const __u16 *shape = shape_of(game->piece.kind, turns);
	__u64 overlap = 0;

	// Above the first row, the index wraps around into the floor.
	for (int i = 0; i < PIECE_SIZE; i++)
		overlap |= ROW(game, y + i) & on_board(shape[i], x) * 0xf;
	return !overlap && (__u32)x <= LAST_X;
}

static inline bool is_resting(const struct game *game)
{
	return !fits(game, game->piece.x, game->piece.y + 1, game->piece.turns);
}

RULE __s32 drop_distance(const struct game *game)
{
	__s32 rows = 0;

	while (rows < FLOOR_ROW &&
	       fits(game, game->piece.x, game->piece.y + rows + 1, game->piece.turns))
		rows++;
	return rows;
}

// Pieces come in shuffled bags of all seven, so none stays away for long.
RULE __u32 draw_from_bag(struct game *game)
{
	__u8 *drawn, kind;

	if (!game->bag_count) {
		for (int i = 0; i < PIECE_KINDS; i++)
			game->bag[i] = CELL_I + i;
		game->bag_count = PIECE_KINDS;
	}
	game->random = game->random * 6364136223846793005ULL + 1442695040888963407ULL;
	drawn = &game->bag[WITHIN((game->random >> 33) % game->bag_count, sizeof game->bag)];
	kind = *drawn;
	*drawn = game->bag[WITHIN(--game->bag_count, sizeof game->bag)];
	return kind;
}

static inline __u64 next_fall_ms(const struct game *game)
{
	return game->now_ms + fall_ms[WITHIN(game->totals.level, TETRIS_LEVEL_MAX + 1)];
}

// A piece that rests locks after a moment. Each move delays that, up to LOCK_DELAYS_MAX times.
RULE void schedule(struct game *game, bool has_fallen)
{
	if (game->piece.y > game->lowest_y) {
		game->lowest_y = game->piece.y;
		game->lock_delays = 0;
	}
	if (!is_resting(game)) {
		if (has_fallen || next_fall_ms(game) < game->due_ms)
			game->due_ms = next_fall_ms(game);
	} else if (game->lock_delays++ < LOCK_DELAYS_MAX) {
		game->due_ms = game->now_ms + LOCK_MS;
	} else if (has_fallen) {
		game->due_ms = game->now_ms;
	}
}

RULE void enter(struct game *game, __u32 kind)
{
	game->piece = (struct piece){ FIRST_X, TOP_ROW - (kind == CELL_I), kind, 0 };
	game->piece.y -= !fits(game, FIRST_X, game->piece.y, 0);
	game->phase = fits(game, FIRST_X, game->piece.y, 0) ? PHASE_FALLING : PHASE_OVER;
	game->lowest_y = 0;
	schedule(game, true);
}

RULE void enter_next(struct game *game)
{
	enter(game, game->next);
	game->next = draw_from_bag(game);
	game->may_hold = true;
}

RULE void start(struct game *game)
{
	for (int y = 0; y < BOARD_ROWS; y++)
		game->rows[y] = y < FLOOR_ROW ? EMPTY_ROW : ~0ULL;
	game->totals =
		(struct tetris_totals){ .best = game->totals.best, .level = game->first_level };
	game->held = CELL_EMPTY;
	game->bag_count = 0;
	game->next = draw_from_bag(game);
	enter_next(game);
}

static inline void add_score(struct game *game, __u32 points)
{
	game->totals.score += points;
	if (game->totals.score > game->totals.best)
		game->totals.best = game->totals.score;
}

// Returns 1 or 0 without a branch, because each branch in a loop multiplies the verifier's work.
static inline __u64 is_full(__u64 row)
{
	__u64 gaps = ~(row | row >> 1 | row >> 2 | row >> 3) & EACH_CELL;

	__asm__("" : "+r"(gaps));
	return (gaps - 1) >> 63;
}

RULE void lock(struct game *game)
{
	const struct piece *piece = &game->piece;
	const __u16 *shape = shape_of(piece->kind, piece->turns);
	struct tetris_totals *totals = &game->totals;
	__u32 lines = 0;

	for (int i = 0; i < PIECE_SIZE; i++) {
		ROW(game, piece->y + i) |= on_board(shape[i], piece->x) * piece->kind;
		lines += shape[i] ? is_full(ROW(game, piece->y + i)) : 0;
	}
	if (!lines) {
		enter_next(game);
		return;
	}
	add_score(game, line_scores[WITHIN(lines, 8)] * totals->level);
	totals->lines += lines;
	totals->level = game->first_level + totals->lines / LINES_PER_LEVEL;
	if (totals->level > TETRIS_LEVEL_MAX)
		totals->level = TETRIS_LEVEL_MAX;
	game->phase = PHASE_CLEARING;
	game->due_ms = game->now_ms + FLASH_MS;
}

static inline void remove_full_rows(struct game *game)
{
	__u64 to = FLOOR_ROW - 1;

	for (int from = FLOOR_ROW - 1; from >= 0; from--) {
		__u64 row = game->rows[from];

		game->rows[from] = EMPTY_ROW;
		ROW(game, to) = row;
		to -= 1 - is_full(row);
	}
}

RULE bool move(struct game *game, __s32 right, __s32 down, __u32 turns)
{
	struct piece *piece = &game->piece;

	if (!fits(game, piece->x + right, piece->y + down, turns))
		return false;
	piece->x += right;
	piece->y += down;
	piece->turns = turns;
	return true;
}

static inline bool turn(struct game *game, bool is_clockwise)
{
	__u32 from = game->piece.turns, to = (from + (is_clockwise ? 1 : 3)) % PIECE_TURNS;
	const struct kick *kick = kicks[WITHIN(game->piece.kind == CELL_I, 2)]
				       [WITHIN(is_clockwise ? from : to, PIECE_TURNS)];
	__s32 sign = is_clockwise ? 1 : -1;

	for (int i = 0; i < KICK_COUNT; i++)
		if (move(game, sign * kick[i].right, -sign * kick[i].up, to))
			return true;
	return false;
}

static inline void hold(struct game *game)
{
	__u32 held = game->held;

	game->held = game->piece.kind;
	if (held)
		enter(game, held);
	else
		enter_next(game);
	game->may_hold = false;
}

static inline void steer(struct game *game, __u32 key)
{
	struct piece *piece = &game->piece;

	if (key == TETRIS_LEFT || key == TETRIS_RIGHT) {
		if (move(game, key == TETRIS_LEFT ? -1 : 1, 0, piece->turns))
			schedule(game, false);
	} else if (key == TETRIS_TURN || key == TETRIS_TURN_BACK) {
		if (turn(game, key == TETRIS_TURN))
			schedule(game, false);
	} else if (key == TETRIS_SOFT_DROP && move(game, 0, 1, piece->turns)) {
		add_score(game, 1);
		schedule(game, true);
	} else if (key == TETRIS_HARD_DROP) {
		__s32 rows = drop_distance(game);

		piece->y += rows;
		add_score(game, 2 * rows);
		lock(game);
	} else if (key == TETRIS_HOLD && game->may_hold) {
		hold(game);
	}
}

// Keys wait while lines flash, and then go to the next piece.
static inline bool game_takes_keys(const struct game *game)
{
	return game->phase != PHASE_NEW && game->phase != PHASE_CLEARING;
}

static inline void game_press(struct game *game, __u32 key)
{
	if (game->phase == PHASE_FALLING && (key == TETRIS_PAUSE || key == TETRIS_LEAVE)) {
		game->phase = PHASE_PAUSED;
		game->due_ms -= game->now_ms;
	} else if (game->phase == PHASE_FALLING) {
		steer(game, key);
	} else if (game->phase == PHASE_PAUSED && key == TETRIS_PAUSE) {
		game->phase = PHASE_FALLING;
		game->due_ms += game->now_ms;
	} else if (key == TETRIS_RESTART) {
		start(game);
	}
	game->has_changed = true;
}

// Does what is due at game->now_ms.
static inline void game_advance(struct game *game, __u64 seed, __u32 first_level)
{
	if (game->phase == PHASE_PAUSED || game->phase == PHASE_OVER || game->now_ms < game->due_ms)
		return;
	if (game->phase == PHASE_NEW) {
		game->random = seed;
		game->first_level = first_level;
		start(game);
	} else if (game->phase == PHASE_CLEARING) {
		remove_full_rows(game);
		enter_next(game);
	} else if (move(game, 0, 1, game->piece.turns)) {
		schedule(game, true);
	} else {
		lock(game);
	}
	game->has_changed = true;
}

RULE void paint_piece(const struct piece *piece, __s32 y, __u64 cell, struct tetris_frame *frame)
{
	const __u16 *shape = shape_of(piece->kind, piece->turns);

	for (int i = 0; i < PIECE_SIZE; i++) {
		__u64 cells = on_board(shape[i], piece->x) >> 4 * WALL_CELLS;
		__u64 row = WITHIN(y + i - TOP_ROW, BOARD_ROWS);

		if (row < TETRIS_ROWS)
			frame->rows[row] = (frame->rows[row] & ~(cells * 0xf)) | cells * cell;
	}
}

static inline void game_describe(const struct game *game, struct tetris_frame *frame)
{
	for (int y = 0; y < TETRIS_ROWS; y++) {
		__u64 row = game->rows[TOP_ROW + y];

		row += is_full(row) * (CELL_FLASH * EACH_CELL - row);
		frame->rows[y] = (row & ~EMPTY_ROW) >> 4 * WALL_CELLS;
	}
	if (game->phase == PHASE_FALLING || game->phase == PHASE_PAUSED) {
		paint_piece(&game->piece, game->piece.y + drop_distance(game), CELL_GHOST, frame);
		paint_piece(&game->piece, game->piece.y, game->piece.kind, frame);
	}
	for (int y = 0; y < 2; y++) {
		frame->next[y] = shape_of(game->next, 0)[y] * game->next;
		frame->held[y] = shape_of(game->held, 0)[y] * game->held;
	}
	frame->totals = game->totals;
	frame->phase = game->phase;
	frame->falling = game->piece.kind;
}
