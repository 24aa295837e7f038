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

// The symbol that the code at `site` means by this name, or NULL. It may be an undefined one.
const struct symbol *symbols_find(struct symbols *symbols, const char *name, uint64_t site);
// Makes an offset in the file's thread-local block count from the thread pointer. Returns false
// for a library, where only the dynamic linker knows that.
bool image_thread_offset(const struct image *image, uint64_t *offset);
