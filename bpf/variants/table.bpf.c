// For one count or hist, without stacks.
#define POSSIBLE_FEATURES FEATURES_OF_TABLE
#define ASSUMED_FEATURES (FEATURE_KEY | FEATURE_EXPRESSIONS)
#define IS_SHARED false
#define KEEPS_CONSTANTS HAS_TLB_GENERATIONS
#include "bpf/variants/uprobe.h"
