.PHONY: test test-unit test-runtimes test-kernels test-build

UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/*.c))
PYTEST = $(SUDO) env PATH="$$PATH:/usr/sbin:/sbin" PYTHONDONTWRITEBYTECODE=1 \
	TENSORTRACE=$(abspath $(TRACER)) /usr/bin/python3 -m pytest $(PYTEST_FLAGS)

test-build:
	@tools/packages/install build.txt test.txt
	@$(MAKE) -s $(JOBS) $(TRACER) $(UNIT_TESTS) libtensortrace

test-unit: test-build
	@for test in $(UNIT_TESTS); do $$test || exit; done

test: test-unit
	$(PYTEST) tests/e2e

test-kernels: test-build
	$(PYTEST) tests/kernels

test-runtimes: test-build
	$(PYTEST) tests/runtimes

$(BUILD)/tests/unit/%.o: CPPFLAGS += -Itests/support

$(BUILD)/tests/unit/%: $(BUILD)/tests/unit/%.o $(filter-out %/main.o,$(OBJECTS))
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(USER_LIBS) -lcmocka

-include $(UNIT_TESTS:=.d)
