// The symbols that operands name, from the file itself or its separate debug file.
#pragma once

#include "elf/grammar.h"
#include "elf/image.h"

// Reads nothing until a symbol is wanted. `image` and `root` must outlive the result.
struct symbols *symbols_new(const struct image *image, const char *path, int root);
void symbols_free(struct symbols *symbols);

// As operand_context.resolve.
const char *symbols_resolve(struct symbols *symbols, const char *name, size_t length,
			    enum symbol_use use, uint64_t site_address, struct quantity *result);
