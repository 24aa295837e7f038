// Keeps messages back while the live screen is up. Printed there, they would be drawn over.
#pragma once

#include "common/sink.h"

void held_messages_start(void);
// Appends the latest message, and how many came before it. Returns false if there is none.
bool held_messages_describe(struct sink *sink);
// Prints all of them, and lets later ones through.
void held_messages_release(void);
