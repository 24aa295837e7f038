// glibc's dynamic linker. `namespace` is a link-map namespace, 0 unless dlmopen made another.

#define STATE long namespace, void *r_debug

provider rtld {
	probe init_start(STATE);
	probe init_complete(STATE);
	probe map_start(STATE);
	probe map_failed(STATE);
	probe map_complete(STATE, void *link_map);
	probe reloc_start(STATE);
	probe reloc_complete(STATE, void *link_map);
	probe unmap_start(STATE);
	probe unmap_complete(STATE);
	probe setjmp(void *env, int save_mask, void *address);
	probe longjmp(void *env, int value, void *address);
	probe longjmp_target(void *env, int value, void *address);
};
