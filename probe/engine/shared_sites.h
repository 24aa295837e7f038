// Joins the plans of sites that have one address, so that one trap runs them all in a known order.
#pragma once

#include "engine/catalog.h"

// `turns` has a number for each uprobe; see function_site_turn. The handler must be one that runs
// several plans.
void shared_sites_join(uprobe_site_list *uprobes, step_list *steps, const int *turns);
