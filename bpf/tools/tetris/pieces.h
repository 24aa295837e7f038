// The seven pieces, and how they turn: the Super Rotation System.
#pragma once

#include "bpf/tools/tetris/tetris.h"

// clang would give small tables sections of their own, which its BTF then describes wrongly.
#define TABLE static const __attribute__((section(".rodata")))

enum { PIECE_KINDS = 7, PIECE_SIZE = 4, PIECE_TURNS = 4, KICK_COUNT = 5 };

// By cell and by clockwise quarter turns: four rows of four hexadecimal digits.
TABLE __u16 shapes[PIECE_KINDS + 1][PIECE_TURNS][PIECE_SIZE] = {
	[CELL_I] = { { 0x0000, 0x1111 },
		     { 0x0010, 0x0010, 0x0010, 0x0010 },
		     { 0x0000, 0x0000, 0x1111 },
		     { 0x0100, 0x0100, 0x0100, 0x0100 } },
	[CELL_O] = { { 0x0110, 0x0110 },
		     { 0x0110, 0x0110 },
		     { 0x0110, 0x0110 },
		     { 0x0110, 0x0110 } },
	[CELL_T] = { { 0x0100, 0x1110 },
		     { 0x0100, 0x0110, 0x0100 },
		     { 0x0000, 0x1110, 0x0100 },
		     { 0x0100, 0x1100, 0x0100 } },
	[CELL_S] = { { 0x0110, 0x1100 },
		     { 0x0100, 0x0110, 0x0010 },
		     { 0x0000, 0x0110, 0x1100 },
		     { 0x1000, 0x1100, 0x0100 } },
	[CELL_Z] = { { 0x1100, 0x0110 },
		     { 0x0010, 0x0110, 0x0100 },
		     { 0x0000, 0x1100, 0x0110 },
		     { 0x0100, 0x1100, 0x1000 } },
	[CELL_J] = { { 0x1000, 0x1110 },
		     { 0x0110, 0x0100, 0x0100 },
		     { 0x0000, 0x1110, 0x0010 },
		     { 0x0100, 0x0100, 0x1100 } },
	[CELL_L] = { { 0x0010, 0x1110 },
		     { 0x0100, 0x0100, 0x0110 },
		     { 0x0000, 0x1110, 0x1000 },
		     { 0x1100, 0x0100, 0x0100 } },
};

// The wall kicks: the shifts that a clockwise turn tries in order until the piece fits. They are
// indexed by whether the piece is an I, then by its turns so far. A turn back tries their
// opposites.
TABLE struct kick {
	__s8 right, up;
} kicks[2][PIECE_TURNS][KICK_COUNT] = {
	{
		{ { 0, 0 }, { -1, 0 }, { -1, 1 }, { 0, -2 }, { -1, -2 } },
		{ { 0, 0 }, { 1, 0 }, { 1, -1 }, { 0, 2 }, { 1, 2 } },
		{ { 0, 0 }, { 1, 0 }, { 1, 1 }, { 0, -2 }, { 1, -2 } },
		{ { 0, 0 }, { -1, 0 }, { -1, -1 }, { 0, 2 }, { -1, 2 } },
	},
	{
		{ { 0, 0 }, { -2, 0 }, { 1, 0 }, { -2, -1 }, { 1, 2 } },
		{ { 0, 0 }, { -1, 0 }, { 2, 0 }, { -1, 2 }, { 2, -1 } },
		{ { 0, 0 }, { 2, 0 }, { -1, 0 }, { 2, 1 }, { -1, -2 } },
		{ { 0, 0 }, { 1, 0 }, { -2, 0 }, { 1, -2 }, { -2, 1 } },
	},
};
