.PHONY: demo

demo:
	@tools/packages/install build.txt libopenblas-dev
	@$(MAKE) -s $(JOBS) all $(BUILD)/transformer
	@tools/demo/attach $(BUILD)/transformer $(SUDO) "$(abspath $(TRACER))"

$(BUILD)/transformer: tools/demo/transformer.c headers/tensortrace.h
	@mkdir -p $(@D)
	$(CC) $(WARNINGS) $(CFLAGS) -Iheaders -o $@ $< $(shell pkg-config --cflags --libs openblas) -lm
