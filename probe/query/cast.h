// The type in a cast. An expression is parsed before any program is seen, so it is told from a
// value in parentheses by its form alone.
#pragma once

#include "query/token.h"

// If "(TYPE)" starts at the token, this moves that to the closing parenthesis, and returns the
// type. Otherwise it returns NULL. A name that C does not define becomes a type_named.
const struct type *cast_read(struct token *token, type_pool *types);
