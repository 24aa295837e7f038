#include "target/jumps.h"

#include <string.h>

// Where the code leads if it is taken for a jump.
static uint64_t follow(const uint8_t code[JUMP_SIZE], uint64_t address)
{
	int32_t distance;

	memcpy(&distance, code + 1, sizeof distance);
	return address + JUMP_SIZE + distance;
}

static bool is_anonymous_code(const struct space *space, uint64_t address)
{
	const struct mapping *mapping = space_mapping_at(space, address);

	return mapping && mapping->is_executable && !mapping->inode;
}

static bool find_thunk(const struct space *space, uint64_t pad, uint64_t site, struct thunk *thunk)
{
	uint8_t code[JUMP_SIZE];

	return is_anonymous_code(space, pad) && space_read(space, pad, code, sizeof code) &&
	       *code == JUMP_OPCODE && is_anonymous_code(space, follow(code, pad)) &&
	       space_read(space, follow(code, pad), thunk, sizeof *thunk) && thunk->site == site;
}

struct jump jump_at(const struct space *space, uint64_t address)
{
	uint8_t code[1 + JUMP_SIZE] = { 0 };
	struct thunk thunk;

	space_read(space, address, code, sizeof code);
	if (code[1] == JUMP_OPCODE &&
	    find_thunk(space, follow(code + 1, address + 1), address, &thunk))
		return (struct jump){ thunk, is_rex_prefix(*code) };
	if (find_thunk(space, follow(code, address), address, &thunk))
		return (struct jump){ thunk, *code == JUMP_OPCODE || *code == CALL_OPCODE };
	return (struct jump){ 0 };
}

uint32_t jump_tag_at(const struct space *space, uint64_t address)
{
	return jump_at(space, address).thunk.run_tag;
}

uint32_t jump_tag_in_force(const struct space *space, uint64_t address)
{
	struct jump jump = jump_at(space, address);

	return jump.is_in_force ? jump.thunk.run_tag : 0;
}

int jump_patched_byte(const uint8_t *own, const uint8_t found[JUMP_SIZE])
{
	if (*own == JUMP_OPCODE || *own == CALL_OPCODE)
		return found[JUMP_SIZE - 1] != own[JUMP_SIZE - 1] ? JUMP_SIZE - 1 : UNPATCHED;
	if (*found == JUMP_OPCODE)
		return 0;
	return is_rex_prefix(*own) && found[1] == JUMP_OPCODE ? 1 : UNPATCHED;
}

// Another tracer of the site would have taken the jump's place. So where that is still in force,
// nobody else needs the semaphore.
static bool remove_jump(const struct space *space, const struct marker *marker, uint64_t bias)
{
	const uint8_t *own = (const uint8_t *)&marker->code;
	uint64_t address = bias + marker->address;
	uint8_t found[JUMP_SIZE];
	int index;

	if (!space_read(space, address, found, sizeof found) ||
	    (index = jump_patched_byte(own, found)) == UNPATCHED)
		return false;
	if (*found != INT3 && marker->semaphore)
		space_write(space, bias + marker->semaphore + 1, &(uint8_t){ 0 }, 1);
	return space_write(space, address + index, own + index, 1);
}

static bool has_own_jump(const struct space *space, const struct markers *markers, uint64_t address)
{
	return markers->jump_tag && jump_tag_at(space, address) == markers->jump_tag;
}

void jumps_sample(const struct space *space, const struct markers *markers, uint64_t bias,
		  patch_sample_list *samples)
{
	vec_each(marker, &markers->sites) {
		const uint8_t *own = (const uint8_t *)&marker->code;
		uint64_t address = bias + marker->address;
		uint8_t found[JUMP_SIZE];
		int index, prefix_size;

		if (!has_own_jump(space, markers, address) ||
		    !space_read(space, address, found, sizeof found) ||
		    (index = jump_patched_byte(own, found)) == UNPATCHED)
			continue;
		prefix_size = index == 1;
		copies_add_sample(samples, space, address + prefix_size, index - prefix_size,
				  own[index]);
	}
}

bool jumps_remove(const struct space *space, const struct markers *markers, uint64_t bias)
{
	patch_sample_list samples = { 0 };
	bool has_removed = false;

	jumps_sample(space, markers, bias, &samples);
	vec_each(marker, &markers->sites)
		if (has_own_jump(space, markers, bias + marker->address))
			has_removed |= remove_jump(space, marker, bias);
	copies_repair(space, &samples);
	vec_free(&samples);
	return has_removed;
}

void jump_to_breakpoint(const struct space *space, uint64_t address, uint64_t semaphore)
{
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
