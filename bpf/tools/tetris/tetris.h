// What the game in BPF and its front end say to each other.
#pragma once

#include <linux/types.h>

enum { TETRIS_COLUMNS = 10, TETRIS_ROWS = 20, TETRIS_LEVEL_MAX = 15 };
enum { TETRIS_RING_SIZE = 64 * 1024 };

// The argument of the marker bpftetris:key.
enum tetris_key {
	TETRIS_LEFT,
	TETRIS_RIGHT,
	TETRIS_TURN,
	TETRIS_TURN_BACK,
	TETRIS_SOFT_DROP,
	TETRIS_HARD_DROP,
	TETRIS_HOLD,
	TETRIS_PAUSE, // or go on
	TETRIS_LEAVE, // the player cannot see the game: pause
	TETRIS_RESTART,
	TETRIS_KEY_COUNT,
};

enum tetris_cell {
	CELL_EMPTY,
	CELL_I,
	CELL_O,
	CELL_T,
	CELL_S,
	CELL_Z,
	CELL_J,
	CELL_L,
	CELL_GHOST, // where the falling piece would land
	CELL_FLASH, // of a line that is being cleared
};

enum tetris_phase { PHASE_NEW, PHASE_FALLING, PHASE_CLEARING, PHASE_PAUSED, PHASE_OVER };

struct tetris_settings {
	__u64 seed, first_level;
};

struct tetris_totals {
	__u32 score, best, lines, level;
};

// A row has a hexadecimal digit for each cell, so that in hex it reads as it looks.
struct tetris_frame {
	__u64 rows[TETRIS_ROWS];
	__u16 next[2], held[2];
	struct tetris_totals totals;
	__u32 phase;
	__u32 falling; // the piece's cell
};

static inline unsigned tetris_cell_at(__u64 row, unsigned width, unsigned column)
{
	return row >> 4 * (width - 1 - column) & 0xf;
}
