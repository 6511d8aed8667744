.PHONY: deb test-packages

DEB := $(BUILD)/deb
deb: export MAINTAINER ?= The tensortrace authors <tensortrace@example.invalid>

# dpkg wants debian/ at the top of a tree, so it builds a copy, with Debian's own compiler flags.
deb:
	@tools/packages/install build.txt deb.txt
	@rm -rf $(DEB) && mkdir -p $(DEB)/source
	@cp -a Makefile README.md LICENSE bpf docs headers tools user tools/packages/debian $(DEB)/source
	@export VERSION=$(VERSION) DATE="$$(date -R -d @$(BUILD_TIME))" \
		BUILD_DEPENDS=$$(grep -vxE 'gcc|libc6-dev' tools/packages/build.txt | paste -sd,); \
		for file in changelog control; do \
			envsubst < tools/packages/debian/$$file > $(DEB)/source/debian/$$file || exit; done
	@cd $(DEB)/source && env -u MAKEFLAGS -u MAKELEVEL -u BUILD -u TRACER \
		dpkg-buildpackage --build=binary --no-sign > ../log 2>&1 || { cat ../log; exit 1; }
	@cp $(DEB)/tensortrace_$(VERSION)_*.deb $(BUILD)
	@ls $(BUILD)/tensortrace_$(VERSION)_*.deb

test-packages: test-build
	$(PYTEST) tests/packages
