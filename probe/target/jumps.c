#include "target/jumps.h"

#include <string.h>

// Where the instruction leads if it is taken for a jump. Returns its first byte, or 0.
static uint8_t follow(const struct space *space, uint64_t address, uint64_t *target)
{
	uint8_t code[JUMP_SIZE] = { 0 };
	int32_t distance;

	space_read(space, address, code, sizeof code);
	memcpy(&distance, code + 1, sizeof distance);
	*target = address + JUMP_SIZE + distance;
	return *code;
}

static bool is_anonymous_code(const struct space *space, uint64_t address)
{
	const struct mapping *mapping = space_mapping_at(space, address);

	return mapping && mapping->is_executable && !mapping->inode;
}

struct thunk jump_thunk_at(const struct space *space, uint64_t address)
{
	struct thunk thunk;
	uint64_t pad, place;

	if (!follow(space, address, &pad) || !is_anonymous_code(space, pad) ||
	    follow(space, pad, &place) != JUMP_OPCODE || !is_anonymous_code(space, place) ||
	    !space_read(space, place, &thunk, sizeof thunk) || thunk.site != address)
		return (struct thunk){ 0 };
	return thunk;
}

uint32_t jump_tag_at(const struct space *space, uint64_t address)
{
	return jump_thunk_at(space, address).run_tag;
}

// Another tracer of the site would have taken the jump's place. So where that is still in force,
// nobody else needs the semaphore.
static bool remove_jump(const struct space *space, const struct marker *marker, uint64_t bias)
{
	uint64_t address = bias + marker->address;
	uint8_t first;
	bool is_in_force = space_read(space, address, &first, 1) && first == JUMP_OPCODE;

	if (is_in_force && marker->semaphore)
		space_write(space, bias + marker->semaphore + 1, &(uint8_t){ 0 }, 1);
	// An instruction that was a jump to begin with has had the last byte of its distance
	// changed.
	if (*marker->code.units == JUMP_OPCODE)
		return space_write(space, address + JUMP_SIZE - 1,
				   &marker->code.units[JUMP_SIZE - 1], 1);
	return is_in_force && space_write(space, address, marker->code.units, 1);
}

bool jumps_remove(const struct space *space, const struct markers *markers, uint64_t bias)
{
	bool has_removed = false;

	vec_each(marker, &markers->sites)
		if (markers->jump_tag &&
		    jump_tag_at(space, bias + marker->address) == markers->jump_tag)
			has_removed |= remove_jump(space, marker, bias);
	return has_removed;
}

void jump_to_breakpoint(const struct space *space, uint64_t address, uint64_t semaphore)
{
	uint8_t first;

	if (!space_read(space, address, &first, 1) || first != JUMP_OPCODE ||
	    !jump_tag_at(space, address))
		return;
	if (semaphore)
		jumps_count_breakpoint(space, semaphore, 1);
	space_write(space, address, &(uint8_t){ INT3 }, 1);
}

void jumps_count_breakpoint(const struct space *space, uint64_t semaphore, int change)
{
	uint8_t count;

	if (space_read(space, semaphore, &count, 1) && (uint8_t)(count + change) == count + change)
		space_write(space, semaphore, &(uint8_t){ count + change }, 1);
}
