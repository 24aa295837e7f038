#include "target/twin.h"

#include "common/memory.h"

#include <fcntl.h>
#include <stdint.h>
#include <sys/mman.h>

bool file_is_unchanged(const struct stat *before, const struct stat *after)
{
	return before->st_size == after->st_size &&
	       before->st_mtim.tv_sec == after->st_mtim.tv_sec &&
	       before->st_mtim.tv_nsec == after->st_mtim.tv_nsec;
}

// Where the file's first page is in physical memory; 0 without CAP_SYS_ADMIN.
static uint64_t first_page_frame(int fd)
{
	enum { FRAME_BITS = 55 };
	AUTO_CLOSE int pagemap = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
	void *page = mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_POPULATE, fd, 0);
	uint64_t entry;

	if (page == MAP_FAILED)
		return 0;
	if (pread(pagemap, &entry, sizeof entry,
		  (off_t)((uintptr_t)page / getpagesize() * sizeof entry)) != sizeof entry)
		entry = 0;
	munmap(page, 1);
	return entry & ((1ULL << FRAME_BITS) - 1);
}

// No call names the inode under an overlay, but one inode has one page cache.
bool files_are_twins(int fd, int other_fd)
{
	uint64_t frame = first_page_frame(fd);
	struct stat status, other;

	if (frame)
		return frame == first_page_frame(other_fd);
	return !fstat(fd, &status) && !fstat(other_fd, &other) && status.st_ino == other.st_ino;
}
