// The search for an ELF file's separate debug file.
#pragma once

#include <libelf.h>
#include <stdbool.h>
#include <stddef.h>

// Looks by build id and then by debug link beside `path`, under `root` (a directory fd, or -1) and
// then under our own root. If `elf` has no DWARF, it asks debuginfod last. A file counts only if
// its build id, or else its checksum, shows that it belongs to `elf`. Returns a descriptor to
// close, or -ENOENT if no usable file is found, or -EINPROGRESS as debuginfod_fetch does.
//
// `complaint` may be NULL. Otherwise it must point to NULL, and it receives a phrase about the
// first file that was found but could not be used. The caller frees the phrase.
int debug_file_search(Elf *elf, const char *path, int root, char **complaint);

static inline int debug_file_open(Elf *elf, const char *path, int root)
{
	return debug_file_search(elf, path, root, NULL);
}

// Likewise for the dwz file that `link`, a .gnu_debugaltlink section of the file at `path`, names.
int debug_file_search_dwz(const Elf_Data *link, const char *path, int root, char **complaint);

// Unpacks the ELF file in .gnu_debugdata, whose symbol table has the functions that .dynsym lacks.
// Returns a descriptor to close, or -ENOENT.
int debug_file_unpack(Elf *elf);

bool debug_file_has_dwarf(Elf *elf);
