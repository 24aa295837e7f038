#pragma once

// Returns a descriptor of tracefs's top directory. If tracefs is not mounted at its usual path, it
// is mounted privately: no other process sees that mount, and it ends with the descriptor.
int tracefs_open_root(void);
