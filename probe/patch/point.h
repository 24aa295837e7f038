// An armed instruction, and what it takes to turn its breakpoint into a jump.
//
// Only one byte of it is ever changed (target/jumps.h), so no thread can see half a patch, and no
// other instruction is touched. Mostly that byte becomes the opcode of a jump, and the four that
// happen to follow are its distance. A debugger or a uprobe may later put a breakpoint among those
// four, so each distance that can come of that gets a pad too.
#pragma once

#include "code/instruction.h"
#include "elf/markers.h"
#include "target/jumps.h"

enum { DISTANCE_BYTES = JUMP_SIZE - 1, BYTE_VALUES_MAX = 4, DISPLACED_MAX = 11 };
enum { ESCAPE_OPCODE = 0x0f };

struct patch_point {
	uint64_t address;   // at link time
	uint64_t offset;    // in the file
	uint64_t semaphore; // the one that the kernel raises with the breakpoint, or 0
	uint32_t first_step;
	char *name;
	const char *obstacle; // why no process can have it patched, as a phrase; or NULL
	bool was_patched;     // in any process
	bool is_further_way;  // its site has another point, which is the one that is counted

	enum {
		POINT_PLAIN,
		POINT_SHORT_JUMP,
		POINT_LONG_JUMP,
		POINT_CALL,
		POINT_CONDITIONAL,
	} kind;
	uint8_t code[DISPLACED_MAX], size;
	bool has_prefix;     // which may stay, so that the jump begins behind it
	uint8_t condition;   // the low bits of a conditional jump's opcode
	uint8_t relative_at; // where its distance from the instruction pointer is, or 0
	uint64_t target;     // of a jump, at link time
	// What each byte from the second on may come to be.
	struct {
		uint8_t count, values[BYTE_VALUES_MAX];
	} following[JUMP_SIZE];
};

typedef VEC(struct patch_point) patch_point_list;
typedef VEC(int64_t) distance_list;

// One way to patch a point: the byte at `index` gets the value.
struct detour {
	uint8_t index, value;
};

// Fills in all from `obstacle` on, given the address. `code` is what the file has there.
// `neighbours`, which may be NULL, are the sorted instructions that may become jumps too.
void point_describe(struct patch_point *point, const uint8_t *code, size_t size,
		    const struct markers *neighbours);
// Gives the point's detours for the numbers from 0 on, the best first. Returns false past the last.
bool point_detour(const struct patch_point *point, unsigned number, struct detour *detour);
// Replaces the list by how far each pad that the detour needs is from the point.
void point_pads(const struct patch_point *point, struct detour detour, distance_list *pads);
// Whether these bytes of a process, from the point on, are as it expects them, patched or not.
bool point_matches(const struct patch_point *point, const uint8_t code[DISPLACED_MAX]);
void points_free_all(patch_point_list *points);
