// An armed instruction, and what it takes to turn its breakpoint into a jump.
//
// Only one byte of it is ever changed, so no thread can see half a patch, and no other instruction
// is touched. That byte becomes the opcode of a jump, and the four that happen to follow are its
// distance. A debugger or a uprobe may later put a breakpoint among those four, so each distance
// that can come of that gets a pad too.
#pragma once

#include "code/instruction.h"
#include "elf/markers.h"
#include "target/jumps.h"

enum { DISTANCE_BYTES = JUMP_SIZE - 1, BYTE_VALUES_MAX = 4, DISPLACED_MAX = 11 };

struct patch_point {
	uint64_t address;   // at link time
	uint64_t offset;    // in the file
	uint64_t semaphore; // the one that the kernel raises with the breakpoint, or 0
	uint32_t first_step;
	char *name;
	const char *obstacle; // why no process can have it patched, as a phrase; or NULL
	bool was_patched;     // in any process

	enum {
		POINT_PLAIN,
		POINT_SHORT_JUMP,
		POINT_LONG_JUMP, // its opcode is right already, so its distance's last byte changes
		POINT_CONDITIONAL,
	} kind;
	uint8_t code[DISPLACED_MAX], size;
	uint8_t condition;   // the low bits of a conditional jump's opcode
	uint8_t relative_at; // where its distance from the instruction pointer is, or 0
	uint64_t target;     // of a jump, at link time
	struct {
		uint8_t count, values[BYTE_VALUES_MAX];
	} distance[DISTANCE_BYTES];
};

typedef VEC(struct patch_point) patch_point_list;
typedef VEC(int32_t) distance_list;

// Fills in all from `obstacle` on, given the address. `code` is what the file has there.
// `neighbours`, which may be NULL, are the sorted instructions that may become jumps too.
void point_describe(struct patch_point *point, const uint8_t *code, size_t size,
		    const struct markers *neighbours);
// Replaces the list by every distance that the jump may come to have.
void point_distances(const struct patch_point *point, distance_list *distances);
// Whether these bytes of a process, from the point on, are as it expects them.
bool point_matches(const struct patch_point *point, const uint8_t code[DISPLACED_MAX]);
// Writes the code of the thunk that is to be at `address`. Returns false if that is too far away.
bool point_write_thunk(const struct patch_point *point, uint64_t bias, uint64_t address,
		       struct thunk *thunk);
// Writes a jump that is to be at `from`. Returns false if it cannot reach.
bool jump_write(uint8_t code[JUMP_SIZE], uint64_t from, uint64_t to);
void points_free_all(patch_point_list *points);
