#include "patch/home.h"

#include "patch/layout.h"
#include "stub/stub.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>

// How far a new home keeps from other mappings, so that it takes no library's place for pads.
#define CLEARANCE (4ULL << 30)
// What the kernel calls shared memory that has no file.
#define SHARED_MEMORY_NAME "/dev/zero (deleted)"

static const uint64_t empty_page[PATCH_PAGE / sizeof(uint64_t)];

uint64_t home_private_page(const struct home *home)
{
	return home->code + stub_code().size;
}

static uint64_t window_of(const struct home *home)
{
	return home_private_page(home) + PATCH_PAGE;
}

uint64_t home_end(const struct home *home)
{
	return window_of(home) + home->window_size;
}

// With `writes`, it also fills in the pages that are blank.
static bool has_stub(const struct space *space, uint64_t address, bool writes)
{
	struct stub_code stub = stub_code();

	for (size_t at = 0; at < stub.size; at += PATCH_PAGE) {
		const struct mapping *mapping = space_mapping_at(space, address + at);
		const char *wanted = (const char *)stub.bytes + at;
		uint64_t page[LENGTH(empty_page)];

		if (!mapping || !mapping->is_executable || mapping->inode ||
		    !space_read(space, address + at, page, sizeof page))
			return false;
		if (memcmp(page, wanted, sizeof page) != 0 &&
		    (!page_is_blank(page, PAGE_STUB) ||
		     (writes && !space_write(space, address + at, wanted, sizeof page))))
			return false;
	}
	return true;
}

static bool is_vacant(const struct space *space, const struct home *home)
{
	uint64_t page[LENGTH(empty_page)];

	return space_read(space, home_private_page(home), page, sizeof page) &&
	       (!memcmp(page, empty_page, sizeof page) ||
		stub_window_is_idle(space->memory, window_of(home)));
}

bool home_is_live(const struct space *space, uint64_t entry)
{
	return entry && !is_vacant(space, &(struct home){ .code = entry - stub_code().entry });
}

static struct home find_home(const struct space *space, size_t window_size)
{
	vec_each(mapping, &space->maps.mappings) {
		struct home home = { .code = mapping->start - PATCH_PAGE - stub_code().size,
				     .window_size = mapping->end - mapping->start };

		if (mapping->is_shared && !strcmp(mapping->path, SHARED_MEMORY_NAME) &&
		    home.window_size >= window_size && has_stub(space, home.code, false) &&
		    is_vacant(space, &home))
			return home;
	}
	return (struct home){ 0 };
}

// It goes below the libraries, as sanitizers and runtimes claim other ranges for themselves. Sizes
// are rounded up, so that many different questions leave few homes.
struct home home_choose(const struct space *space, size_t window_size)
{
	const struct mapping *mappings = space->maps.mappings.items;
	struct home home = find_home(space, window_size);
	uint64_t size;

	if (home.code)
		return home;
	for (home.window_size = PATCH_PAGE; home.window_size < window_size;)
		home.window_size *= 2;
	size = stub_code().size + PATCH_PAGE + home.window_size;
	home.is_new = true;
	for (size_t i = space->maps.mappings.count; i-- > 1 && !home.code;)
		if (strcmp(mappings[i].path, "[stack]") != 0 &&
		    strcmp(mappings[i].path, "[vsyscall]") != 0 &&
		    strcmp(mappings[i - 1].path, "[stack]") != 0 &&
		    mappings[i].start - mappings[i - 1].end >= size + 2 * CLEARANCE)
			home.code = mappings[i].start - CLEARANCE - size;
	return home;
}

static void add_call(struct errand *errand, struct remote_call call)
{
	errand->calls[errand->call_count++] = call;
}

void home_prepare(const struct space *space, const struct home *home, struct errand *errand,
		  page_request_list *pages)
{
	enum { WRITABLE = PROT_READ | PROT_WRITE, NO_FILE = MAP_ANONYMOUS | MAP_NORESERVE };
	uint64_t page = home_private_page(home), window = window_of(home), size = home->window_size;

	if (home->is_new) {
		add_call(errand,
			 (struct remote_call){ SYS_mmap,
					       { page, PATCH_PAGE + size, WRITABLE,
						 NO_FILE | MAP_PRIVATE | MAP_FIXED_NOREPLACE } });
		add_call(errand, (struct remote_call){ SYS_madvise,
						       { page, PATCH_PAGE, MADV_WIPEONFORK } });
		vec_push(pages, page_request(home->code, stub_code().size / PATCH_PAGE, PAGE_STUB));
	} else {
		space_write(space, page, empty_page, sizeof empty_page);
	}
	add_call(errand,
		 (struct remote_call){
			 SYS_mmap, { window, size, WRITABLE, NO_FILE | MAP_SHARED | MAP_FIXED } });
	add_call(errand, (struct remote_call){ SYS_madvise, { window, size, MADV_DONTDUMP } });
}

// The process may have put anything there by now, and we must not write to a file for it. No name
// leads to the file system of the kernel's own shared memory, where memfds are too.
static bool is_shared_memory(int handle, size_t size)
{
	AUTO_CLOSE int memfd = memfd_create("", MFD_CLOEXEC);
	char link[32], name[sizeof SHARED_MEMORY_NAME + 1] = "";
	struct stat status, own;

	snprintf(link, sizeof link, "/proc/self/fd/%d", handle);
	return !fstat(handle, &status) && !fstat(memfd, &own) && status.st_dev == own.st_dev &&
	       (size_t)status.st_size == size && readlink(link, name, sizeof name - 1) > 0 &&
	       !strcmp(name, SHARED_MEMORY_NAME);
}

int home_open(const struct space *space, const struct home *home)
{
	unsigned long long window = window_of(home);
	char path[80];
	int fd;

	snprintf(path, sizeof path, "/proc/%d/map_files/%llx-%llx", space->maps.thread, window,
		 window + home->window_size);

	AUTO_CLOSE int handle = open(path, O_PATH | O_CLOEXEC);
	if (handle < 0)
		return -errno;
	if (!is_shared_memory(handle, home->window_size) || !has_stub(space, home->code, true))
		return -EFAULT;
	snprintf(path, sizeof path, "/proc/self/fd/%d", handle);
	fd = open(path, O_RDWR | O_CLOEXEC);
	return fd < 0 ? -errno : fd;
}
