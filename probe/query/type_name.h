// Types as a declaration writes them.
#pragma once

#include "query/type.h"

// Such as "u32", "char *" or "struct item *", to free. An array is written as "u8[4]".
char *type_spell(const struct type *type, uint8_t pointer_size);
