// The names of a file's functions, from every table that has some.
#pragma once

#include "elf/image.h"

struct function_symbol {
	struct address_range range; // its size is 0 if the table does not say
	const char *name;	    // as the table has it
	bool is_global, is_ifunc;
};

struct function_symbols {
	VEC(struct function_symbol) list; // a function may be here several times
	struct address_range go_code;	  // what the Go toolchain has built
	bool is_old_go;	  // from before its arguments and goroutine were in registers
	bool has_statics; // the file is not stripped, or its debug file was found
	Elf *debug_elf;
	int debug_fd;
};

// `path` and `root` are as for debug_file_search. The names last as long as the image does, too.
void function_symbols_read(struct function_symbols *symbols, const struct image *image,
			   const char *path, int root);
void function_symbols_free(struct function_symbols *symbols);
