// What planning a file adds under --in-process.
#pragma once

#include "engine/catalog.h"

// Notes the site of the uprobe that was added last.
struct patch_point *patch_points_add(struct binary *binary, const char *provider, const char *name,
				     uint64_t address);
// How many points belong to a site that has another one.
size_t patch_points_further_ways(const struct binary *binary);
// Call it once all sites are planned, and the markers are sorted.
void patch_points_finish(struct binary *binary, const struct usdt_file *file);
