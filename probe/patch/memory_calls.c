#include "patch/memory_calls.h"

#include "common/hash.h"
#include "elf/exports.h"

#include <fcntl.h>
#include <stdio.h>

struct known_callers {
	struct {
		uint64_t device, inode;
	} file;
	unsigned calls;
	UT_hash_handle hh;
};

unsigned memory_calls_of_file(int fd)
{
	static const struct {
		const char *name;
		enum memory_call call;
	} imports[] = { { "sbrk", CALLS_SBRK },
			{ "__sbrk", CALLS_SBRK },
			{ "brk", CALLS_SBRK },
			{ "mlockall", CALLS_MLOCKALL } };
	struct diag_message why;
	struct image image;
	unsigned calls = 0;

	if (!diag_captured(&why, image_open(&image, fd)))
		for (size_t i = 0; i < LENGTH(imports); i++)
			calls |= image_imports(&image, imports[i].name) ? imports[i].call : 0;
	image_close(&image);
	return calls;
}

// Such a program imports nothing, and may call sbrk all the same.
static bool is_static(pid_t thread)
{
	struct diag_message why;
	struct image image;
	bool is_dynamic;
	char path[32];

	snprintf(path, sizeof path, "/proc/%d/exe", thread);

	AUTO_CLOSE int fd = open_regular_file(AT_FDCWD, path);
	is_dynamic = !diag_captured(&why, image_open(&image, fd) ?: image_read_layout(&image)) &&
		     image_segment_of_type(&image, PT_INTERP);
	image_close(&image);
	return !is_dynamic;
}

static unsigned calls_of_mapping(struct known_callers **known, pid_t thread,
				 const struct mapping *mapping)
{
	struct known_callers wanted = { .file = { mapping->device, mapping->inode } }, *found;

	// The analyzer takes the single bytes of a number for garbage.
	// NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult)
	HASH_FIND(hh, *known, &wanted.file, sizeof wanted.file, found);
	if (found)
		return found->calls;

	AUTO_CLOSE int fd = mapping_open(thread, mapping);
	if (fd < 0)
		return 0;
	wanted.calls = memory_calls_of_file(fd);
	found = xmemdup(&wanted, sizeof wanted);
	HASH_ADD(hh, *known, file, sizeof found->file, found);
	return found->calls;
}

unsigned memory_calls_of_process(struct known_callers **known, const struct space *space)
{
	unsigned calls = is_static(space->maps.thread) ? CALLS_SBRK : 0;

	vec_each(mapping, &space->maps.mappings)
		if (mapping->is_executable && mapping->inode)
			calls |= calls_of_mapping(known, space->maps.thread, mapping);
	return calls;
}

void known_callers_free(struct known_callers **known)
{
	HASH_FREE_ALL(*known, free);
}
