.PHONY: bench

# `make bench BENCHES=probes` runs only tools/bench/bench_probes.py.
BENCHES ?= $(patsubst tools/bench/bench_%.py,%,$(sort $(wildcard tools/bench/bench_*.py)))

bench: test-build
	@for bench in $(BENCHES); do \
		$(SUDO) env PATH="$$PATH:/usr/sbin:/sbin" PYTHONDONTWRITEBYTECODE=1 PYTHONPATH=tests/support \
			TENSORTRACE=$(abspath $(TRACER)) /usr/bin/python3 tools/bench/bench_$$bench.py || exit; \
	done
