// The options that make up a question, on the command line or on a line of a question file.
// A mistake ends the program with a usage message.
#pragma once

#include "cli/usage.h"

typedef VEC(const char *) word_list;

struct question_options {
	struct question question;
	enum command command;
	word_list parts, contexts; // of --breakdown and --during
	bool has_command, is_given[OPTION_END];
	word_list operands;	   // without the command
	word_list signature_files; // of --sig
};

void question_options_init(struct question_options *options);
// Takes an option or an operand. Returns false for one that is about the target or the output.
bool question_options_take(struct question_options *options, int id, const char *value);
// Reads the files of --sig.
signature_list *question_options_signatures(const struct question_options *options);
// Parses the operands as probes, and checks that the options fit the command and each other.
struct question question_options_finish(struct question_options *options, enum format format);
