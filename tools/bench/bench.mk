.PHONY: bench

# `make bench BENCHES=probes` runs only tools/bench/bench_probes.py.
BENCHES ?= $(patsubst tools/bench/bench_%.py,%,$(sort $(wildcard tools/bench/bench_*.py)))
BENCH_PROGRAMS := $(BUILD)/tools/bench/probe_costs $(BUILD)/tools/bench/empty_uprobe

bench: test-build
	@$(MAKE) -s $(BENCH_PROGRAMS)
	@for bench in $(BENCHES); do \
		$(SUDO) env PATH="$$PATH:/usr/sbin:/sbin" PYTHONDONTWRITEBYTECODE=1 PYTHONPATH=tests/support \
			TENSORTRACE=$(abspath $(TRACER)) /usr/bin/python3 tools/bench/bench_$$bench.py || exit; \
	done

$(BUILD)/tools/bench/probe_costs: tools/bench/probe_costs.c headers/tensortrace.h
	@mkdir -p $(@D)
	$(CC) $(WARNINGS) -O2 -Iheaders -Itests/support -o $@ $<

$(BUILD)/tools/bench/empty_uprobe: $(BUILD)/tools/bench/empty_uprobe.o \
		$(filter-out %/main.o,$(OBJECTS))
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(USER_LIBS)
