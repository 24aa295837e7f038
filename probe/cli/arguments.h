#pragma once

#include "query/query.h"

// Exits on a wrong call.
void arguments_parse(struct query *query, int argc, char **argv);
