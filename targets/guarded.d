/* `dtrace -h` makes this into macros, `dtrace -G` into semaphores, and `usdtprobe --sig` reads it. */
provider guarded {
	probe request__start(unsigned int id, const char *path);
	probe request__done(unsigned int id, int status);
};
