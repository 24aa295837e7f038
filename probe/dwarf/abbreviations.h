// Measures a table of abbreviations before libdw reads it. libdw has no limits: it keeps a copy of
// the table for each unit that names it, and goes through all of an entry's attributes at each
// look.
#pragma once

#include <libelf.h>
#include <stdint.h>

// Compilers write a few thousand abbreviations for a unit, with twenty attributes at most.
enum { ABBREVIATIONS_MAX = 1 << 16, ABBREVIATION_SIZE_MAX = 512 };

// How many the table at `offset` has. It returns -E2BIG for one that is past those limits.
int abbreviations_count(const Elf_Data *section, uint64_t offset);
