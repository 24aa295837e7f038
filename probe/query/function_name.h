// Function names as people write them. A function's probes have the provider "func", and are called
// NAME and NAME:return.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define FUNCTION_PROVIDER "func"
// The probe that fires where an exception, a longjmp or a panic takes a thread out of calls.
#define FUNCTION_UNWIND "@unwind"
#define FUNCTION_RETURN ":return"

bool function_is_meant(const char *probe_text);
// The parenthesis that opens a signature at the end of the text, or else the text's end. The text
// must have no spaces or comment there.
const char *function_signature_in(const char *text, size_t length);
// The length of a probe's name without ":return".
size_t function_name_length(const char *name, size_t length);

// `name` is demangled. The glob may leave out template arguments, ABI tags, anonymous namespaces, a
// Rust method's trait, a Go package's path, and the parentheses of a Go method.
bool function_name_matches(const char *glob, const char *name);
// A word that the symbol of each function that the glob matches has in it, to free. It may be
// empty.
char *function_name_word(const char *glob);
