// Whole ELF files: notes, symbols and debug information.
#include "common/memory.h"
#include "elf/usdt.h"

#include <assert.h>
#include <sys/mman.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_CLOSE int fd = memfd_create("elf", MFD_CLOEXEC);
	struct operand operands[USDT_OPERANDS_MAX];
	struct diag_message why;
	struct usdt_file file;

	if (write(fd, data, size) != (ssize_t)size)
		abort();
	if (diag_captured(&why, usdt_file_read(&file, fd, "/nonexistent/elf", -1)))
		return 0;
	for (const struct usdt_site *site = file.sites; site && site < file.sites + file.site_count;
	     site++) {
		assert(site->offset < size && site->semaphore_offset < size);
		usdt_site_operands(&file, site, operands);
		usdt_site_code(&file, site);
	}
	usdt_file_free(&file);
	return 0;
}
