// The Java methods that a compiler has inlined at a call.
#pragma once

#include "stack/hotspot_layout.h"

// The JVM's own limit on the depth of inlining is 15, but for methods that ask for it.
enum { HOTSPOT_SCOPES_MAX = 128 };

// Gives the methods at a return address in a compiled method's blob, innermost first, and returns
// their number. The last is the blob's own, which is all that it gives if it finds no more.
size_t hotspot_scopes_at(const struct hotspot_layout *layout, uint64_t blob,
			 uint64_t return_address, uint64_t methods[HOTSPOT_SCOPES_MAX]);
// When the JVM discards a method's code, its running calls are made to return to a handler. If this
// is that address, it gives where above the stack pointer such a frame has the one that it had.
bool hotspot_is_deoptimised(const struct hotspot_layout *layout, uint64_t blob,
			    uint64_t return_address, uint32_t *original_offset);
