// The output folder. Nothing in it is ever overwritten.
#pragma once

#include "tools/footprint/request.h"
#include "tools/footprint/result.h"

#define SUMMARY_FILE "summary.json"
#define LIST_SUFFIX ".list"

// Makes the folder if need be, and returns its descriptor. No other run can claim the folder until
// that is closed.
int folder_claim(const char *path);
int folder_write(int folder, const struct request *request, const struct result *result);
// Whether this is the name of a list in a result.
bool folder_is_list(const char *name);
