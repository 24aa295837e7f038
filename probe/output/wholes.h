// Structs and arrays, as text and as JSON.
#pragma once

#include "common/text.h"
#include "record/hit.h"

// Enough for datum_text and datum_json.
size_t whole_room(const struct datum *whole);
// Such as {id=7, user="ann", sizes=[1, 2, ...]}. The texts in it are quoted in any style.
char *whole_text(char *out, const struct datum *whole, enum escape style);
char *whole_json(char *out, const struct datum *whole);

typedef void named_value_handler(void *context, const char *path, const struct datum *value);
// Calls the handler for each enum in it. A path is like ".op" or "[2].op".
void whole_each_enum(const struct datum *whole, named_value_handler *handler, void *context);
