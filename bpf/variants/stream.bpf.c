// For one trace, without stacks.
#define POSSIBLE_FEATURES FEATURES_OF_STREAM
#define ASSUMED_FEATURES FEATURE_STREAM
#define IS_SHARED false
#define KEEPS_CONSTANTS HAS_TLB_GENERATIONS
#include "bpf/variants/uprobe.h"
