// For one latency with --key, without stacks and functions.
#define POSSIBLE_FEATURES FEATURES_OF_KEYED_SPANS
#define ASSUMED_FEATURES 0
#define IS_SHARED false
#include "bpf/variants/uprobe.h"
