.PHONY: bench

# `make bench BENCHES=probes` runs only tools/bench/bench_probes.py.
BENCHES ?= $(patsubst tools/bench/bench_%.py,%,$(sort $(wildcard tools/bench/bench_*.py)))
BENCH_LINKED := $(BUILD)/tools/bench/empty_uprobe $(BUILD)/tools/bench/line_costs

bench: test-build
	@$(MAKE) -s $(JOBS) $(BENCH_LINKED)
	@$(SUDO) env PATH="$$PATH:/usr/sbin:/sbin" PYTHONDONTWRITEBYTECODE=1 PYTHONPATH=tests/support \
		TENSORTRACE=$(abspath $(TRACER)) /usr/bin/python3 -u tools/bench/run.py $(BENCHES)

$(BENCH_LINKED:=.o): CPPFLAGS += -Itests/support

$(BENCH_LINKED): %: %.o $(filter-out %/main.o,$(OBJECTS))
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(USER_LIBS)

-include $(BENCH_LINKED:=.d)
