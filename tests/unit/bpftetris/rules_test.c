#include "bpf/tools/tetris/rules.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

static struct game game;

static void begin(__u64 seed, __u32 level)
{
	game = (struct game){ .now_ms = 1000 };
	game_advance(&game, seed, level);
}

static void pass_ms(__u64 ms)
{
	for (; ms; ms--) {
		game.now_ms++;
		game_advance(&game, 0, 0);
	}
}

static void press(enum tetris_key key, int times)
{
	while (times--)
		game_press(&game, key);
}

// The rows count up from the floor.
static void set_row(int height, __u64 cells)
{
	game.rows[FLOOR_ROW - 1 - height] = EMPTY_ROW | cells << 4 * WALL_CELLS;
}

static __u64 shown_row(int height)
{
	struct tetris_frame frame;

	game_describe(&game, &frame);
	return frame.rows[TETRIS_ROWS - 1 - height];
}

static int cells_in_well(void)
{
	int count = 0;

	for (int y = 0; y < FLOOR_ROW; y++)
		for (int x = 0; x < TETRIS_COLUMNS; x++)
			count +=
				!!tetris_cell_at(game.rows[y] >> 4 * WALL_CELLS, TETRIS_COLUMNS, x);
	return count;
}

static void drop_upright_i_at_the_left(void)
{
	enter(&game, CELL_I);
	press(TETRIS_TURN, 1);
	press(TETRIS_LEFT, 10);
	press(TETRIS_HARD_DROP, 1);
}

Test(rules, each_shape_is_the_one_before_turned_clockwise)
{
	for (int kind = CELL_I; kind <= CELL_L; kind++) {
		int size = kind == CELL_I ? 4 : 3;

		for (int i = 0; kind != CELL_O && i < PIECE_TURNS * size * size; i++) {
			int turns = i % PIECE_TURNS, y = i / PIECE_TURNS / size,
			    x = i / PIECE_TURNS % size;

			cr_assert_eq(tetris_cell_at(shape_of(kind, turns + 1)[y], 4, x),
				     tetris_cell_at(shape_of(kind, turns)[size - 1 - x], 4, y));
		}
	}
}

static __u64 deal(__u64 seed)
{
	__u64 order = 0;

	begin(seed, 1);
	for (int bag = 0; bag < 2; bag++) {
		unsigned seen = 0;

		for (int i = 0; i < PIECE_KINDS; i++, enter_next(&game)) {
			seen |= 1U << game.piece.kind;
			order = order << 3 | game.piece.kind;
		}
		cr_assert_eq(seen, 0xfe);
	}
	return order;
}

Test(rules, a_seed_deals_its_own_bags_of_seven)
{
	for (__u64 seed = 0; seed < 100; seed++) {
		cr_assert_eq(deal(seed), deal(seed));
		cr_assert_neq(deal(seed), deal(seed + 1));
	}
}

Test(rules, gravity_quickens_with_the_level)
{
	for (int level = 1; level <= TETRIS_LEVEL_MAX; level++) {
		begin(1, level);
		enter(&game, CELL_T);
		pass_ms(3 * fall_ms[level] - 1);
		cr_assert_eq(game.piece.y, TOP_ROW + 2);
		cr_assert(level == 1 || fall_ms[level] < fall_ms[level - 1]);
	}
}

Test(rules, drops_score_by_distance_and_land_on_the_ghost)
{
	begin(1, 1);
	enter(&game, CELL_T);
	press(TETRIS_RIGHT, 10);
	cr_expect(shown_row(1) == 0x0000000080 && shown_row(0) == 0x0000000888);
	press(TETRIS_SOFT_DROP, 3);
	press(TETRIS_HARD_DROP, 1);
	cr_expect(shown_row(1) % 0x1000 == 0x030 && shown_row(0) % 0x1000 == 0x333);
	cr_expect_eq(game.totals.score, 3 + 2 * 15);
}

Test(rules, a_turn_kicks_off_a_wall)
{
	begin(1, 1);
	enter(&game, CELL_I);
	press(TETRIS_TURN, 1);
	press(TETRIS_LEFT, 10);
	press(TETRIS_TURN_BACK, 1);
	cr_expect_eq(shown_row(0), 0x8888000000);
}

Test(rules, lines_score_by_number_and_level)
{
	static const unsigned points[] = { 100, 300, 500, 800 };

	for (int lines = 1; lines <= 4; lines++) {
		begin(1, 3);
		for (int height = 0; height < lines; height++)
			set_row(height, 0x0222222222);
		drop_upright_i_at_the_left();
		cr_expect_eq(game.totals.score, 2 * 17 + 3 * points[lines - 1]);
		cr_expect(shown_row(0) == 0x9999999999 && !game_takes_keys(&game));
		pass_ms(FLASH_MS);
		cr_expect_eq(cells_in_well(), 4 - lines);
	}
}

Test(rules, rows_between_cleared_lines_stay_in_order_and_ten_lines_make_a_level)
{
	begin(1, 1);
	game.totals.lines = 8;
	set_row(0, 0x0222222222);
	set_row(1, 0x0333333330);
	set_row(2, 0x0444444444);
	set_row(3, 0x0555555505);
	drop_upright_i_at_the_left();
	pass_ms(FLASH_MS);
	cr_expect(shown_row(0) == 0x1333333330 && shown_row(1) == 0x1555555505);
	cr_expect(game.totals.lines == 10 && game.totals.level == 2);
}

Test(rules, a_resting_piece_can_be_moved_but_not_for_ever)
{
	int moves = 0;

	begin(1, 1);
	press(TETRIS_SOFT_DROP, 30);
	for (; !cells_in_well() && moves < 100; moves++) {
		pass_ms(LOCK_MS - 1);
		press(moves % 2 ? TETRIS_LEFT : TETRIS_RIGHT, 1);
	}
	cr_expect_eq(moves, LOCK_DELAYS_MAX + 1);
}

Test(rules, a_pause_stops_the_clock_and_the_keys)
{
	struct piece before;

	begin(1, 1);
	before = game.piece;
	pass_ms(700);
	press(TETRIS_LEAVE, 2);
	press(TETRIS_HARD_DROP, 1);
	pass_ms(5000);
	press(TETRIS_PAUSE, 1);
	pass_ms(99);
	cr_expect_arr_eq(&game.piece, &before, sizeof before);
	pass_ms(1);
	cr_expect_eq(game.piece.y, before.y + 1);
}

Test(rules, one_hold_for_each_piece)
{
	__u32 first, second;

	begin(1, 1);
	first = game.piece.kind;
	second = game.next;
	press(TETRIS_HOLD, 2);
	cr_expect(game.held == first && game.piece.kind == second);
	press(TETRIS_HARD_DROP, 1);
	press(TETRIS_HOLD, 1);
	cr_expect_eq(game.piece.kind, first);
}

Test(rules, a_game_left_alone_ends_and_a_new_one_keeps_the_best)
{
	begin(1, TETRIS_LEVEL_MAX);
	press(TETRIS_SOFT_DROP, 5);
	press(TETRIS_RESTART, 1); // not in the middle of a game
	pass_ms(60000);
	cr_assert(game.phase == PHASE_OVER && game.totals.score == 5);
	press(TETRIS_RESTART, 1);
	cr_expect(game.phase == PHASE_FALLING && !cells_in_well());
	cr_expect(game.totals.score == 0 && game.totals.best == 5);
}

Test(rules, random_play_neither_makes_nor_loses_cells)
{
	unsigned seed = 1, games = 0;

	begin(1, 10);
	for (int step = 0; step < 200000; step++) {
		int cells = cells_in_well();

		if (game.phase == PHASE_OVER) {
			press(TETRIS_RESTART, 1);
			set_row(0, 0x2220000222);
			games++;
			continue;
		}
		if (!game_takes_keys(&game)) {
			pass_ms(FLASH_MS);
			cr_assert(cells > cells_in_well() && (cells - cells_in_well()) % 10 == 0);
			continue;
		}
		if (step % 2)
			pass_ms(rand_r(&seed) % 20);
		else
			press(rand_r(&seed) % (TETRIS_HOLD + 1), 1);
		cr_assert(cells_in_well() == cells || cells_in_well() == cells + 4);
		cr_assert(game.phase != PHASE_FALLING ||
			  fits(&game, game.piece.x, game.piece.y, game.piece.turns));
	}
	cr_expect_gt(games, 100);
}
