// What the command lines of all the tools share. One table of options feeds both the parser and the
// help.
#pragma once

#include "common/diag.h"

#include <stdbool.h>
#include <stdint.h>

enum { OPTION_LONG_ONLY = 256, OPTION_OPERAND = 1 };
enum { EXIT_USAGE = 2 };

struct option_spec {
	int id;		   // the short letter, or a number from OPTION_LONG_ONLY up
	const char *name;  // the long name; NULL makes the row a heading
	const char *value; // what its value is called; NULL for a switch
	const char *help;  // NULL ends the table
};

// Called for each option in order, and with OPTION_OPERAND for each other word before "--".
typedef void option_handler(void *context, int id, const char *value);

struct command_line {
	// It starts every message, whatever the file is called. NULL stands for the file's name.
	const char *name;
	const char *synopsis, *examples;
	const struct option_spec *options;
	bool handles_help;    // the handler gets --help as 'h', to choose which help to show
	bool handles_version; // and --version as 'V'
};

_Noreturn void options_show_help(const struct command_line *line);

// Sends messages to standard error from now on, answers --help and --version, and exits with
// EXIT_USAGE on a wrong call. Returns the words after "--", or NULL if there is no "--".
char **options_parse(const struct command_line *line, int argc, char **argv,
		     option_handler *handler, void *context);

// Says what is wrong with the call and where the help is, and exits with EXIT_USAGE.
#define options_refuse(...) (diag_note(__VA_ARGS__), options_exit_refused())
_Noreturn void options_exit_refused(void);
// From now on, a refusal points to the help of this command.
void options_set_command(const char *command);

// These exit with EXIT_USAGE, naming `option`, on a value that does not fit.
uint64_t options_number(const char *option, const char *text, uint64_t least, uint64_t most);
uint64_t options_duration_ns(const char *option, const char *text, uint64_t least);
// The index of `text` among the NULL-terminated choices.
int options_choice(const char *option, const char *text, const char *const *choices);
