// Turns the wanted sites of one file of the catalog into its uprobes, steps and markers.
#pragma once

#include "engine/catalog.h"

// `thread` is one that has the file mapped, or 0. Returns the download that the plan has to wait
// for, or NULL. An error goes to catalog->failure.
const struct download *planning_add_file(struct catalog *catalog, struct binary *binary,
					 pid_t thread, bool is_named);
// For a file that has only return sites.
void planning_add_caller(struct catalog *catalog, struct binary *binary);
// Forgets what stderr has been told.
void planning_free(struct catalog *catalog);
