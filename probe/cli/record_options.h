// The command line of `record`.
#pragma once

#include "cli/question_options.h"

// Makes the question that is recorded, and after it the one of --over. Exits on a mistake.
void record_options_finish(struct request *request, struct question_options *options);
