// What the user has asked for: a command, its target, its questions and its output.
#pragma once

#include "output/options.h"
#include "query/question.h"
#include "target/target.h"

enum command {
	COMMAND_TRACE,
	COMMAND_LIST,
	COMMAND_COUNT,
	COMMAND_HIST,
	COMMAND_LATENCY,
	COMMAND_FLOW,
	COMMAND_TOP,
	COMMAND_DOCTOR,
	COMMAND_RUN,
	COMMAND_RECORD,
	COMMAND_REPORT,
};

struct record_options {
	bool replaces;
	uint64_t last_ns;	 // or 0
	const char *trigger;	 // or NULL
	name_list question_sets; // of --for
	char *const *words;	 // the whole command line
};

struct request {
	enum command command;
	struct target target;
	question_list questions; // only run has several; that of list or doctor just names probes
	struct output_options output;
	uint64_t duration_ns;
	const char *from, *to; // as they were typed; or NULL
	struct record_options record;
};
