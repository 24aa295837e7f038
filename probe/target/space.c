#include "target/space.h"

#include "common/thread.h"
#include "target/holds.h"
#include "target/jumps.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/ptrace.h>

enum { MARKERS_COMPARED_MAX = 8 };

static int open_memory(pid_t thread)
{
	char path[32];

	snprintf(path, sizeof path, "/proc/%d/mem", thread);
	return open(path, O_RDWR | O_CLOEXEC);
}

// The descriptor stays with the memory that the process had when it was opened. As that comes
// first, nothing is ever written to a program that an exec has brought in meanwhile.
int space_open(struct space *space, pid_t pid)
{
	int error;

	space->hold = NULL;
	space->memory = open_memory(pid);
	if ((error = maps_read(&space->maps, pid)))
		return error;
	if (space->maps.thread && space->maps.thread != pid) {
		pid_t thread = space->maps.thread;

		space_close(space);
		space->memory = open_memory(thread);
		return maps_read(&space->maps, thread);
	}
	return 0;
}

void space_close(struct space *space)
{
	close_pointee(&space->memory);
	maps_free(&space->maps);
}

static int compare_address(const void *key, const void *item)
{
	const struct mapping *mapping = item;
	uint64_t address = *(const uint64_t *)key;

	return address < mapping->start ? -1 : address >= mapping->end;
}

const struct mapping *space_mapping_at(const struct space *space, uint64_t address)
{
	if (!space->maps.mappings.count)
		return NULL;
	return bsearch(&address, space->maps.mappings.items, space->maps.mappings.count,
		       sizeof(struct mapping), compare_address);
}

bool space_maps_file_at(const struct space *space, const struct file_numbers *file,
			uint64_t address, uint64_t offset)
{
	const struct mapping *mapping = space_mapping_at(space, address);

	return mapping && mapping_may_be_of(mapping, file) &&
	       address - mapping->start + mapping->offset == offset;
}

bool space_read(const struct space *space, uint64_t address, void *bytes, size_t size)
{
	return pread(space->memory, bytes, size, (off_t)address) == (ssize_t)size;
}

bool space_write(const struct space *space, uint64_t address, const void *bytes, size_t size)
{
	return pwrite(space->memory, bytes, size, (off_t)address) == (ssize_t)size;
}

struct code_repair {
	const struct space *space;
	uint64_t address;
	const void *code;
	bool is_done;
};

// The tracee is not stopped, and the end of this thread lets it go.
static void *repair_as_debugger(void *argument)
{
	struct code_repair *repair = argument;

	repair->is_done =
		!ptrace(PTRACE_SEIZE, repair->space->maps.thread, NULL, NULL) &&
		space_write(repair->space, repair->address, repair->code, BREAKPOINT_SIZE);
	return NULL;
}

// The word is aligned, so that it lies within the page.
static bool poke_code(const struct space *space, uint64_t address, const void *code)
{
	uint64_t start = address - address % sizeof(void *);
	void *word;

	if (!space_read(space, start, (void *)&word, sizeof word))
		return false;
	memcpy((char *)&word + (address - start), code, BREAKPOINT_SIZE);
	return !hold_ptrace(space->hold, PTRACE_POKETEXT, start, word);
}

bool space_remove_breakpoint(const struct space *space, uint64_t address, const void *code)
{
	struct code_repair repair = { space, address, code, false };
	pthread_t thread;

	if (space_write(space, address, code, BREAKPOINT_SIZE))
		return true;
	if (space->hold)
		return poke_code(space, address, code);
	if (!thread_start_without_signals(&thread, repair_as_debugger, &repair))
		pthread_join(thread, NULL);
	return repair.is_done;
}

// The kernel turns the ten-byte nop of a wide marker into a step over the red zone, and a call.
static bool is_optimised(const struct marker *marker, const struct code_excerpt *code)
{
	static const uint8_t nop10_start = 0x66,
			     step_and_call[] = { 0x48, 0x8d, 0x64, 0x24, 0x80, 0xe8 };

	return *marker->code.units == nop10_start &&
	       !memcmp(code, step_and_call, sizeof step_and_call);
}

// A few markers are tried, as a debugger may have changed the code near some.
static bool has_same_code(const struct space *space, const struct markers *markers, uint64_t bias)
{
	for (size_t i = 0; i < MIN(markers->sites.count, MARKERS_COMPARED_MAX); i++) {
		const struct marker *marker = &markers->sites.items[i];
		struct code_excerpt code = { 0 };

		if (space_read(space, bias + marker->address, &code,
			       fingerprint_size(marker->offset)) &&
		    (marker_has_code(markers, marker, &code) || is_optimised(marker, &code) ||
		     jump_tag_at(space, bias + marker->address)))
			return true;
	}
	return false;
}

static bool is_load(const struct space *space, const struct file_numbers *file,
		    const struct markers *markers, uint64_t bias)
{
	const struct marker *first = markers->sites.items;
	const struct mapping *code = space_mapping_at(space, bias + first->address);

	if (!code || !code->is_executable)
		return false;
	if (space_maps_file_at(space, file, bias + first->address, first->offset))
		return (code->device == file->device && !file->is_on_overlay) ||
		       space->memory < 0 || has_same_code(space, markers, bias);
	return space->memory < 0 ? !code->inode : has_same_code(space, markers, bias);
}

static void try_bias(const struct space *space, const struct file_numbers *file,
		     const struct markers *markers, uint64_t bias, bias_list *biases)
{
	vec_each(known, biases)
		if (*known == bias)
			return;
	if (is_load(space, file, markers, bias))
		vec_push(biases, bias);
}

// The code tells where the file is. If that has been moved, the last segment still does.
void space_find_loads(const struct space *space, const struct file_numbers *file,
		      const struct markers *markers, bias_list *biases)
{
	const struct marker *first = markers->sites.items;

	biases->count = 0;
	vec_each(mapping, &space->maps.mappings) {
		uint64_t size = mapping->end - mapping->start, file_start;

		if (!markers->sites.count || !mapping_may_be_of(mapping, file))
			continue;
		file_start = mapping->start - mapping->offset;
		if (first->offset - mapping->offset < size)
			try_bias(space, file, markers, file_start + first->offset - first->address,
				 biases);
		if (markers->last_offset - mapping->offset < size)
			try_bias(space, file, markers,
				 file_start + markers->last_offset - markers->last_address, biases);
	}
}
