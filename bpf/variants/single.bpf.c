// For any one question that has one plan at each site, without shape().
#define POSSIBLE_FEATURES FEATURES_OF_ONE_PLAN
#define ASSUMED_FEATURES 0
#define IS_SHARED false
#include "bpf/variants/uprobe.h"
