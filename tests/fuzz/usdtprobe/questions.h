// Lets a fuzzer give its questions as command lines.
#pragma once

#include "cli/arguments.h"

#include <getopt.h>

static struct request request;

static void add_question(char **words)
{
	struct request own;
	int count = 0;

	while (words[count])
		count++;
	optind = 0;
	arguments_parse(&own, count, words);
	vec_push(&request.questions, *own.questions.items);
	vec_free(&own.questions);
	vec_free(&own.target.recordings);
}

#define ASK(...)                                                                     \
	do {                                                                         \
		static char *words[] = { "usdtprobe", "-r", "", __VA_ARGS__, NULL }; \
		add_question(words);                                                 \
	} while (0)
