// The last lines on stderr: why hits were lost, and the totals.
#pragma once

#include "query/question.h"
#include "record/totals.h"

// `totals` has an item for each question.
void losses_report(const question_list *questions, const struct totals *totals);
