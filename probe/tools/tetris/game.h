// The game in the kernel, as its front end sees it.
#pragma once

#include "bpf/tools/tetris/tetris.h"
#include "common/ring.h"
#include "common/uprobe.h"

struct kernel_game {
	struct bpf_object *object;
	struct ring *frames;
	fd_list links;
};

// Loads and starts the game. Call game_close whatever this returns.
int game_open(struct kernel_game *game, const struct tetris_settings *settings);
void game_close(struct kernel_game *game);

void game_send_key(enum tetris_key key);
// Replaces `frame` with the newest one, if any has come.
bool game_receive_frame(struct kernel_game *game, struct tetris_frame *frame);
