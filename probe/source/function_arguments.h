// A function's arguments and its result: by a signature, by debug data, or else by the ABI alone.
#pragma once

#include "source/function_site.h"
#include "source/site.h"

// Whether the compiler has made this copy for some of the callers, with parameters of its own.
bool function_is_clone(const struct function_site *function);
// The inline signature or else the declaration that the question has for the site; or NULL.
const struct signature *function_signature_for(const struct site *site,
					       const struct question *question);
int function_arguments_describe(struct site *site, const struct question *question);
// Adds what the question reads at the pattern's end of the function.
void function_arguments_need(struct needs *needs, const struct sought *sought,
			     const struct code *code, uint64_t entry, bool has_debug_data);
