// The open spans of a question in this process. No thread ever waits for another here. As in the
// kernel's maps, a piece's memory stays valid once it is deleted, though another key may get it.
#pragma once

#include "stub/injected/runtime.h"

void *find_piece(__u32 question, const struct span_key *key);
void store_span_piece(__u32 question, const struct span_key *key, const void *piece);
// Fails if the key is there already, or another thread is adding it.
bool add_piece(__u32 question, const struct span_key *key, const void *piece);
bool delete_span_piece(__u32 question, const struct span_key *key);
