#include "elf/glibc.h"

#include "elf/symbol_table.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

// What libthread_db reads about a member of a struct.
struct member_descriptor {
	uint32_t bit_size, count, offset;
};

struct library {
	struct image image;
	struct symbol_table *symbols;
};

static void library_open(struct library *library, int root, const char *folder, const char *name)
{
	struct diag_message ignored;
	char path[PATH_MAX];
	int error;

	snprintf(path, sizeof path, "%s/%s", folder, name);
	error = diag_captured(&ignored,
			      image_open(&library->image, open_regular_file_under(root, path))
				      ?: image_read_layout(&library->image));
	library->symbols =
		symbol_table_read(&library->image, error ? NULL : library->image.elf, SHT_DYNSYM);
}

static void library_close(struct library *library)
{
	symbol_table_free(library->symbols);
	image_close(&library->image);
	close_pointee(&library->image.fd);
}

// 0 if there is none.
static uint64_t address_of(const struct library *library, const char *name)
{
	const struct symbol *symbol = symbol_table_find(library->symbols, name, strlen(name));

	return symbol && symbol->is_defined ? symbol->value : 0;
}

static int64_t distance_in(const struct library *linker, const struct library *libc)
{
	uint64_t function = address_of(linker, GLIBC_TLS_FUNCTION);
	uint64_t globals = address_of(linker, "_rtld_global");
	uint64_t address = address_of(libc, "_thread_db_rtld_global__dl_tls_dtv_slotinfo_list");
	struct member_descriptor list;
	const GElf_Phdr *segment = image_segment_at(&libc->image, address, sizeof list, PF_R);

	if (!function || !globals || !address || !segment ||
	    pread(libc->image.fd, &list, sizeof list, (off_t)segment_offset(segment, address)) !=
		    sizeof list)
		return 0;
	return (int64_t)(globals + list.offset - function);
}

int64_t glibc_module_list_distance(int root)
{
	static const char *const folders[] = { "/lib/x86_64-linux-gnu", "/lib64" };
	int64_t distance = 0;

	for (size_t i = 0; i < LENGTH(folders) && !distance; i++) {
		struct library linker, libc;

		library_open(&linker, root, folders[i], "ld-linux-x86-64.so.2");
		library_open(&libc, root, folders[i], "libc.so.6");
		distance = distance_in(&linker, &libc);
		library_close(&linker);
		library_close(&libc);
	}
	return distance;
}
