#pragma once

enum { SYMBOL_NAME_MAX = 4096 };

// The name of a symbol's function as its source has it: demangled, and without parameters, a
// version or the suffix of a compiler's clone. One that is too long ends in "...".
void symbol_name(char name[SYMBOL_NAME_MAX], const char *symbol);
