#pragma once

// A directory fd of tracefs, mounted where nobody else sees it and gone with the fd.
// Returns -1 after saying why not.
int tracefs_open_root(void);
