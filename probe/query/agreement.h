// Whether a signature agrees with what a site's note says of its arguments.
#pragma once

#include "query/signature.h"

struct note_arguments {
	const struct operand *operands;
	size_t count;
	uint8_t pointer_size;
	// The built-in signature that agrees, or NULL. It can tell a size_t from a pointer.
	const struct signature *builtin;
	const struct image *image; // of the site's file; NULL in a recording
};

// An inline signature is held to less than a file's, as it may name the first arguments alone, and
// may cast a number.
bool signature_agrees(const struct signature *signature, const struct note_arguments *note);
// For one that does not agree, the reason as a phrase, to free.
char *signature_disagreement(const struct signature *signature, const struct note_arguments *note);
// The first declaration of the site's probe that agrees, or NULL.
const struct signature *signature_find(const signature_list *list, const struct usdt_site *site,
				       const struct note_arguments *note);
// Whether a number is declared narrower than an operand that may as well be a pointer.
bool declaration_may_cut_pointer(const struct type *declared, const struct operand *operand,
				 uint8_t pointer_size);
