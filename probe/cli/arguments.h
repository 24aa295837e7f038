#pragma once

#include "cli/request.h"

// Exits on a wrong call.
void arguments_parse(struct request *request, int argc, char **argv);
