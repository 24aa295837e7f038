#pragma once

// `kfootprint diff`, with argv[0] the word "diff". Returns the exit status.
int diff_main(int argc, char **argv);
