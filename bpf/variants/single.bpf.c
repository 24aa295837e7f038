// For any one question.
#define POSSIBLE_FEATURES FEATURES_ALL
#define ASSUMED_FEATURES 0
#define IS_SHARED false
#include "bpf/variants/uprobe.h"
