// Any bytes are questions with names and words, or a mistake.
#include "query/question_file.h"

#include <assert.h>
#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	question_lines lines = { 0 };

	if (!question_file_parse(&lines, "q", (const char *)data, size)) {
		assert(lines.count);
		vec_each(line, &lines)
			assert(*line->name && line->words.count);
	}
	question_lines_free(&lines);
	return 0;
}
