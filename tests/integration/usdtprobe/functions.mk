FUNCTION_SOURCES := tests/integration/usdtprobe/functions
FUNCTION_TESTS := $(BUILD)/tests/usdtprobe/functions
CALLS_FLAGS := -fno-builtin -pthread $(WARNINGS)
CALLS_BUILDS := gcc clang unoptimised

calls_gcc := $(CC) -O2 -g
calls_clang := $(CLANG) --target=$(ARCH)-linux-gnu -Os -fno-pie -no-pie -fuse-ld=lld
calls_unoptimised := $(CC) -O0 -g

$(CALLS_BUILDS:%=$(FUNCTION_TESTS)/calls-%): $(FUNCTION_TESTS)/calls-%: $(FUNCTION_SOURCES)/calls.c
	@mkdir -p $(@D)
	$(calls_$*) $(CALLS_FLAGS) -o $@ $<

$(FUNCTION_TESTS)/server $(FUNCTION_TESTS)/escapes: $(FUNCTION_TESTS)/%: $(FUNCTION_SOURCES)/%.cc
	@mkdir -p $(@D)
	$(ARCH)-linux-gnu-g++ $(CASE_FLAGS) -O2 -g -o $@ $<

$(FUNCTION_TESTS)/library.so: $(FUNCTION_SOURCES)/library.c
	@mkdir -p $(@D)
	$(CC) -O2 -g -DIS_LIBRARY -shared -fPIC -o $@ $<

$(FUNCTION_TESTS)/loader: $(FUNCTION_SOURCES)/library.c
	@mkdir -p $(@D)
	$(CC) -O2 -g -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2 -o $@ $<

$(FUNCTION_TESTS)/libtails.so: $(FUNCTION_SOURCES)/tails.c
	@mkdir -p $(@D)
	$(CC) -O2 -g -DIS_LIBRARY -shared -fPIC -o $@ $<

$(FUNCTION_TESTS)/tails: $(FUNCTION_SOURCES)/tails.c $(FUNCTION_TESTS)/libtails.so
	$(CC) -O2 -g $(CALLS_FLAGS) -o $@ $< -L$(@D) -ltails -Wl,-rpath,'$$ORIGIN'

$(FUNCTION_TESTS)/growth $(FUNCTION_TESTS)/growth-stripped: $(FUNCTION_SOURCES)/growth.go
	@mkdir -p $(@D)
	GOCACHE=$(abspath $(BUILD))/go-cache GOPATH=$(abspath $(BUILD))/go CGO_ENABLED=0 \
		GOARCH=$(if $(filter x86_64,$(ARCH)),amd64,arm64) \
		go build $(if $(filter %-stripped,$@),-ldflags='-s -w') -o $@ $<

usdtprobe_FIXTURES += $(addprefix $(FUNCTION_TESTS)/,$(CALLS_BUILDS:%=calls-%) server library.so loader \
	libtails.so tails escapes growth growth-stripped)
