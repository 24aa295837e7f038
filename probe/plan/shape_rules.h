// Writes the tables by which the step machine computes shape().
#pragma once

#include "bpf/shape.h"

void shape_rules_write(struct shape_rules *rules);
