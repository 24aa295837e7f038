# docs/arm64.md describes these targets.
ARM64_BUILD := $(BUILD)/arm64
ARM64_SECONDS ?= 3600

# Runs make for arm64, on the arm64 packages of the libraries in build.txt.
arm64_make = sysroot=$$(tests/vm/fetch-root $$(grep -e '-dev$$' packages/build.txt)) && \
	flags="--sysroot=$$sysroot -idirafter $$sysroot/usr/include/aarch64-linux-gnu" && \
	PKG_CONFIG_SYSROOT_DIR=$$sysroot PKG_CONFIG_PATH= \
	PKG_CONFIG_LIBDIR=$$sysroot/usr/lib/aarch64-linux-gnu/pkgconfig:$$sysroot/usr/share/pkgconfig \
	COMPILER_PATH=$$(realpath -m $(ARM64_BUILD)/linkers) \
	$(MAKE) $(PARALLEL) BUILD=$(ARM64_BUILD) CC="aarch64-linux-gnu-gcc $$flags" \
		CLANG="$(CLANG) $$flags" CASE_FLAGS="$$flags"

.PHONY: arm64 arm64-test-programs test-arm64
arm64:
	@packages/require packages/build.txt packages/arm64-build.txt
	+@$(arm64_make) all

arm64-test-programs:
	@$(call install_packages,packages/arm64-build.txt packages/arm64-test.txt \
		packages/test-common.txt packages/test-vm.txt)
	@# A cross gcc does not look for lld in PATH.
	@mkdir -p $(ARM64_BUILD)/linkers && ln -sf "$$(command -v ld.lld)" $(ARM64_BUILD)/linkers
	+@$(arm64_make) test-programs test-bytecode

test-arm64: arm64-test-programs
	@$(MAKE) $(PARALLEL) --output-sync --old-file=$< $(KERNELS:%=test-arm64-%)

test-arm64-%: arm64-test-programs
	BUILD=$(ARM64_BUILD) tests/vm/run --arm64 --kernel $* --timeout $(ARM64_SECONDS) \
		env PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 /usr/bin/python3 -m pytest $(TESTS)
