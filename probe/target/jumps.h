// Recognises the jumps that --in-process writes into a process, and takes them out. It keeps no
// state, so a guardian can do that in any process after we have been killed.
//
// A jump leads to a pad, which is another jump, and that leads to the site's thunk.
#pragma once

#include "target/space.h"

enum { JUMP_OPCODE = 0xe9, JUMP_SIZE = 5, INT3 = 0xcc };

// The bytes that each patched site has to itself.
struct thunk {
	uint8_t call[16]; // steps over the red zone, calls `entry`, and jumps to `rest`
	uint64_t site;
	uint32_t first_step, run_tag;
	uint64_t entry;
	uint8_t rest[24]; // steps back, runs the site's own instruction, and jumps behind that
};

// The thunk that the four bytes behind `address` lead to. It is all zero if there is none.
struct thunk jump_thunk_at(const struct space *space, uint64_t address);
// The tag of the run whose thunk that is; or 0. The jump is in force
// only if the byte at `address` is JUMP_OPCODE.
uint32_t jump_tag_at(const struct space *space, uint64_t address);
// Puts the file's bytes back wherever the load has a jump with the markers' tag, and lowers the
// semaphores that we have raised for those. Returns whether it has found any.
bool jumps_remove(const struct space *space, const struct markers *markers, uint64_t bias);
// Turns any run's jump there into a breakpoint, for which we must have a uprobe. `semaphore` may be
// 0.
void jump_to_breakpoint(const struct space *space, uint64_t address, uint64_t semaphore);
// A semaphore's low byte counts the breakpoints that are in place, as the kernel expects.
void jumps_count_breakpoint(const struct space *space, uint64_t semaphore, int change);
