// doctor's checks of a target: that it has the probes, and that nothing keeps them from firing.
#pragma once

#include "cli/request.h"

enum finding { FINDING_FINE, FINDING_REMARK, FINDING_FAILED };

typedef void finding_handler(void *context, enum finding finding, const char *text);

void doctor_check_target(const struct request *request, finding_handler *handler, void *context);
