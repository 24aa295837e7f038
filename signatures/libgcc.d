// The unwinder in libgcc, as it is about to jump to a handler.

provider libgcc {
	probe unwind(void *cfa, void *handler);
};
