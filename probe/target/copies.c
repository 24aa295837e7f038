#include "target/copies.h"

#include "target/jumps.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

enum { PAGE = 4096, PAGES_AT_ONCE = 512 };

// Bits of /proc/PID/pagemap.
#define IS_PRESENT_OR_SWAPPED (3ULL << 62)

static bool read_up_to(const struct space *space, uint64_t jump, uint8_t bytes[PATCH_CONTEXT])
{
	return space_read(space, jump + JUMP_SIZE - PATCH_CONTEXT, bytes, PATCH_CONTEXT);
}

void copies_add_sample(patch_sample_list *samples, const struct space *space, uint64_t address,
		       uint8_t index, uint8_t own)
{
	struct patch_sample sample = { .index = index, .own = own };

	if (space_read(space, address, sample.from, sizeof sample.from) &&
	    read_up_to(space, address, sample.up_to))
		vec_push(samples, sample);
}

static int compare_jumps(const void *left, const void *right)
{
	_Static_assert(!offsetof(struct patch_sample, from), "a sample begins with its jump");
	return memcmp(left, right, JUMP_SIZE);
}

// A copy may begin or end at the site, so either side will do.
static bool is_copy_of(const struct space *space, uint64_t address,
		       const struct patch_sample *sample)
{
	uint8_t found[PATCH_CONTEXT];

	return (space_read(space, address, found, sizeof found) &&
		!memcmp(found, sample->from, sizeof found)) ||
	       (read_up_to(space, address, found) && !memcmp(found, sample->up_to, sizeof found));
}

static void repair_jump(const struct space *space, const patch_sample_list *samples,
			uint64_t address, const uint8_t *code)
{
	const struct patch_sample *sample =
		bsearch(code, samples->items, samples->count, sizeof *sample, compare_jumps);

	while (sample && sample > samples->items && !compare_jumps(code, sample - 1))
		sample--;
	for (; sample && sample < samples->items + samples->count && !compare_jumps(code, sample);
	     sample++) {
		if (is_copy_of(space, address, sample)) {
			space_write(space, address + sample->index, &sample->own, 1);
			return;
		}
	}
}

// It goes backwards, as the bytes up to a jump may hold another patch.
static void repair_page(const struct space *space, const patch_sample_list *samples, uint64_t page)
{
	uint8_t code[PAGE + JUMP_SIZE - 1];
	ssize_t size = pread(space->memory, code, sizeof code, (off_t)page);

	for (ssize_t at = size - JUMP_SIZE; at >= 0; at--)
		if (code[at] == JUMP_OPCODE || code[at] == CALL_OPCODE)
			repair_jump(space, samples, page + at, code + at);
}

// Reading a page that was never used would make the process grow.
static void repair_mapping(const struct space *space, const patch_sample_list *samples, int pagemap,
			   const struct mapping *mapping)
{
	uint64_t states[PAGES_AT_ONCE];

	for (uint64_t end = mapping->end / PAGE, count;
	     (count = MIN(end - mapping->start / PAGE, PAGES_AT_ONCE));) {
		end -= count;
		if (pread(pagemap, states, count * sizeof *states, (off_t)(end * sizeof *states)) !=
		    (ssize_t)(count * sizeof *states))
			return;
		while (count--)
			if (states[count] & IS_PRESENT_OR_SWAPPED)
				repair_page(space, samples, (end + count) * PAGE);
	}
}

void copies_repair(const struct space *space, patch_sample_list *samples)
{
	char path[32];

	if (!samples->count)
		return;
	qsort(samples->items, samples->count, sizeof *samples->items, compare_jumps);
	snprintf(path, sizeof path, "/proc/%d/pagemap", space->maps.thread);

	AUTO_CLOSE int pagemap = open(path, O_RDONLY | O_CLOEXEC);
	vec_each(mapping, &space->maps.mappings)
		if (mapping->is_executable && !mapping->is_shared &&
		    (!mapping->inode || strstr(mapping->path, " (deleted)")))
			repair_mapping(space, samples, pagemap, mapping);
}
