// The questions of `run`: from the user's files, or from a set that is built in.
#pragma once

#include "cli/question_options.h"

// Reads each of the command line's operands. Its other options are defaults for every question.
// A mistake ends the program with a usage message that names its line.
void question_sets_read(question_list *questions, struct question_options *command_line,
			enum format format);
