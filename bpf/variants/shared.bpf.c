// For any questions.
#define POSSIBLE_FEATURES FEATURES_ALL
#define ASSUMED_FEATURES 0
#define IS_SHARED true
#define CAN_DEFER true
#include "bpf/variants/uprobe.h"
