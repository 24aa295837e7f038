#include "target/liveness.h"

#include "common/uprobe.h"
#include "target/jumps.h"

#include <string.h>

enum { CHECKED_ONE_BY_ONE_MAX = 256 };

static bool has_code(const struct space *space, uint64_t address, const void *wanted)
{
	uint8_t code[BREAKPOINT_SIZE];

	return space_read(space, address, code, sizeof code) && !memcmp(code, wanted, sizeof code);
}

static bool remove_breakpoint(const struct space *space, uint64_t address, const void *code)
{
	static const uint32_t breakpoint = BREAKPOINT_CODE;

	return has_code(space, address, &breakpoint) &&
	       space_remove_breakpoint(space, address, code);
}

// Another run's jump has taken the place of a breakpoint that was ours too.
static bool is_disarmed(const struct space *space, const struct markers *markers,
			const struct marker *marker, uint64_t bias)
{
	uint64_t address = bias + marker->address;
	code_unit first;
	uint32_t tag;

	if (!space_read(space, address, &first, sizeof first) || first == BREAKPOINT_CODE)
		return false;
	tag = jump_tag_in_force(space, address);
	return tag ? tag != markers->jump_tag : first == *marker->code.units;
}

static enum gap_reason check_marker(const struct space *space, const struct file_numbers *file,
				    const struct markers *markers, const struct marker *marker,
				    uint64_t bias, bool is_armed)
{
	uint64_t address = bias + marker->address;
	const struct mapping *mapping = space_mapping_at(space, address);
	bool is_unchanged;

	if (!mapping)
		return GAP_NONE;
	// Unlike a breakpoint, a jump of ours works in whatever memory has its address.
	if (!space_maps_file_at(space, file, address, marker->offset))
		return markers->jump_tag && jump_tag_in_force(space, address) == markers->jump_tag
			       ? GAP_NONE
			       : GAP_MOVED;
	if (mapping->is_shared)
		return GAP_SHARED;
	if (!is_armed && !mapping->is_writable)
		return GAP_NONE;
	// A breakpoint that was set before the code became writable goes on working.
	is_unchanged = is_disarmed(space, markers, marker, bias);
	if (mapping->is_writable)
		return is_unchanged || space->memory < 0 ? GAP_WRITABLE : GAP_NONE;
	return is_unchanged ? GAP_DROPPED : GAP_NONE;
}

enum gap_reason liveness_check(const struct space *space, const struct file_numbers *file,
			       const struct markers *markers, uint64_t bias, bool is_armed)
{
	enum gap_reason worst = GAP_NONE;

	vec_each(marker, &markers->sites) {
		enum gap_reason reason;

		// A page is discarded whole, so among many sites the first speaks for it.
		if (markers->sites.count > CHECKED_ONE_BY_ONE_MAX &&
		    marker > markers->sites.items &&
		    marker[-1].address / FINGERPRINT_PAGE == marker->address / FINGERPRINT_PAGE &&
		    space_maps_file_at(space, file, bias + marker->address, marker->offset))
			continue;
		reason = check_marker(space, file, markers, marker, bias, is_armed);
		// A dropped breakpoint can be put back, so that reason comes before all others.
		if (reason == GAP_DROPPED)
			return reason;
		worst = worst ?: reason;
	}
	return worst;
}

void liveness_sample(const struct space *space, const struct file_numbers *file,
		     const struct markers *markers, uint64_t bias, struct code_samples *samples)
{
	struct code_sample *next = samples->items, *end = next + LENGTH(samples->items);

	while (next < end && next->address)
		next++;
	vec_each(marker, &markers->sites) {
		struct code_sample sample = { bias + marker->address, 0, file->stat_inode };

		if (next == end)
			return;
		if ((next > samples->items &&
		     next[-1].address / getpagesize() == sample.address / getpagesize()) ||
		    !space_read(space, sample.address, &sample.unarmed_code,
				sizeof sample.unarmed_code))
			continue;
		// The sites nearby would lose their breakpoints too.
		memcpy(&sample.unarmed_code, &marker->code,
		       MIN(sizeof sample.unarmed_code, fingerprint_size(marker->offset)));
		*next++ = sample;
	}
}

// The kernel lowers a semaphore only when it finds the breakpoint that it raised that for.
static void lower_semaphore(const struct space *space, const struct marker *marker, uint64_t bias)
{
	uint8_t count;

	if (marker->semaphore &&
	    space_read(space, bias + marker->semaphore, &count, sizeof count) && count--)
		space_write(space, bias + marker->semaphore, &count, sizeof count);
}

void liveness_repair_moved(const struct space *space, const struct file_numbers *file,
			   const struct markers *markers, uint64_t bias)
{
	vec_each(marker, &markers->sites)
		if (!space_maps_file_at(space, file, bias + marker->address, marker->offset) &&
		    remove_breakpoint(space, bias + marker->address, &marker->code))
			lower_semaphore(space, marker, bias);
}

void liveness_repair_data(const struct space *space, const struct file_numbers *file,
			  const struct markers *markers, uint64_t address, uint64_t file_size)
{
	static const uint8_t padding[BREAKPOINT_SIZE];
	const struct mapping *mapping = space_mapping_at(space, address);
	uint64_t size = mapping ? mapping->end - mapping->start : 0;

	if (!mapping || mapping->is_executable || !mapping_may_be_of(mapping, file))
		return;
	vec_each(marker, &markers->sites)
		if (marker->offset - mapping->offset < size)
			remove_breakpoint(space, mapping->start + marker->offset - mapping->offset,
					  &marker->code);
	// A loader keeps its mapping of the header, and there the breakpoint must stay. It maps
	// what the segments span, which is seldom the size of the file.
	if (!mapping->offset && size == roundup(file_size, getpagesize()))
		remove_breakpoint(space, mapping->start + HEADER_PADDING, padding);
}

void liveness_forget_dropped(const struct space *space, const struct markers *markers,
			     uint64_t bias)
{
	vec_each(marker, &markers->sites) {
		const struct mapping *mapping = space_mapping_at(space, bias + marker->address);
		uint32_t tag = jump_tag_in_force(space, bias + marker->address);

		// Newer kernels put no breakpoint over another run's jump.
		if (tag && tag != markers->jump_tag)
			jump_to_breakpoint(space, bias + marker->address,
					   marker->semaphore ? bias + marker->semaphore : 0);
		if (mapping && mapping->inode && !mapping->is_writable && !mapping->is_shared &&
		    has_code(space, bias + marker->address, &marker->code) && !tag)
			lower_semaphore(space, marker, bias);
	}
}
