# docs/install.md describes these targets.
PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
MANDIR ?= $(PREFIX)/share/man
INCLUDEDIR ?= $(PREFIX)/include
EXAMPLES_DIR ?= $(PREFIX)/share/usdtprobe
BASH_COMPLETION_DIR ?= $(PREFIX)/share/bash-completion/completions
ZSH_COMPLETION_DIR ?= $(PREFIX)/share/zsh/site-functions
INSTALL ?= install

.PHONY: install uninstall deb static test-debian13 test-integration-install lint-completion

# The questions and signatures are built into usdtprobe. These copies are for users to start from.
EXAMPLES := $(wildcard questions/*.questions signatures/*.d) packaging/usdtprobe.service \
	packaging/daemonset.yaml

# Calls $1 with the mode, source and place of each file that is installed.
installed_files = \
	$(foreach name,$(PROGRAMS), \
		$(call $1,755,$(BUILD)/$(name),$(BINDIR)/$(name)) \
		$(call $1,644,completion/usdtprobe.bash,$(BASH_COMPLETION_DIR)/$(name)) \
		$(call $1,644,completion/_$(name),$(ZSH_COMPLETION_DIR)/_$(name))) \
	$(foreach page,$(wildcard $(PROGRAMS:%=docs/man/%.[1-8])), \
		$(call $1,644,$(page),$(MANDIR)/man$(subst .,,$(suffix $(page)))/$(notdir $(page)))) \
	$(foreach file,$(EXAMPLES),$(call $1,644,$(file),$(EXAMPLES_DIR)/$(file:packaging/%=%))) \
	$(call $1,644,include/usdtprobe/sdt.h,$(INCLUDEDIR)/usdtprobe/sdt.h)

# The blank line makes each call a command of its own.
define install_file
$(INSTALL) -D -m $1 $2 "$(DESTDIR)$(call expand_home,$3)"

endef
define remove_file
rm -f "$(DESTDIR)$(call expand_home,$3)"

endef
# sh and zsh pass PREFIX=~/.local on as it is.
expand_home = $(patsubst ~/%,$(HOME)/%,$1)

install: $(PROGRAMS:%=$(BUILD)/%)
	$(call installed_files,install_file)

uninstall:
	$(call installed_files,remove_file)
	@rmdir $(foreach folder,$(INCLUDEDIR)/usdtprobe $(EXAMPLES_DIR)/questions \
		$(EXAMPLES_DIR)/signatures $(EXAMPLES_DIR),"$(DESTDIR)$(call expand_home,$(folder))") \
		2>/dev/null || true

.PHONY: packages-present-deb packages-present-static
packages-present-deb packages-present-static: packages-present-%:
ifneq ($(CHECK_PACKAGES),no)
	@packages/require packages/build.txt packages/package-$*.txt
endif

DEB_TREE := $(BUILD)/deb/debian/usdtprobe

deb: packages-present-deb $(PROGRAMS:%=$(BUILD)/%)
	rm -rf $(BUILD)/deb
	@$(MAKE) --silent install DESTDIR=$(DEB_TREE) PREFIX=/usr \
		ZSH_COMPLETION_DIR=/usr/share/zsh/vendor-completions
	packaging/make-deb $(DEB_TREE) $(VERSION) $(MACHINE) $(BUILD)

static: packages-present-static $(BUILD)/static/usdtprobe

$(BUILD)/static/usdtprobe: private PKG_CONFIG_FLAGS = --static
$(BUILD)/static/usdtprobe: $(call objects,usdtprobe) \
		$(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard packaging/*.c)) | packages-present-static
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -static -s -Wl,--gc-sections,--wrap=dlopen,--wrap=newterm \
		-o $@ $^ -Wl,--undefined=cs_open -lcapstone $(call libraries,usdtprobe)

$(BUILD)/obj/packaging/static.o tidy/packaging/static.c: private PROJECT_CFLAGS += \
	-DXTERM_TERMINFO='"$(shell infocmp -0 -q -Q2 xterm)"'
$(BUILD)/obj/packaging/static.o: | packages-present-static

test-integration-install: all
	$(PYTEST) tests/integration/install </dev/null

lint-shell: lint-completion
lint-completion:
	@shellcheck completion/usdtprobe.bash

# The tools are Debian 13's work, so this machine must not build them again.
DEBIAN13 ?= /var/tmp/usdtprobe-debian13
test-debian13:
	@$(call install_packages,packages/test-*.txt)
	packaging/build-on-debian13 $(DEBIAN13)
	@$(MAKE) $(PARALLEL) --output-sync BUILD=$(DEBIAN13) $(PROGRAMS:%=--old-file=$(DEBIAN13)/%) \
		test-integration
	@$(MAKE) $(PARALLEL) --output-sync BUILD=$(DEBIAN13) $(PROGRAMS:%=--old-file=$(DEBIAN13)/%) \
		test-guests
