# glibc loads a library in another way if that is aligned to more than a page. It is linked by lld,
# so that usdtprobe has to raise its semaphore.
$(USDT_TESTS)/libaligned.so: $(USDT_SOURCES)/plugin.c | packages-present
	@mkdir -p $(@D)
	$(CC) $(PUPPET_FLAGS) -shared -fPIC -fuse-ld=lld -Wl,-z,max-page-size=0x200000 -o $@ $<

usdtprobe_FIXTURES += $(USDT_TESTS)/libaligned.so
