.PHONY: halide-bridge

halide-bridge: $(BUILD)/libtensortrace-halide.so

# Halide keeps pointers into it, so it must never be unloaded.
$(BUILD)/libtensortrace-halide.so: tools/halide/bridge.c headers/tensortrace.h
	@mkdir -p $(@D)
	$(CC) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) -Iheaders -shared -fPIC \
		-Wl,-z,nodelete -o $@ $< -ldl
