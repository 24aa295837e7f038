// The front end of bpftetris: it turns keys into marker hits, and draws the frames that come back.
#include "cli/common/options.h"
#include "common/clock.h"
#include "common/stop.h"
#include "tools/tetris/game.h"
#include "tools/tetris/terminal.h"
#include "tools/tetris/view.h"

#include <ctype.h>
#include <curses.h>

#define CONTROL(letter) ((letter)&0x1f)
// ncurses reports a resize as a key. A resize just before a wait does not interrupt it, so no wait
// is longer than WAIT_MS.
enum { WAIT_MS = 500, KEYS_PER_FRAME = 32 };

static const struct option_spec options[] = {
	{ 's', "seed", "N", "deal the same pieces as every game with this number" },
	{ 'l', "level", "N", "start at this level, from 1 to 15" },
	{ 0 },
};

static const struct command_line command_line = {
	.name = "bpftetris",
	.synopsis = "usage: bpftetris [--seed N] [--level N]\n"
		    "Tetris whose rules run in the kernel, as BPF.\n\n"
		    "Left and Right move, Up and z turn, Down and Space drop, c holds, p pauses\n"
		    "and q quits.\n\nOptions:\n",
	.examples = "  sudo bpftetris\n  sudo bpftetris --seed 7 --level 5\n",
	.options = options,
};

static const int bindings[TETRIS_KEY_COUNT][4] = {
	[TETRIS_LEFT] = { KEY_LEFT, 'a', 'h' },
	[TETRIS_RIGHT] = { KEY_RIGHT, 'd', 'l' },
	[TETRIS_TURN] = { KEY_UP, 'w', 'k', 'x' },
	[TETRIS_TURN_BACK] = { 'z' },
	[TETRIS_SOFT_DROP] = { KEY_DOWN, 's', 'j' },
	[TETRIS_HARD_DROP] = { ' ' },
	[TETRIS_HOLD] = { 'c' },
	[TETRIS_PAUSE] = { 'p' },
	[TETRIS_RESTART] = { 'r' },
};

static void take_option(void *context, int id, const char *value)
{
	struct tetris_settings *settings = context;

	if (id == 's')
		settings->seed = options_number("--seed", value, 0, UINT64_MAX);
	else if (id == 'l')
		settings->first_level = options_number("--level", value, 1, TETRIS_LEVEL_MAX);
	else
		options_refuse("unexpected argument '%s'", value);
}

static void take_key(int typed)
{
	if (typed == 'q' || typed == CONTROL('c') || typed == CONTROL('\\')) {
		stop_request();
	} else if (typed == CONTROL('z')) {
		game_send_key(TETRIS_LEAVE);
		terminal_suspend();
	} else if (typed == CONTROL('l')) {
		clearok(stdscr, true);
	} else if (typed) {
		for (int key = 0; key < TETRIS_KEY_COUNT; key++)
			for (size_t i = 0; i < LENGTH(bindings[key]); i++)
				if (bindings[key][i] == typed)
					game_send_key(key);
	}
}

static int take_keys(void)
{
	int count = 0;

	for (int typed; count < KEYS_PER_FRAME && !stop_requested() && (typed = getch()) != ERR;
	     count++)
		take_key(isascii(typed) ? tolower(typed) : typed);
	return count;
}

static void play(struct kernel_game *game, struct tetris_frame *frame)
{
	while (!stop_requested() && !terminal_is_gone()) {
		int key_count = take_keys();

		if (game_receive_frame(game, frame) || key_count) {
			view_draw(frame);
			if (!view_fits() && frame->phase == PHASE_FALLING)
				game_send_key(TETRIS_LEAVE);
		}
		if (key_count < KEYS_PER_FRAME)
			ring_wait(game->frames, STDIN_FILENO, clock_now_ns() + WAIT_MS * NS_PER_MS);
	}
}

int main(int argc, char **argv)
{
	struct tetris_settings settings = { .seed = clock_now_ns() % 1000000, .first_level = 1 };
	char **rest = options_parse(&command_line, argc, argv, take_option, &settings);
	struct tetris_frame frame = { 0 };
	struct kernel_game game;
	int status = EXIT_FAILURE;

	if (rest && *rest)
		take_option(&settings, OPTION_OPERAND, *rest);
	stop_init();
	if (game_open(&game, &settings) == 0 && terminal_open() == 0) {
		view_init();
		play(&game, &frame);
		terminal_close();
		printf("Score %u, lines %u, level %u, seed %llu\n", frame.totals.score,
		       frame.totals.lines, frame.totals.level, settings.seed);
		status = EXIT_SUCCESS;
	}
	game_close(&game);
	return status;
}
