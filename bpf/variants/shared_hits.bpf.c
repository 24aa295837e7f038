// For several questions, without spans and stacks.
#define POSSIBLE_FEATURES FEATURES_OF_HITS
#define ASSUMED_FEATURES FEATURES_OF_SUMMARIES
#define IS_SHARED true
#include "bpf/variants/uprobe.h"
