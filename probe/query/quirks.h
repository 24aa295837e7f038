#pragma once

// What a well-known probe needs before it fires, as a sentence; or NULL.
const char *quirk_of(const char *provider, const char *name);
