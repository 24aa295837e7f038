// Chrome's trace JSON, which Perfetto opens: hits are instants, and spans are slices.
#pragma once

#include "output/values.h"

struct perfetto *perfetto_new(const question_list *questions, struct sink *sink);
void perfetto_write(struct perfetto *perfetto, const struct hit *hit);
// Ends the file.
void perfetto_free(struct perfetto *perfetto);
