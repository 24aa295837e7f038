#include "patch/thunk.h"

#include <string.h>

enum { LONG_CONDITIONAL = 0x80, RED_ZONE_SIZE = 128 };

static bool write_distance(uint8_t *code, int64_t distance)
{
	memcpy(code, &(int32_t){ (int32_t)distance }, sizeof(int32_t));
	return distance == (int32_t)distance;
}

bool jump_write(uint8_t code[JUMP_SIZE], uint64_t from, uint64_t to)
{
	*code = JUMP_OPCODE;
	return write_distance(code + 1, (int64_t)(to - from - JUMP_SIZE));
}

// Writes the point's instruction so that it does the same at `address`, and then a jump back.
static bool displace(const struct patch_point *point, uint64_t bias, uint64_t address,
		     uint8_t *code)
{
	uint64_t site = bias + point->address;
	size_t size = point->size;
	bool reaches = true;
	int32_t distance;

	if (point->kind != POINT_PLAIN && point->kind != POINT_CONDITIONAL)
		return jump_write(code, address, bias + point->target);
	if (point->kind == POINT_CONDITIONAL) {
		size = 1 + JUMP_SIZE;
		reaches = jump_write(code + 1, address + 1, bias + point->target);
		code[0] = ESCAPE_OPCODE;
		code[1] = LONG_CONDITIONAL | point->condition;
	} else {
		memcpy(code, point->code, size);
	}
	if (point->relative_at) {
		memcpy(&distance, code + point->relative_at, sizeof distance);
		reaches = write_distance(code + point->relative_at,
					 distance + (int64_t)(site - address));
	}
	return reaches && jump_write(code + size, address + size, site + point->size);
}

// A call has pushed its own return address on the way here, as unwinders and shadow stacks need.
bool thunk_write(struct thunk *thunk, uint64_t address, const struct patch_point *point,
		 uint64_t bias)
{
	enum { CALL_END = 11 };
	uint8_t step = RED_ZONE_SIZE - (point->kind == POINT_CALL ? sizeof(uint64_t) : 0);
	// clang-format off
	const uint8_t call[sizeof thunk->call] = {
		0x48, 0x8d, 0x64, 0x24, -step,					// lea -step(%rsp), %rsp
		0xff, 0x15, offsetof(struct thunk, entry) - CALL_END, 0, 0, 0,	// call *entry(%rip)
		JUMP_OPCODE, offsetof(struct thunk, rest) - sizeof thunk->call,	// jmp rest
	};
	const uint8_t step_back[] = { 0x48, 0x8d, 0xa4, 0x24, step, 0, 0, 0 }; // lea step(%rsp), %rsp
	// clang-format on

	_Static_assert(sizeof step_back + DISPLACED_MAX + JUMP_SIZE <= sizeof thunk->rest,
		       "it fits");
	memcpy(thunk->call, call, sizeof call);
	memset(thunk->rest, INT3, sizeof thunk->rest);
	memcpy(thunk->rest, step_back, sizeof step_back);
	thunk->site = bias + point->address;
	return displace(point, bias, address + offsetof(struct thunk, rest) + sizeof step_back,
			thunk->rest + sizeof step_back);
}
