// Recognises the jumps that --in-process writes into a process, and takes them out. It keeps no
// state, so a guardian can do that in any process after we have been killed.
//
// A jump leads to a pad, which is another jump, and that leads to the site's thunk. The code
// differs from the file's in one byte:
//
//   byte 0   the instruction's first byte has become the opcode of a jump
//   byte 1   the same behind a REX prefix, which a jump ignores
//   byte 4   the instruction is a long jump or a call, and its distance has a new last byte
#pragma once

#include "target/copies.h"

enum { JUMP_OPCODE = 0xe9, CALL_OPCODE = 0xe8, JUMP_SIZE = 5, INT3 = 0xcc, UNPATCHED = -1 };

static inline bool is_rex_prefix(uint8_t byte)
{
	return (byte & 0xf0) == 0x40;
}

// The bytes that each patched site has to itself.
struct thunk {
	uint8_t call[16]; // steps over the red zone, calls `entry`, and jumps to `rest`
	uint64_t site;
	uint32_t first_step, run_tag;
	uint64_t entry;
	uint8_t rest[24]; // steps back, runs the site's own instruction, and jumps behind that
};

struct jump {
	struct thunk thunk; // all zero if the code leads to none
	bool is_in_force;   // or else the first byte is a breakpoint, or the file's own again
};

struct jump jump_at(const struct space *space, uint64_t address);
// The tag of the run whose thunk that is; or 0.
uint32_t jump_tag_at(const struct space *space, uint64_t address);
// The same for a jump that is in force.
uint32_t jump_tag_in_force(const struct space *space, uint64_t address);
// Which byte of an instruction looks patched, or UNPATCHED. `own` is what the file has.
int jump_patched_byte(const uint8_t *own, const uint8_t found[JUMP_SIZE]);
// Appends a sample of each jump in the load that has the markers' tag.
void jumps_sample(const struct space *space, const struct markers *markers, uint64_t bias,
		  patch_sample_list *samples);
// Puts the file's bytes back at those jumps and in their copies, and lowers the semaphores that we
// have raised for them. Returns whether it has found any.
bool jumps_remove(const struct space *space, const struct markers *markers, uint64_t bias);
// Turns the jump there into a breakpoint, for which we must have a uprobe. `semaphore` may be 0.
void jump_to_breakpoint(const struct space *space, uint64_t address, uint64_t semaphore);
// A semaphore's low byte counts the breakpoints that are in place, as the kernel expects.
void jumps_count_breakpoint(const struct space *space, uint64_t semaphore, int change);
