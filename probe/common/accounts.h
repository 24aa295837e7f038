// The line that closes every run: how many things came, and what became of them.
#pragma once

#include "common/sink.h"

struct accounts {
	const char *unit; // such as "hits"
	uint64_t all, delivered, filtered, lost;
};

// 12 hits: 10 delivered, 2 filtered, 0 lost
void accounts_text(struct sink *sink, const struct accounts *accounts);
// The same as a message.
void accounts_note(const struct accounts *accounts);
// The same as members of a JSON object, each after a comma.
void accounts_json(struct sink *sink, const struct accounts *accounts);
