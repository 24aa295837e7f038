// The scope of a site in an ELF file, from that file's debug data and symbols.
#pragma once

#include "source/site_scope.h"

// For a site whose `place` and `usdt.search` are filled in.
extern const struct site_scope debug_scope;
