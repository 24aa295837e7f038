// Splits a question file into its questions: a name, a colon, and words that are quoted as in sh.
#pragma once

#include "common/memory.h"

enum { QUESTION_FILE_SIZE_MAX = 1 << 20, QUESTION_NAME_MAX = 64 };

struct question_line {
	char *name;
	char *origin;	   // FILE:LINE
	VEC(char *) words; // there is at least one
};

typedef VEC(struct question_line) question_lines;

// Appends to `lines`, also before a mistake. `path` is for messages.
int question_file_parse(question_lines *lines, const char *path, const char *text, size_t size);
void question_lines_free(question_lines *lines);
