// Tells whether two expressions say the same, however they are spaced and bracketed.
#pragma once

#include "query/expression.h"

// Whether two names mean the same.
typedef bool name_comparer(const void *context, const char *left, const char *right);

// It makes no difference whether a name is written with end. or outer.
bool nodes_are_same(const struct node *left, const struct node *right, name_comparer *same_name,
		    const void *context);
// The part of what the user has written that makes the node, without end. and outer., to free.
char *node_spell(const struct node *node);
