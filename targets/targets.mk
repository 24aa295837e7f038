TARGETS := $(addprefix $(BUILD)/target-,sample arguments guarded app hot hot-wide)

.PHONY: targets demo
all: targets
targets: $(TARGETS)

compile_target = $(CC) $(PROJECT_CFLAGS) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) -o $@ $(filter %.c %.o,$^)

$(BUILD)/target-%: targets/target-%.c | packages-present
	@mkdir -p $(@D)
	$(compile_target) $(TARGET_FLAGS)

# These two read their options as the tools do.
OPTION_OBJECTS := $(addprefix $(BUILD)/obj/probe/, \
	cli/common/options.o common/diag.o common/text.o common/memory.o)
$(BUILD)/target-app $(BUILD)/target-hot: $(OPTION_OBJECTS)

$(BUILD)/target-hot-wide: targets/target-hot.c include/usdtprobe/sdt.h $(OPTION_OBJECTS)
	$(compile_target) -include include/usdtprobe/sdt.h

$(BUILD)/target-app: private TARGET_FLAGS = -L$(BUILD) -loperations -Wl,-rpath,'$$ORIGIN'
$(BUILD)/target-app: $(BUILD)/liboperations.so targets/operations.h

$(BUILD)/liboperations.so: targets/operations.c targets/operations.h | packages-present
	@mkdir -p $(@D)
	$(compile_target) -shared -fPIC -Wl,-soname,$(@F)

$(BUILD)/target-guarded: private TARGET_FLAGS = -isystem $(BUILD)/targets
$(BUILD)/target-guarded: $(BUILD)/targets/guarded-probes.h $(BUILD)/targets/guarded-probes.o

$(BUILD)/targets/%-probes.h: targets/%.d | packages-present
	@mkdir -p $(@D)
	dtrace -h -s $< -o $@

# dtrace writes a scratch file into the current folder.
$(BUILD)/targets/%-probes.o: targets/%.d | packages-present
	@mkdir -p $(@D)
	cd $(@D) && CC='$(CC)' dtrace -G -s '$(CURDIR)/$<' -o $(@F)

demo:
	@$(call install_packages)
	@$(MAKE) $(PARALLEL) --silent $(BUILD)/usdtprobe $(BUILD)/target-sample
	@targets/demo $(BUILD)
